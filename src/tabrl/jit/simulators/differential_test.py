"""Differential testing: takes a simulator's first steps both compiled and in Python, on the same random numbers."""

import contextlib
import functools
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
_SECONDS = 1.0  # of the processor's time, after which the test of a slow simulator ends


def differential_test(simulate: Callable[..., int], python: PythonSteps, spec: SimulatorSpec) -> None:
    """Acts at random, and raises `Unsupported` at the first step that differs."""
    chooser = np.random.default_rng(0)
    memory = np.zeros(python.words)
    longest = min(spec.max_steps or _LONGEST_EPISODE, _LONGEST_EPISODE)
    state = None
    row = NONE
    episode_steps = steps = 0
    started = time.thread_time()
    with contextlib.redirect_stdout(io.StringIO()):
        while steps < STEPS and time.thread_time() - started < _SECONDS:
            if row < 0 or episode_steps == longest:
                legal = []
            elif spec.layout is None:
                legal = spec.some_legal_actions(functools.partial(_legal_both_ways, simulate, python, memory), chooser)
            else:
                legal = spec.legal_actions(row)
            action = legal[chooser.integers(len(legal))] if legal else RESET
            episode_steps = episode_steps + 1 if legal else 0
            memory.view(np.uint64)[STREAM] = chooser.bit_generator.random_raw()
            state, row = _step_both_ways(simulate, python, memory, state, action)
            steps += 1
    if python.steps_taken > steps / 2:
        raise Unsupported("most of its steps need Python, as for printing, float32 or whole numbers past 64 bits")


def _legal_both_ways(
    simulate: Callable[..., int], python: PythonSteps, memory: NDArray[np.float64], query: int
) -> bool:
    answer = simulate(memory.ctypes.data, IS_LEGAL - query, 0, 0)
    try:
        in_python = python.step(memory, IS_LEGAL - query)
    except Exception:
        in_python = RAISED
    if answer != in_python:
        raise Unsupported(f"legal gives another answer for {_shown(python.read_key(memory))} when compiled")
    return answer == 1


def _step_both_ways(
    simulate: Callable[..., int], python: PythonSteps, memory: NDArray[np.float64], state: Any, action: int
) -> tuple[Any, int]:
    """Compares one step. Python's result is the one that is kept, so rounding errors cannot add up."""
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
    answers: dict[str, tuple[object, object]] = {
        "terminated": (row == NONE, compiled_row == NONE),
        "the reward": (memory[REWARD].item(), compiled[REWARD].item()),
    }
    if row != NONE:
        answers["the state"] = python.read(memory), python.read(compiled)
        answers["the row"] = row, compiled_row
        answers["the observation"] = python.read_key(memory), python.read_key(compiled)
    if python.memory_layout.clocked:
        answers["the duration and turn"] = memory[DURATION:], compiled[DURATION:]
    layout = python.memory_layout
    for at, name in enumerate(layout.metrics, layout.metrics_at):
        answers[f"the metric {name}"] = memory[at].item(), compiled[at].item()
    for what, (in_python, when_compiled) in answers.items():
        if not agree(in_python, when_compiled):
            raise Unsupported(f"{where} gives {what} {in_python!r} in Python, but {when_compiled!r} when compiled")
    if memory[STREAM].tobytes() != compiled[STREAM].tobytes():
        raise Unsupported(f"{where} draws other random numbers in Python than when compiled")
    return state, row


def _shown(state: object) -> str:
    return repr(as_tuples(state))
