"""Every public name is documented in full."""

import inspect
import re

import pytest

import tabrl

NAMES = {name: getattr(tabrl, name) for name in tabrl.__all__ if name not in ("envs", "plots")}
NAMES |= {f"plots.{name}": getattr(tabrl.plots, name) for name in tabrl.plots.__all__}
NAMES |= {f"envs.{name}": make for name, make in tabrl.envs.BY_NAME.items()}
NAMES |= {f"envs.{name}": getattr(tabrl.envs, name) for name in tabrl.envs.__all__ if name != "BY_NAME"}
GIVEN_BACK = ("Result", "Solution", "Estimate", "Study", "Studies", "Step")  # users do not make these


@pytest.mark.parametrize("name", NAMES)
def test_each_parameter_is_described_with_an_example(name):
    thing = NAMES[name]
    text = inspect.getdoc(thing)
    has_parameters = name not in GIVEN_BACK and (inspect.isfunction(thing) or inspect.isfunction(thing.__init__))
    parameters = (
        inspect.signature(thing).parameters if has_parameters and name not in ("Schedule", "ExplorationRule") else ()
    )
    assert [one for one in parameters if not re.search(rf"^    \**{one}: \S", text, re.MULTILINE)] == []
    assert re.search(r"^Example:\n    \S", text, re.MULTILINE)


@pytest.mark.parametrize("name", NAMES)
def test_an_editor_can_show_each_signature(name):
    """That evaluates the annotations, some of which name what is imported only for the type checker."""
    thing = NAMES[name]
    members = [member for key, member in inspect.getmembers_static(thing, inspect.isfunction) if key[0] != "_"]
    for function in [thing] if inspect.isfunction(thing) else members:
        assert isinstance(inspect.signature(function), inspect.Signature)


@pytest.mark.interpreted
def test_a_result_shows_no_internals():
    shown = dir(tabrl.train("random_walk", tabrl.QLearning(), steps=5))
    assert {"action", "q", "returns", "save"} <= set(shown)
    assert not {"counters", "checkpoint", "layout", "pack", "stored_policy"} & set(shown)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("per", "variable")])  # those declare fields
def test_each_function_says_what_it_returns(name):
    thing = NAMES[name]
    if inspect.isfunction(thing) and inspect.signature(thing).return_annotation not in (None, "None"):
        assert re.search(r"^Returns:\n    \S", inspect.getdoc(thing), re.MULTILINE)
