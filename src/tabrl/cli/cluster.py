"""`--cluster`: shares a command's work out through Dask."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from ..core.errors import TabrlError

Cluster = Annotated[str | None, typer.Option(help="Run on this Dask scheduler.", metavar="ADDRESS")]
CONNECT_SECONDS = 10


@contextmanager
def on_cluster(cluster: str | None) -> Iterator[None]:
    if cluster is None:
        yield
        return
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise TabrlError("--cluster needs Dask. Install it with: pip install 'dask[distributed]'") from None
    try:
        client = Client(cluster, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise TabrlError(f"Cannot reach a Dask scheduler at {cluster}: {error}") from None
    with client, joblib.parallel_config(backend="dask"):
        yield
