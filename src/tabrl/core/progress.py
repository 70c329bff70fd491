"""A progress bar for long work, and Ctrl-C at a safe moment."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

PATIENCE = 0.7  # seconds before a bar appears


@contextmanager
def bar(label: str, fraction_done: Callable[[], float], wanted: bool | None = None) -> Iterator[None]:
    """Polls `fraction_done` from a thread, so the work pays nothing. Shown at a terminal or in a notebook."""
    if wanted is None:
        wanted = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not wanted:
        yield
        return
    over = threading.Event()

    def show() -> None:
        if over.wait(PATIENCE):
            return
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        if "ipykernel" in sys.modules:  # drawn as text, since a widget would need ipywidgets
            console = Console(stderr=True, force_jupyter=False, force_terminal=True, width=80)
        else:
            console = Console(stderr=True)
        with Progress(console=console, transient=True, redirect_stdout=False, redirect_stderr=False) as progress:
            task = progress.add_task(escape(label), total=1)
            while not over.wait(0.1):
                progress.update(task, completed=fraction_done())

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C sets the event, and is raised when the block ends. A second Ctrl-C is raised at once."""
    stop, pressed = threading.Event(), []

    def on_interrupt(*_: Any) -> None:
        pressed.append(True)
        stop.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    ours = threading.current_thread() is threading.main_thread()
    ours = ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if ours:
        signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield stop
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed:
        raise KeyboardInterrupt
