"""Makes an environment from Gymnasium's registry."""

import warnings
from typing import Any

import gymnasium

from ..core.errors import TabrlError


def make(name: str, **options: Any) -> gymnasium.Env[Any, Any]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*is out of date")  # the error that follows says the same
            return gymnasium.make(name, **options)
    except (gymnasium.error.Error, ImportError) as error:
        package = "" if ":" in name else f" For another package's environment, write package:{name}."
        raise TabrlError(f"{error} (`tabrl list` shows tabrl's own tasks.{package})") from error
