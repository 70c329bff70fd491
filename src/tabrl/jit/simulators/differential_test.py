"""Takes a simulator's first steps both compiled and in Python, on the same random numbers."""

import contextlib
import io
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.codes import NONE
from ..user_code.unsupported import Unsupported
from .abi import DURATION, IS_LEGAL, RAISED, RESET, REWARD, STREAM
from .python_steps import PythonSteps, StateOverflow, agree, as_tuples
from .spec import SimulatorSpec

STEPS = 2000
_LONGEST_EPISODE = 500  # so that `reset` is tried more than once
_SECONDS = 1.0  # of the processor's time, after which a slow simulator's trial ends


def differential_test(simulate: Callable[..., int], python: PythonSteps, spec: SimulatorSpec) -> None:
    """Acts at random, and raises `Unsupported` at the first step that differs."""
    chooser, memory, layout = np.random.default_rng(0), np.zeros(python.words), spec.layout
    state, row, age, steps, started = None, NONE, 0, 0, time.thread_time()
    with contextlib.redirect_stdout(io.StringIO()):
        while steps < STEPS and time.thread_time() - started < _SECONDS:
            if row < 0 or age == min(spec.max_steps or _LONGEST_EPISODE, _LONGEST_EPISODE):
                legal = []
            elif layout is None:
                legal = _legal_both_ways(simulate, python, memory, spec.n_actions)
            else:
                legal = layout.action[slice(*layout.indptr[row : row + 2])].tolist()
            action, age = (legal[chooser.integers(len(legal))], age + 1) if legal else (RESET, 0)
            memory.view(np.uint64)[STREAM] = chooser.bit_generator.random_raw()
            state, row = _step_both_ways(simulate, python, memory, state, action)
            steps += 1
    if python.steps_taken > steps / 2:
        raise Unsupported("most of its steps need Python, as for printing or for whole numbers past 64 bits")


def _legal_both_ways(
    simulate: Callable[..., int], python: PythonSteps, memory: NDArray[np.float64], n_actions: int
) -> list[int]:
    answers, seen = (
        [simulate(memory.ctypes.data, IS_LEGAL - a, 0, 0) for a in range(n_actions)],
        python.read_key(memory),
    )
    for action, answer in enumerate(answers):
        try:
            in_python = python.step(memory, IS_LEGAL - action)
        except Exception:
            in_python = RAISED
        if answer != in_python:
            raise Unsupported(f"legal gives another answer for {_shown(seen)} when compiled")
    return [action for action, answer in enumerate(answers) if answer == 1]


def _step_both_ways(
    simulate: Callable[..., int], python: PythonSteps, memory: NDArray[np.float64], state: Any, action: int
) -> tuple[Any, int]:
    """Python's answer is the one that is kept, so rounding cannot add up."""
    where = "reset" if action == RESET else f"step({_shown(state)}, {action})"
    compiled = memory.copy()
    compiled_row = simulate(compiled.ctypes.data, action, 0, 0)
    try:
        state, row = python.step_from(state, memory, action)
    except StateOverflow as overflow:
        raise Unsupported(
            f"{where} gives the state {_shown(*overflow.args)}, which compiled code cannot hold"
        ) from None
    except Exception as error:
        if compiled_row == RAISED:  # a run that comes here raises too
            python.steps_taken -= 1
            return None, RAISED
        raise Unsupported(f"{where} raises {type(error).__name__} in Python, but not when compiled") from None
    if compiled_row == RAISED:
        raise Unsupported(f"{where} raises when compiled, but not in Python")
    answers = {
        "terminated": (row == NONE, compiled_row == NONE),
        "the reward": (memory[REWARD].item(), compiled[REWARD].item()),
        "the state": (python.read(memory), python.read(compiled)) if row != NONE else (None, None),
        "the row": (row, compiled_row),
        "the observation": (python.read_key(memory), python.read_key(compiled)) if row != NONE else (None, None),
        "the duration and turn": (memory[DURATION:], compiled[DURATION:])
        if python.memory_layout.clocked
        else (None, None),
    }
    for what, (in_python, when_compiled) in answers.items():
        if not agree(in_python, when_compiled):
            raise Unsupported(f"{where} gives {what} {in_python!r} in Python, but {when_compiled!r} when compiled")
    if memory[STREAM].tobytes() != compiled[STREAM].tobytes():
        raise Unsupported(f"{where} draws other random numbers in Python than when compiled")
    return state, row


def _shown(state: Any) -> str:
    return repr(as_tuples(state))
