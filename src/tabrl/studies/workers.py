"""Shares batches out through joblib: to threads, unless `joblib.parallel_config` names another backend."""

import functools
import io
import sys
from collections.abc import Generator, Iterable

import cloudpickle
import joblib

from .. import __version__
from ..core.errors import TabrlError
from ..jit.hashing.dependencies import is_installed
from ..sources import pickling
from . import batches
from .aggregation import BatchOutcome
from .batches import Share, Watch
from .plan import Plan


def outcomes(plan: Plan, to_do: Iterable[Share], watch: Watch) -> Generator[list[BatchOutcome]]:
    """In the order in which they are finished. `to_do` is read only a little ahead."""
    backend = joblib.parallel.get_active_backend(prefer="threads")[0]
    workers = plan.request.workers or joblib.parallel.get_active_backend()[1] or -1
    if getattr(backend, "supports_sharedmem", False):
        if plan.stepped or workers == 1:  # an environment is one mutable object
            return (batches.run(plan, batch, watch) for batch in to_do)
        calls = (joblib.delayed(batches.run)(plan, batch, watch) for batch in to_do)
    elif not backend.supports_return_generator:
        raise TabrlError(
            f"joblib's {type(backend).__name__} cannot hand over work as it is finished. "
            'For processes, use joblib.parallel_config(backend="loky").'
        )
    else:
        # As bytes in each call. Dask would scatter any other large argument, and lose it with the worker that held it.
        packed = _pack(plan)
        calls = (joblib.delayed(_run_elsewhere)(__version__, packed, plan.stepped, batch) for batch in to_do)
    return joblib.Parallel(workers, prefer="threads", return_as="generator_unordered")(calls)


def _pack(plan: Plan) -> bytes:
    """With the user's own code inside, since a worker may lack those files or hold an older copy."""
    sent_anyway = cloudpickle.list_registry_pickle_by_value()
    own = {module for name, module in list(sys.modules.items()) if name not in sent_anyway and not is_installed(name)}
    own = {module for module in own if sys.modules.get(module.__name__) is module}
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickling.Pickler(packed := io.BytesIO()).dump(plan)
    except Exception as error:  # pickling raises whatever the object's own methods do
        raise TabrlError(
            f"The source, policy or measure cannot be sent to another process ({error}). "
            "Remove what cannot be pickled, or sweep on this machine's threads."
        ) from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    return packed.getvalue()


_shared_plan = functools.lru_cache(maxsize=1)(cloudpickle.loads)


def _run_elsewhere(version: str, packed: bytes, stepped: bool, batch: Share) -> list[BatchOutcome]:
    if version != __version__:
        raise TabrlError(f"A worker has tabrl {__version__}, and the caller has {version}. Install the same on both.")
    return batches.run(cloudpickle.loads(packed) if stepped else _shared_plan(packed), batch, Watch())
