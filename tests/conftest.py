import contextlib
import gc
import signal

import pytest

from tabrl.jit.mode import interpreted

gc.set_threshold(100_000)  # compiling makes millions of objects, and looking them over is a large share of its time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell has its background jobs ignore Ctrl-C


@pytest.fixture(autouse=True)
def interpreted_if_marked(request):
    with interpreted() if request.node.get_closest_marker("interpreted") else contextlib.nullcontext():
        yield


@pytest.fixture(autouse=True)
def rows_of_any_width(monkeypatch):
    """Each width of row is compiled apart, which is slow. rules/test_shapes.py covers them."""
    monkeypatch.setattr("tabrl.rules.rows.WIDEST_EVEN", 0)
