"""The exception for code that cannot be compiled, and a short reason to show for it."""

import re


class Unsupported(Exception):
    """Some code must stay in Python. The message says why."""


def one_line(error: BaseException) -> str:
    """The first real complaint in Numba's long message, and the line of the user's code that it points at."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, Unsupported):
            return str(cause)
        cause = cause.__cause__ or cause.__context__
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in")]
    what = " ".join(lines[:2] if lines and lines[0].endswith(":") else lines[:1]) or type(error).__name__
    what = re.sub(r"No implementation of function .* signature: >>>", "no compiled", what)
    what = re.sub(r"Module\(<module '([\w.]+)'.*?>\)", r"\1", re.sub(r"_[0-9a-f]{16}\b", "", what))
    places = re.findall(
        r'File "(?:.*[/\\])?(.+)", line (\d+)', re.sub(r'File ".*tabrl[/\\](jit|sources)[/\\].*', "", text)
    )
    return what[:160] + (" ({}, line {})".format(*places[0]) if places else "")
