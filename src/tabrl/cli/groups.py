"""Lets commands share flags: a parameter whose type is a dataclass stands for one flag per field."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}
    flat = [p for name, p in parameters.items() if name not in groups]
    flat += [p for group in groups.values() for p in inspect.signature(group).parameters.values()]

    @functools.wraps(command)
    def expanded(**flags: Any) -> None:
        built = {name: group(**{f.name: flags.pop(f.name) for f in fields(group)}) for name, group in groups.items()}
        command(**flags, **built)

    expanded.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    expanded.__annotations__ = {p.name: p.annotation for p in flat}
    return expanded
