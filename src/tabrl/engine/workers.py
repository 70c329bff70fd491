"""Shares work out through joblib: to threads, unless `joblib.parallel_config` names another backend."""

import functools
import io
import sys
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cloudpickle
import joblib

from .. import __version__
from ..core.errors import TabrlError
from ..jit.hashing.dependencies import is_installed
from ..sources import pickling
from .threads import all_cores


class Workers[Shared]:
    """Each call gets the same `shared` object, or in another process a copy of it."""

    def __init__(self, shared: Shared, count: int | None, in_python: bool) -> None:
        """If steps are taken `in_python`, an environment is one mutable object, which no two calls may use at once."""
        self.shared = shared
        self.in_python = in_python
        self.count = count or joblib.parallel.get_active_backend()[1] or -1
        backend = joblib.parallel.get_active_backend(prefer="threads")[0]
        self.are_threads = getattr(backend, "supports_sharedmem", False)
        if not (self.are_threads or backend.supports_return_generator):
            raise TabrlError(
                f"joblib's {type(backend).__name__} cannot hand over work as it is finished. "
                'For processes, use joblib.parallel_config(backend="loky").'
            )
        # As bytes in each call. Dask would scatter any other large argument, and lose it with the worker that held it.
        self._packed = b"" if self.are_threads else _pack(shared)

    def map[Item, Answer](self, function: Callable[[Shared, Item], Answer], items: Iterable[Item]) -> Generator[Answer]:
        """In the order in which they are finished. `items` is read only a little ahead."""
        if not self.are_threads:
            elsewhere = joblib.delayed(_call_elsewhere)
            calls = (elsewhere(__version__, self._packed, self.in_python, function, item) for item in items)
        elif self.in_python or self.count == 1:
            return (function(self.shared, item) for item in items)
        else:
            calls = (joblib.delayed(function)(self.shared, item) for item in items)
        return joblib.Parallel(self.count, prefer="threads", return_as="generator_unordered")(calls)

    def map_all[Item, Answer](self, function: Callable[[Shared, Item], Answer], items: list[Item]) -> list[Answer]:
        """For many short calls. joblib polls for finished work, which would leave threads idle for much of the time."""
        if not self.are_threads or self.in_python or self.count == 1:
            return list(self.map(function, items))
        with ThreadPoolExecutor(self.count if self.count > 0 else all_cores()) as pool:
            return list(pool.map(functools.partial(function, self.shared), items))


def _pack(shared: object) -> bytes:
    """With the user's own code inside, since a worker may lack those files or hold an older copy."""
    sent_anyway = cloudpickle.list_registry_pickle_by_value()
    own = {module for name, module in list(sys.modules.items()) if name not in sent_anyway and not is_installed(name)}
    own = {module for module in own if sys.modules.get(module.__name__) is module}
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickling.Pickler(packed := io.BytesIO()).dump(shared)
    except Exception as error:  # pickling raises whatever the object's own methods do
        raise TabrlError(
            f"The source, policy or measure cannot be sent to another process ({error}). "
            "Remove what cannot be pickled, or use this machine's threads."
        ) from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    return packed.getvalue()


_unpacked_once = functools.lru_cache(maxsize=1)(cloudpickle.loads)


def _call_elsewhere(version: str, packed: bytes, in_python: bool, function: Callable[..., Any], item: object) -> Any:
    if version != __version__:
        raise TabrlError(f"A worker has tabrl {__version__}, and the caller has {version}. Install the same on both.")
    return function(cloudpickle.loads(packed) if in_python else _unpacked_once(packed), item)
