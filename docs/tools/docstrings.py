"""Adjusts the docstrings for the reference."""

import re
import textwrap

import griffe


class ExamplesAsCode(griffe.Extension):
    """A docstring's "Example:" is Python, and is set as code."""

    def on_instance(self, *, obj, **others):
        if obj.docstring is not None:
            obj.docstring.value = re.sub(r"(?m)^Example:\n((?:    .*\n?|\n)+)", _fenced, obj.docstring.value)


def _fenced(example):
    code = textwrap.dedent(example[1]).strip()
    language = "pycon" if code.startswith(">>>") else "python"
    return f"**Example**\n\n```{language}\n{code}\n```\n"
