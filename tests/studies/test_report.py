import base64
import os
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import tabrl

LABELS = ["</td><script>document.title='run'</script>", '_a "$x^$" & <b>', "遅い\x07"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def study():
    task = tabrl.MDP([[[(1, 0, 1, True)], [(1, 0, 0, True)]]], name="<i>$task^$</i>")
    settings = dict(zip(LABELS, tabrl.grid(tabrl.QLearning, alpha=0.1, epsilon=[0.1, 0.5, 0.9]), strict=True))
    return tabrl.sweep(task, settings, episodes=20, runs=10, seed=0)


@pytest.fixture(scope="module")
def report(study, tmp_path_factory):
    study.report(path := tmp_path_factory.mktemp("report") / "study.html")
    return path


def assert_labels_are_text(page):
    assert not {"script", "b", "i"} & {tag for tag, _ in page.tags}
    assert set(LABELS) <= set(page.texts)


def test_labels_stay_text_in_the_report_and_in_a_notebook(study, report):
    assert_labels_are_text(Page(report.read_text("utf-8")))
    assert_labels_are_text(Page(study._repr_html_()))


def test_the_pictures_are_inside_the_page_and_show_labels_as_written(report):
    tags = Page(report.read_text("utf-8")).tags
    addresses = [attributes[name] for _, attributes in tags for name in ("src", "href") if name in attributes]
    assert len(addresses) == 3 and all(address.startswith("data:image/svg+xml;base64,") for address in addresses)
    shown = "".join(ElementTree.fromstring(base64.b64decode(addresses[0].partition(",")[2])).itertext())
    assert all(text in shown for text in (*LABELS[:2], "遅い", "<i>$task^$</i>"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_a_browser_reads_the_labels_as_text(report, tmp_path):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --dump-dom" + " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}", report.as_uri()]
    page = Page(subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout)
    assert_labels_are_text(page)
    assert page.texts.count("A study of <i>$task^$</i>") == 2  # the title and the heading


@pytest.mark.interpreted
def test_the_table_in_words_is_best_first_and_rounded_to_its_interval():
    def measure(result):  # 1, 2, 3 and 4, times the initial value
        return [result.algorithm.initial * (1 + result.origin.first_run + run) for run in range(len(result))]

    settings = tabrl.grid(tabrl.QLearning, alpha=0.1, epsilon=0.1, initial=[1, 100])
    # The standard error of 1, 2, 3, 4 is 0.6455, and Student's factor for 3 degrees of freedom is 3.182.
    assert tabrl.sweep("random_walk", settings, episodes=1, runs=4, measure=measure).rows()[1:] == [
        ("initial=100", "250 (45 to 455)", ""),
        ("initial=1", "2.5 (0.4 to 4.6)", "-248 (-451 to -44)"),
    ]
