"""Compositions share a compiled method only where it means the same in each."""

import uuid
from unittest import mock

import numpy as np

from tabrl.jit import part_types
from tabrl.jit.composition import compose
from tabrl.jit.entry import entry_point
from tabrl.jit.parts import Part, variable

# Only tabrl's own methods are shared, so these classes claim to be its own.
OURS = {"__module__": Part.__module__}


def total(self):
    return self.scale * self.other.read()


def read(self):
    return self.number


def read_twice(self):
    return 2 * self.number


def call_total(run):
    return run.total()


def result_of(scale=1, method=read, before=None):
    """The answer, with the names of the functions that were compiled. Each call makes a new composition."""
    run = type(f"Run{uuid.uuid4().hex}", (Part,), OURS | {"slot": "run", "scale": scale, "total": total})
    other = type("Other", (Part,), OURS | {"slot": "other", **(before or {}), "number": variable(0), "read": method})
    composition = compose([run(), other()], {"run": 0, "other": 0})
    record = np.zeros(1, composition.record)
    record["other.number"] = 7
    with mock.patch.object(part_types, "Callee", wraps=part_types.Callee) as compiler:
        answer = entry_point(composition, call_total)(record.ctypes.data)
    return answer, {call.args[0].__name__ for call in compiler.call_args_list}


def test_a_method_is_compiled_again_only_if_something_that_it_uses_differs():
    assert result_of()[0] == 7
    assert result_of() == (7, set())
    assert result_of(scale=3) == (21, {"total"})
    assert result_of(method=read_twice) == (14, {"total", "read_twice"})
    assert result_of(before={"padding": variable(0)}) == (7, {"total", "read"})
    assert result_of(scale=3) == (21, set())
