"""Pickles users' functions by value. It adds what cloudpickle lacks: lazy imports and deferred annotations."""

import annotationlib
import io
import pickle
from types import FunctionType, SimpleNamespace
from typing import Any

import cloudpickle

from ..jit.hashing.namespaces import LazyImport


class Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, LazyImport):
            return _itself, (value.resolve(),)
        if isinstance(value, annotationlib.ForwardRef):  # it holds all the globals of its module
            return annotationlib.ForwardRef, (value.__forward_arg__,)
        try:
            return super().reducer_override(value)
        except NameError:  # an annotation names something that exists only for a type checker
            if not isinstance(value, FunctionType):
                raise
            return super().reducer_override(_without_annotations(value))


def dumps(value: object) -> bytes:
    file = io.BytesIO()
    Pickler(file).dump(value)
    return file.getvalue()


class _Unpickler(pickle.Unpickler):
    """An `MDP` in a spec that release 0.2.0 stored holds that release's task, of which only the attributes matter."""

    def find_class(self, module: str, name: str) -> Any:
        if module in ("tabrl.sources.table", "tabrl.sources.worlds", "tabrl.sources.clocks"):
            return SimpleNamespace
        return super().find_class(module, name)


def loads(data: bytes) -> Any:
    return _Unpickler(io.BytesIO(data)).load()


def _itself(value: object) -> Any:
    return value


def _without_annotations(function: FunctionType) -> FunctionType:
    bare = FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
        function.__kwdefaults__,
    )
    bare.__qualname__ = function.__qualname__
    bare.__module__ = function.__module__
    vars(bare).update(vars(function))
    return bare
