"""The features that an algorithm can take in place of a table."""

from typing import Any

from .base import Features
from .fourier import Fourier
from .functions import FeatureFunction, FeatureIndices, FeatureVector
from .matrix import FeatureMatrix
from .n_tuples import NTuples
from .quantile_tiles import QuantileTiles
from .tiles import Tiles

__all__ = [
    "FeatureFunction",
    "FeatureIndices",
    "FeatureMatrix",
    "FeatureVector",
    "Features",
    "Fourier",
    "NTuples",
    "QuantileTiles",
    "Tiles",
    "as_features",
]


def as_features(given: Any) -> Features | None:
    if given is None or isinstance(given, Features):
        return given
    is_function = callable(given) and not isinstance(given, type)
    return FeatureFunction(given) if is_function else FeatureMatrix.of(given)
