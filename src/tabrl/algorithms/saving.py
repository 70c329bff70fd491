"""Algorithms as JSON. A user's code is stored only by its name and fingerprint, so loading runs none."""

from dataclasses import dataclass, field, fields, is_dataclass, make_dataclass
from typing import Any, ClassVar, NoReturn

import numpy as np

from ..core.errors import TabrlError
from ..jit.composition import code_fingerprint
from ..jit.hashing import fingerprint as fingerprints
from ..jit.hashing.fingerprint import Match, warn_unchecked
from .algorithm import OnlineAlgorithm
from .defaults import KeepBest, ParameterSearch
from .exploration import UCB, Softmax
from .features import (
    FeatureFunction,
    FeatureIndices,
    FeatureMatrix,
    Features,
    FeatureVector,
    Fourier,
    NTuples,
    QuantileTiles,
    Tiles,
)
from .initial import InitialValues
from .names import ALGORITHMS
from .problem import ProblemSpec
from .representations import Representation, representation_of
from .schedules import Exponential, Inverse, Linear, TemporalCoherence
from .user_rule import value_text

_OPTIONS = Softmax, UCB, Inverse, Linear, Exponential, TemporalCoherence
_BUILT_IN = {kind.__name__: kind for kind in (*ALGORITHMS.values(), KeepBest, ParameterSearch, *_OPTIONS)}
_FEATURES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (Tiles, QuantileTiles, Fourier, NTuples, FeatureFunction, FeatureVector, FeatureIndices)
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Placeholder(OnlineAlgorithm):
    """Stands for an algorithm, or an option, that holds a user's own code. It has the same name and options."""

    packed: ClassVar[dict[str, Any]]

    def __repr__(self) -> str:
        return self.packed["text"]

    @property
    def representation(self) -> Representation:
        features = getattr(self, "features", None)
        return representation_of(features if isinstance(features, Features) else None)

    def resolve_defaults(self, problem: ProblemSpec) -> NoReturn:
        raise TabrlError(
            f"{self!r} uses something of your own, which a file does not hold. Give it again, as algorithm=."
        )


def pack(setting: object) -> Any:
    """An algorithm, or one of its options. Two that give the same are the same rule."""
    if isinstance(setting, Placeholder):
        return setting.packed
    if isinstance(setting, InitialValues) and not setting.has_labels:
        arrays = {"q": setting.q, "v": setting.v}
        return {"type": "InitialValues"} | {name: None if x is None else x.tolist() for name, x in arrays.items()}
    if isinstance(setting, Features):
        convert = pack if isinstance(setting, FeatureFunction) else _as_lists
        given = {one.name: convert(getattr(setting, one.name)) for one in fields(setting)}  # type: ignore[arg-type]
        return {"type": type(setting).__name__} | given
    if isinstance(setting, np.generic):
        return setting.item()
    if isinstance(setting, bool | int | float | str | None):
        return setting
    kind = type(setting)
    if isinstance(setting, InitialValues) or not is_dataclass(setting):
        digest = setting.digest if isinstance(setting, InitialValues) else fingerprints.fingerprint(setting)
        text = value_text(setting) if isinstance(setting, InitialValues | tuple) or callable(setting) else kind.__name__
        return {"type": kind.__name__, "fingerprint": digest, "text": text, "options": {}, "chosen": []}
    options = {one.name: pack(getattr(setting, one.name)) for one in fields(setting)}
    if options.get("features", True) is None:  # so that a table's rule has one spelling in every format
        del options["features"]
    if _BUILT_IN.get(kind.__name__) is kind and not any(map(_is_users, options.values())):
        return {"type": kind.__name__} | options
    chosen = [one.name for one in fields(setting) if getattr(setting, one.name) != one.default]
    text, digest = repr(setting), code_fingerprint(kind)
    return {"type": kind.__name__, "fingerprint": digest, "text": text, "options": options, "chosen": chosen}


def _as_lists(numbers: object) -> Any:
    return list(map(_as_lists, numbers)) if isinstance(numbers, tuple) else np.array(numbers).tolist()


def unpack(packed: object) -> Any:
    if not isinstance(packed, dict):
        return packed
    if packed["type"] == "InitialValues" and not _is_users(packed):
        q, v = (None if packed[name] is None else np.array(packed[name], float) for name in "qv")
        return InitialValues(q, v)
    if not _is_users(packed) and (features := _FEATURES.get(packed["type"])):
        return features(*(unpack(packed[one.name]) for one in fields(features)))
    if packed["type"] == "FeatureMatrix":
        indptr, feature = (np.array(packed[name], np.int64) for name in ("indptr", "feature"))
        matrix = FeatureMatrix(indptr, feature, np.array(packed["size"], float), packed["n_features"]).sparse
        matrix.check_format()  # compiled code trusts its positions
        return FeatureMatrix.of(matrix)
    if not _is_users(packed):
        return _BUILT_IN[packed["type"]](**{name: unpack(value) for name, value in packed.items() if name != "type"})
    options = {name: unpack(value) for name, value in packed["options"].items()}
    specs = [(name, Any, field() if name in packed["chosen"] else field(default=options[name])) for name in options]
    how = {"bases": (Placeholder,), "namespace": {"packed": packed}, "frozen": True, "kw_only": True, "repr": False}
    return make_dataclass(packed["type"], specs, **how)(**options)  # type: ignore[arg-type]


def compare(algorithm: object, saved: object) -> Match:
    """Whether an algorithm is the same rule, with the same options, as one that may have come from a file."""
    return _compare_packed(pack(algorithm), pack(saved))


def check_same_rule(algorithm: object, saved: object) -> None:
    match = compare(algorithm, saved)
    if match is Match.UNKNOWN:
        warn_unchecked(repr(saved))
    if match is not Match.CHANGED:
        return
    if repr(algorithm) == repr(saved):
        raise TabrlError(f"The code of {saved!r}, or something that it uses, has changed since this run began.")
    raise TabrlError(f"The result to resume was learned by {saved!r}. Give that algorithm, or leave algorithm out.")


def _compare_packed(current: object, saved: object) -> Match:
    if not (isinstance(current, dict) and isinstance(saved, dict)):
        # By its text, a NaN in an array of values equals itself.
        is_same = repr(current) == repr(saved) if isinstance(current, list) else current == saved
        return Match.SAME if is_same else Match.CHANGED
    if _is_users(current) != _is_users(saved):
        return Match.CHANGED
    if _is_users(current):
        if current["type"] != saved["type"]:
            return Match.CHANGED
        code = fingerprints.compare(current["fingerprint"], saved["fingerprint"])
        return max(code, _compare_packed(current["options"], saved["options"]))
    # An option that a file lacks was added since, and None leaves it unused.
    matches = (_compare_packed(current.get(name), saved.get(name)) for name in current | saved)
    return max(matches, default=Match.SAME)


def _is_users(packed: object) -> bool:
    return isinstance(packed, dict) and "fingerprint" in packed
