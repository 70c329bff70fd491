"""The tutorial notebook runs in a Jupyter kernel, and each of its cells shows something."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "examples" / "tutorial.ipynb"
CLEARED_PROGRESS_BAR = {"text/plain": ""}


@pytest.fixture
def notebook():
    return nbformat.read(NOTEBOOK, as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_it_is_stored_without_outputs(notebook):
    assert not any(cell.outputs or cell.execution_count for cell in code_cells(notebook))


def test_it_runs(notebook, tmp_path, monkeypatch):
    """Small experiments in plain Python take a fraction of the time that compiling their loops would."""
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    _, sizes, *lessons = code_cells(notebook)
    sizes.source += "\nRUNS, HANDS = 1, 2000"
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    for cell in lessons:
        shown = [output for output in cell.outputs if output.get("data") != CLEARED_PROGRESS_BAR]
        assert len(shown) == 1, (cell.source, shown)  # no warning, and no picture twice
        assert shown[0].data.keys() & {"image/png", "text/html"}, cell.source
    assert "data:image/gif" in shown[0].data["text/html"]
