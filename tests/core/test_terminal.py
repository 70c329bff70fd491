import sys
import time
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import tabrl
from tabrl.core import progress


@pytest.mark.interpreted
def test_control_codes_in_a_label_are_shown_as_text():
    task = tabrl.MDP([[[(1, 0, 1, True)]]], name="\x1b]0;title\x07")
    study = tabrl.sweep(task, {"\x1b[2J\nforged": tabrl.Sarsa(alpha=0.5, epsilon=0.1)}, episodes=1, runs=2)
    assert r"\x1b]0;title\x07" in repr(study) and r"\x1b[2J\nforged" in repr(study)
    assert repr(study).replace("\n", "").isprintable()


def test_a_notebooks_bar_is_one_output_that_is_cleared(monkeypatch, capsys):
    display, asked = Mock(), []
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None)))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setattr(progress, "PATIENCE", 0)
    with progress.bar("Taxi", lambda: asked.append(True) or 0.25):
        while len(asked) < 2:
            time.sleep(0.01)
    shown = [call.args[0]["text/plain"] for call in display.return_value.update.call_args_list]
    assert (display.call_count, shown[0], shown[-1]) == (1, f"Taxi {'━' * 10}{'·' * 30} 25%", "")
    assert capsys.readouterr() == ("", "")
