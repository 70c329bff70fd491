"""The code in the README and the manual runs, page by page, and their links lead somewhere."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from tabrl.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda page: page.name
)
@pytest.mark.usefixtures("one_run_at_a_time", "few_iterations")
def test_the_code_runs(page, tmp_path, monkeypatch):
    """Blocks marked `python` run in order, and so do the tabrl commands in blocks marked `console`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "manual"}
    for kind, block in re.findall(
        r"^```(python|console)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    ):
        if kind == "python":
            exec(compile(block, page.name, "exec"), names)
        for command in re.findall(r"^\$ (tabrl .*)", block, re.MULTILINE) if kind == "console" else ():
            monkeypatch.setattr(sys, "argv", shlex.split(command))
            with pytest.raises(SystemExit) as stopped:
                main()
            assert stopped.value.code == 0, command


@pages
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
