"""An option is documented once, in the class that brings it. Each algorithm's docstring then lists all of its own."""

import inspect
import re
import textwrap
from dataclasses import fields
from typing import Any

_ARGS = re.compile(r"\n\nArgs:\n(    .*\n?)+")


def option_texts(kind: Any) -> dict[str, str]:
    documented = "\n".join(inspect.cleandoc(base.__doc__ or "") for base in kind.__mro__)
    found = {
        one.name: re.search(rf"^    {one.name}: (.*(\n {{8}}.*)*)", documented, re.MULTILINE) for one in fields(kind)
    }
    return {name: " ".join(match[1].split()) if match else "" for name, match in found.items()}


def list_every_option(kind: object) -> None:
    lines = (
        textwrap.fill(f"{name}: {text}", 110, subsequent_indent="    ") for name, text in option_texts(kind).items()
    )
    about, _, example = inspect.cleandoc(kind.__doc__ or "").partition("\n\nExample:")
    listed = textwrap.indent("\n".join(lines), "    ")
    kind.__doc__ = f"{_ARGS.sub('', about)}\n\nArgs:\n{listed}\n\nExample:{example}"
