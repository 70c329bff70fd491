"""Runs the examples of a page as a reader would, and collects what they print and draw."""

import base64
import contextlib
import gc
import io
import math
import os
import re
import shlex
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import matplotlib
from matplotlib import pyplot

import tabrl.cli
from tabrl.jit.mode import interpreted

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(
    r'^```(?P<language>python|console)(?: title="(?P<file>[^"]+)")?\n(?P<code>.*?)^```$', re.DOTALL | re.MULTILINE
)

matplotlib.use("agg")
gc.set_threshold(1_000_000)  # compiling makes millions of objects, and looking them over is a large share of its time


class Output(NamedTuple):
    text: str
    pictures: list[str]  # as data URIs


def run_examples(page: Path) -> list[Output]:
    """One output for each block. The blocks share a namespace and a temporary folder, and an error ends the build."""
    text = page.read_text("utf-8")
    names: dict[str, Any] = {"__name__": "__main__"}
    outputs = []
    with _new_session():
        for block in BLOCK.finditer(text):
            earlier_files = _picture_files()
            if block["language"] == "console":
                printed = "\n".join(map(_run_command, block["code"].splitlines()))
            else:
                if block["file"]:
                    Path(block["file"]).write_text(block["code"], "utf-8")
                padding = "\n" * text.count("\n", 0, block.start("code"))  # so that a traceback names the page's line
                with _mode(text[: block.start()]):
                    printed = _run_python(compile(padding + block["code"], page, "exec"), names)
            saved = [_data_uri(file.read_bytes(), file.suffix[1:]) for file in sorted(_picture_files() - earlier_files)]
            outputs.append(Output(printed, _close_figures() or saved))
    return outputs


def _mode(text_above: str) -> contextlib.AbstractContextManager[None]:
    """From `<!-- interpreted -->` to `<!-- compiled -->`, Python blocks skip compiling. That changes only timings."""
    is_interpreted = text_above.rfind("<!-- interpreted -->") > text_above.rfind("<!-- compiled -->")
    return interpreted() if is_interpreted else contextlib.nullcontext()


@contextlib.contextmanager
def _new_session() -> Iterator[None]:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch.object(sys, "path", [folder, *sys.path]),
        mock.patch.dict(os.environ, COLUMNS="104"),
        # Interleaving runs compiles each loop a second time. It changes no number: see tests/rules/test_shapes.py.
        mock.patch("tabrl.engine.threads.WORTH_INTERLEAVING", math.inf),
        matplotlib.rc_context(),
        warnings.catch_warnings(),
    ):
        shutil.copytree(ROOT / "examples", "examples")
        warnings.showwarning = lambda message, category, *place, **stream: print(f"{category.__name__}: {message}")
        warnings.filterwarnings("ignore", "FigureCanvasAgg is non-interactive")
        warnings.simplefilter("error", DeprecationWarning)
        warnings.simplefilter("error", FutureWarning)
        yield


class _Screen(io.TextIOWrapper):
    """Stands for both standard streams. The command line reconfigures them, which a StringIO does not allow."""

    def __init__(self) -> None:
        self.written = io.BytesIO()
        super().__init__(self.written, "utf-8", newline="\n", write_through=True)

    def text(self) -> str:
        return "\n".join(line.rstrip() for line in self.written.getvalue().decode().splitlines()).strip("\n")


def _run_python(code: Any, names: dict[str, Any]) -> str:
    screen = _Screen()
    with contextlib.redirect_stdout(screen), contextlib.redirect_stderr(screen):
        exec(code, names)
    return screen.text()


def _run_command(line: str) -> str:
    """The line, followed by its output if it calls tabrl."""
    if not line.startswith("$ tabrl "):
        return line
    screen = _Screen()
    with (
        contextlib.redirect_stdout(screen),
        contextlib.redirect_stderr(screen),
        mock.patch.object(sys, "argv", shlex.split(line[2:], comments=True)),
        mock.patch.object(sys.modules["__main__"], "__package__", None),  # Typer reads the program's name from these
    ):
        try:
            tabrl.cli.main()
        except SystemExit as stopped:
            if stopped.code:
                raise RuntimeError(f"{line}\n{screen.text()}") from None
    return f"{line}\n{screen.text()}".rstrip()


def _picture_files() -> set[Path]:
    return {*Path().glob("*.png"), *Path().glob("*.gif")}


def _close_figures() -> list[str]:
    pictures = []
    for number in pyplot.get_fignums():
        picture = io.BytesIO()
        pyplot.figure(number).savefig(picture, format="png", dpi=144)
        pictures.append(_data_uri(picture.getvalue(), "png"))
    pyplot.close("all")
    return pictures


def _data_uri(picture: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
