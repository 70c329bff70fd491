"""From whatever a user names as the source, to a task."""

import os
import re
import runpy
import sys
from pathlib import Path
from typing import Any

from ..core.errors import TabrlError
from ..logs.log import Log
from ..sources.replay import ReplayTask
from ..sources.task import Source, Task

USERS_MODULE = "tabrl_source_"  # starts the name under which a task's file is run
_IN_A_FILE = re.compile(r"(?P<path>.+\.py)(:(?P<name>\w+))?")
_LOG_FILE = re.compile(r".+\.(csv|tsv|txt|parquet|jsonl|ndjson|json|xlsx|xls|ods)(\.gz)?", re.IGNORECASE)


def names_a_log(source: Any) -> bool:
    if isinstance(source, str) and (_IN_A_FILE.fullmatch(source) or "." not in source):
        return False
    return isinstance(source, str | os.PathLike) and bool(
        _LOG_FILE.fullmatch(os.fspath(source)) or Path(source).exists()
    )


def open_source(source: Any) -> Any:
    """A log, one of tabrl's sources, or a Gymnasium environment or id."""
    if names_a_log(source):
        from ..logs.reading import read_log

        return read_log(source)
    if not isinstance(source, str):
        return source
    if named := _IN_A_FILE.fullmatch(source):
        return _from_file(Path(named["path"]), named["name"])
    from ..envs import BY_NAME

    built_in = BY_NAME.get(source.lower().replace("-", "_"))
    return source if built_in is None else built_in()


def open_task(source: Any) -> Task:
    source = open_source(source)
    if isinstance(source, Task):
        return source
    if isinstance(source, Source):
        return source.task()
    if isinstance(source, Log):
        return ReplayTask(source)
    import gymnasium

    from ..sources.gymnasium import task_of_env, task_of_id

    if isinstance(source, str):
        return task_of_id(source)
    if isinstance(source, gymnasium.Env):
        return task_of_env(source)
    advice = (
        "Call it first" if callable(source) else "Read a table of steps with read_log, or a transition table with MDP"
    )
    raise TabrlError(
        "A source is a Gymnasium id or environment, an MDP, a Simulator or a Log, "
        f"not a {type(source).__name__}. {advice}."
    )


def _from_file(path: Path, name: str | None) -> Any:
    if not path.is_file():
        raise TabrlError(f"There is no file {path}.")
    if name is None:
        raise TabrlError(f"Say which task in the file to use, as in {path}:my_task.")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # its neighbours are importable, as they are for a script
    defined = runpy.run_path(str(path), run_name=USERS_MODULE + path.stem)
    if name not in defined:
        tasks = [key for key, value in defined.items() if isinstance(value, Source)]
        raise TabrlError(f"{path} defines no {name!r}." + f" It has {', '.join(tasks)}." * bool(tasks))
    return defined[name]() if callable(defined[name]) else defined[name]
