"""`tune`."""

from collections.abc import Callable, Mapping
from typing import Any

from ..core.errors import TabrlError
from ..core.parameters import checked_parameters
from ..engine.resolve import open_source, open_task
from ..evaluation.constraints import Constraints
from ..logs.log import Log
from ..results.result import Result
from ..training.request import Request
from ..training.tuning.tuner import Tuner


def tune(
    source: Any,
    rule: Callable[..., Any],
    params: Mapping[str, Any],
    *,
    gamma: float | str | None = None,
    at_most: Mapping[str, float] | None = None,
    at_least: Mapping[str, float] | None = None,
    steps: int | None = None,
    seed: int | None = None,
    max_steps: int | None = None,
    horizon: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Find the best parameters of a rule of your own, by simulation on common random numbers.

    The result has `.params`, `.action(state)`, and an `.estimate` from episodes that had no part in the search.

    Args:
        source: a Gymnasium id or environment, a built-in task's name, "file.py:name", an `MDP` or a `Simulator`.
        rule: `rule(state, **values)` gives an action. It is compiled if it can be, as a simulator's functions are.
        params: for each name, a list or a range of choices, or a pair of floats such as `(0.0, 5.0)` as bounds.
        gamma: the discount, from 0 to 1, or "average" for the reward per step. By default 0.99.
        at_most: upper bounds on the means of a simulator's metrics, as `{"lost": 0.2}`. The rule meets them on fresh
            episodes, or the call raises an error.
        at_least: lower bounds, in the same way.
        steps: about the most that all candidates may take together. By default, some seconds' worth.
        seed: a whole number. By default a fresh one, which the result shows.
        max_steps: cuts each episode after this many steps, in place of the task's time limit.
        horizon: episodes end after this many steps, and a state is `(t, state)`, with t from 0.
        workers: how many share the candidates. By default, a thread for each core. `joblib.parallel_config` can name
            Dask or another backend.
        progress: whether to show a bar. By default, only for long work on a terminal or in a notebook.

    Returns:
        A `Result` whose `params` is a dict of the best values, and whose policy is the rule with those values.

    Raises:
        TabrlError: if an argument is invalid, the source is a log, or no candidate meets `at_most` and `at_least`.

    Example:
        def base_stock(state, level):
            return min(max(level - sum(state), 0), 15)

        print(tabrl.tune(simulator, base_stock, {"level": range(60)}, gamma="average").params)
    """
    parameters = checked_parameters(params)
    request = Request(
        gamma=gamma,
        steps=steps,
        seed=seed,
        max_steps=max_steps,
        workers=workers,
        progress=progress,
        constraints=Constraints.of(at_most, at_least),
    )
    source = open_source(source)
    if isinstance(source, Log):
        raise TabrlError("tune tries each candidate, and a log cannot be acted in. Use evaluate on it, or train.")
    return Tuner(request, open_task(source, horizon), rule, parameters).tune()
