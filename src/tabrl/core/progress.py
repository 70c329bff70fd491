"""A progress bar for long work, and Ctrl-C at a safe moment."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from .text import printable

PATIENCE = 0.7  # seconds before a bar appears
_TERMINATIONS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def bar(label: str, fraction_done: Callable[[], float], wanted: bool | None = None) -> Iterator[None]:
    """Polls `fraction_done` from a thread, so the work pays nothing. Shown at a terminal or in a notebook."""
    notebook = _in_a_notebook()
    if wanted is None:
        wanted = notebook or (sys.stderr is not None and sys.stderr.isatty())
    if not wanted:
        yield
        return
    over = threading.Event()

    def fractions() -> Iterator[float]:
        while not over.wait(0.1):
            yield fraction_done()

    def show() -> None:
        if not over.wait(PATIENCE):
            draw = _draw_in_notebook if notebook else _draw_at_terminal
            draw(printable(label), fractions())

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _in_a_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _draw_in_notebook(label: str, fractions: Iterator[float]) -> None:
    """As one output that is rewritten. Each write to a stream would be kept, and a widget would need ipywidgets."""
    output = sys.modules["IPython.display"].display({"text/plain": label}, raw=True, display_id=True)
    for fraction in fractions:
        output.update({"text/plain": f"{label} {'━' * round(40 * fraction):·<40} {fraction:.0%}"}, raw=True)
    output.update({"text/plain": ""}, raw=True)


def _draw_at_terminal(label: str, fractions: Iterator[float]) -> None:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, redirect_stdout=False, redirect_stderr=False) as progress:
        task = progress.add_task(escape(label), total=1)
        for fraction in fractions:
            progress.update(task, completed=fraction)


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """A scheduler's SIGTERM, or the SIGHUP of a closed terminal, acts as Ctrl-C does."""
    ours = _handlers(_TERMINATIONS, signal.SIG_DFL)
    _install(dict.fromkeys(ours, _interrupt_once))
    try:
        yield
    finally:
        _install(ours)


def _interrupt_once(number: int, frame: FrameType | None) -> None:
    """`timeout` sends its signal twice, and the second must not cut the saving short."""
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C sets the event, and is raised when the block ends. A second Ctrl-C is raised at once."""
    stop = threading.Event()
    pressed = []
    ours = _handlers([signal.SIGINT], signal.default_int_handler) | _handlers(_TERMINATIONS, _interrupt_once)

    def on_interrupt(number: int, frame: FrameType | None) -> None:
        if number in _TERMINATIONS:
            ours[number] = signal.SIG_IGN
        signal.signal(number, ours[number])
        pressed.append(True)
        stop.set()

    _install(dict.fromkeys(ours, on_interrupt))
    try:
        yield stop
    finally:
        _install(ours)
    if pressed:
        raise KeyboardInterrupt


def _handlers(numbers: list[int], handler: object) -> dict[int, Any]:
    """Those of the signals that have this `handler`, and that this thread may give another."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    return {number: handler for number in numbers if signal.getsignal(number) is handler}


def _install(handlers: dict[int, Any]) -> None:
    for number, handler in handlers.items():
        signal.signal(number, handler)
