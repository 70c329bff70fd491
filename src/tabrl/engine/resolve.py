"""From whatever a user names as the source, to a task."""

import os
import re
import runpy
import sys
from pathlib import Path
from typing import Any

from ..core import checks
from ..core.errors import TabrlError
from ..jit.hashing.namespaces import LazyImport
from ..logs.log import Log
from ..sources.dynamics.log import replay_task
from ..sources.task import Source, Task

USERS_MODULE = "tabrl_source_"  # starts the name under which a user's file is run
_IN_A_FILE = re.compile(r"(?P<path>.+\.py)(:(?P<name>\w+))?")
_LOG_FILE = re.compile(r".+\.(csv|tsv|txt|parquet|jsonl|ndjson|json|xlsx|xls|ods)(\.gz)?", re.IGNORECASE)


def names_a_log(source: object) -> bool:
    if isinstance(source, str) and (_IN_A_FILE.fullmatch(source) or "." not in source):
        return False
    return isinstance(source, str | os.PathLike) and bool(
        _LOG_FILE.fullmatch(os.fspath(source)) or Path(source).exists()
    )


def open_source(source: object) -> Any:
    """A log, one of tabrl's sources, or a Gymnasium environment or id."""
    if names_a_log(source):
        from ..logs.reading import read_log

        return read_log(source)
    if not isinstance(source, str):
        return source
    if file_named(source) is not None:
        defined = load_named(source, "task", Source)
        return defined() if callable(defined) else defined
    from ..envs import BY_NAME

    built_in = BY_NAME.get(source.lower().replace("-", "_"))
    return source if built_in is None else built_in()


def open_task(source: object, horizon: int | None = None) -> Task:
    source = open_source(source)
    if horizon is not None and not (isinstance(source, Task) and source.clock.horizon == horizon):
        from ..sources.horizons import Simulator, with_horizon

        horizon = checks.count("horizon", horizon, 1, 10**7)
        return with_horizon(source if isinstance(source, Simulator) else open_task(source), horizon)
    if isinstance(source, Task):
        return source
    if isinstance(source, Source):
        return source.task()
    if isinstance(source, Log):
        return replay_task(source)
    import gymnasium

    from ..sources.gym.environments import task_of_env, task_of_id

    if isinstance(source, str):
        return task_of_id(source)
    if isinstance(source, gymnasium.Env):
        return task_of_env(source)
    if isinstance(source, gymnasium.vector.VectorEnv):
        advice = "Give one environment, and runs= for several"
    elif hasattr(source, "possible_agents"):
        advice = "For a PettingZoo game of two who take turns, write its rules as a Simulator with player="
    elif callable(source):
        advice = "Call it first"
    elif hasattr(source, "step") and hasattr(source, "reset"):
        advice = "Make it a subclass of gymnasium.Env, with that API"
    else:
        advice = "Read a table of steps with read_log, or a transition table with MDP"
    raise TabrlError(
        "A source is a Gymnasium id or environment, an MDP, a Simulator or a Log, "
        f"not a {type(source).__name__}. {advice}."
    )


def file_named(text: str) -> Path | None:
    """The file in `file.py:name`, or None if `text` is something else."""
    named = _IN_A_FILE.fullmatch(text)
    return None if named is None else Path(named["path"])


def load_named(text: str, what: str, kind: type) -> Any:
    """The object that `file.py:name` names, uncalled. A message calls it a `what`, and suggests those of this `kind`.

    The file is run anew on each call, so an edit is seen. It is left out of `sys.modules`, so cloudpickle sends its
    classes and functions whole, to workers that lack the file.
    """
    named = _IN_A_FILE.fullmatch(text)
    if named is None or named["name"] is None:
        raise TabrlError(f"Say which {what} in which file to use, as in {file_named(text) or 'file.py'}:my_{what}.")
    path = Path(named["path"])
    name = named["name"]
    if not path.is_file():
        raise TabrlError(f"There is no file {path}.")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # its neighbours are importable, as they are for a script
    module = USERS_MODULE + re.sub(r"\W", "_", path.stem)
    defined = runpy.run_path(str(path.resolve()), run_name=module)
    if name in defined:
        return defined[name].resolve() if isinstance(defined[name], LazyImport) else defined[name]
    others = [
        key
        for key, item in defined.items()
        if isinstance(item, kind) or (isinstance(item, type) and issubclass(item, kind) and item.__module__ == module)
    ]
    advice = f" It has {', '.join(others)}." if others else ""
    raise TabrlError(f"{path} defines no {name!r}.{advice}")
