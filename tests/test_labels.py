"""Labels in saved files."""

import enum
import sys

import pytest

import tabrl
from tabrl import Log, TabrlError
from tabrl.policy_table import read_policy, write_policy
from tabrl.results.labels import check_savable, pack_labels, unpack_labels

pytestmark = pytest.mark.interpreted

Light = enum.Enum("Light", "RED GREEN", module=__name__)
Move = enum.Enum("Move", "STOP GO", module=__name__)


def crossing():
    states = [Light.RED, (Light.GREEN, 1)]
    return tabrl.predict(Log(states, [Move.STOP, Move.GO], [1, 2], [None] * 2, [1] * 2), None)


def test_members_of_an_enum_come_back_as_themselves(tmp_path):
    crossing().save(tmp_path / "result.npz")
    again = tabrl.load(tmp_path / "result.npz")
    assert again.action(Light.RED) is Move.STOP
    assert again.value((Light.GREEN, 1)) == 2


def test_members_are_found_where_their_module_is_not_loaded():
    packed = [label | {"module": "this"} for label in pack_labels(crossing().layout.actions)]
    labels = unpack_labels(packed)
    assert (labels.find(Move.GO), labels.find(Light.RED), labels.find("GO")) == (1, -1, -1)
    assert unpack_labels(pack_labels(labels)) == labels
    assert "this" not in sys.modules


def test_members_read_back_from_a_policy_table(tmp_path):
    write_policy(crossing(), tmp_path / "policy.csv")
    assert read_policy(tmp_path / "policy.csv") == {Light.RED: {Move.STOP: 1}, (Light.GREEN, 1): {Move.GO: 1}}


def test_a_label_that_no_file_can_hold_is_refused_beforehand():
    with pytest.raises(TabrlError, match="Cannot save the label <object"):
        check_savable(Log([object()], ["a"], [0], [None], [1]).layout)
