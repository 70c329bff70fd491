"""Links in the README and the manual lead somewhere. Their examples run in docs/tools/build.py."""

import re
import tomllib
from pathlib import Path

import pytest

import tabrl

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_navigation_lists_each_page_once():
    navigation = tomllib.loads((ROOT / "zensical.toml").read_text("utf-8"))["project"]["nav"]
    pages = [page.relative_to(ROOT / "docs").as_posix() for page in (ROOT / "docs").rglob("*.md")]
    assert sorted(re.findall(r"[\w/-]+\.md", str(navigation))) == sorted(pages)


def test_the_reference_lists_every_public_name():
    text = "".join(page.read_text("utf-8") for page in (ROOT / "docs/reference").glob("*.md"))
    names = {*tabrl.__all__} - {"envs", "plots"}
    names |= {f"plots.{name}" for name in tabrl.plots.__all__} | {f"envs.{name}" for name in tabrl.envs.__all__}
    assert names - set(re.findall(r"^::: tabrl\.(\S+)", text, re.MULTILINE)) == set()
