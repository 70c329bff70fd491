"""Algorithms as JSON. A user's code is stored only by its name and fingerprint, so loading runs none."""

from dataclasses import dataclass, field, fields, is_dataclass, make_dataclass
from typing import Any, ClassVar, NoReturn

import numpy as np

from ..core.errors import TabrlError
from ..jit.composition import code_fingerprint
from .base import Algorithm
from .exploring import UCB, Softmax
from .features import FeatureMatrix, Tiles
from .initial import InitialValues
from .keep_best import KeepBest
from .names import ALGORITHMS
from .purpose import Purpose
from .schedules import Exponential, Inverse, Linear
from .written import spelled

_BUILT_IN = {
    kind.__name__: kind for kind in (*ALGORITHMS.values(), KeepBest, Softmax, UCB, Inverse, Linear, Exponential)
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Unloaded(Algorithm):
    """Stands for an algorithm, or an option, that holds a user's own code. It has the same name and options."""

    packed: ClassVar[dict[str, Any]]

    def __repr__(self) -> str:
        return self.packed["text"]

    @property
    def tiles(self) -> Any:
        return features if isinstance(features := getattr(self, "features", None), Tiles) else None

    def settled(self, purpose: Purpose) -> NoReturn:
        raise TabrlError(
            f"{self!r} uses something of your own, which a file does not hold. Give it again, as algorithm=."
        )


def pack(setting: Any) -> Any:
    """An algorithm, or one of its options. Two that give the same are the same rule."""
    if isinstance(setting, Unloaded):
        return setting.packed
    if isinstance(setting, InitialValues) and setting.layout is None:
        arrays = {"q": setting.q, "v": setting.v}
        return {"type": "InitialValues"} | {name: None if x is None else x.tolist() for name, x in arrays.items()}
    if isinstance(setting, Tiles | FeatureMatrix):
        listed = {one.name: np.array(getattr(setting, one.name)).tolist() for one in fields(setting)}
        return {"type": type(setting).__name__} | listed
    if isinstance(setting, np.generic):
        return setting.item()
    if isinstance(setting, bool | int | float | str | None):
        return setting
    kind = type(setting)
    if isinstance(setting, InitialValues) or not is_dataclass(setting):
        from ..jit.fingerprint import fingerprint

        digest = setting.digest if isinstance(setting, InitialValues) else fingerprint(setting)
        text = spelled(setting) if isinstance(setting, InitialValues | tuple) or callable(setting) else kind.__name__
        return {"type": kind.__name__, "fingerprint": digest, "text": text, "options": {}, "chosen": []}
    options = {one.name: pack(getattr(setting, one.name)) for one in fields(setting)}
    if options.get("features", True) is None:  # so that a table's rule has one spelling in every format
        del options["features"]
    if _BUILT_IN.get(kind.__name__) is kind and not any(map(_is_users, options.values())):
        return {"type": kind.__name__} | options
    chosen = [one.name for one in fields(setting) if getattr(setting, one.name) != one.default]
    text, digest = repr(setting), code_fingerprint(kind)
    return {"type": kind.__name__, "fingerprint": digest, "text": text, "options": options, "chosen": chosen}


def unpack(packed: Any) -> Any:
    if not isinstance(packed, dict):
        return packed
    if packed["type"] == "InitialValues" and not _is_users(packed):
        q, v = (None if packed[name] is None else np.array(packed[name], float) for name in "qv")
        return InitialValues(q, v)
    if packed["type"] == "Tiles":
        return Tiles(*(packed[one.name] for one in fields(Tiles)))
    if packed["type"] == "FeatureMatrix":
        indptr, feature = (np.array(packed[name], np.int64) for name in ("indptr", "feature"))
        matrix = FeatureMatrix(indptr, feature, np.array(packed["size"], float), packed["n_features"]).sparse
        matrix.check_format()  # compiled code trusts its positions
        return FeatureMatrix.of(matrix)
    if not _is_users(packed):
        return _BUILT_IN[packed["type"]](**{name: unpack(value) for name, value in packed.items() if name != "type"})
    options = {name: unpack(value) for name, value in packed["options"].items()}
    specs = [(name, Any, field() if name in packed["chosen"] else field(default=options[name])) for name in options]
    how = {"bases": (Unloaded,), "namespace": {"packed": packed}, "frozen": True, "kw_only": True, "repr": False}
    return make_dataclass(packed["type"], specs, **how)(**options)  # type: ignore[arg-type]


def same(algorithm: Any, other: Any) -> bool:
    """Whether two algorithms are one rule with the same options, also where one has come from a file."""
    return _essence(pack(algorithm)) == _essence(pack(other))


def _essence(packed: Any) -> Any:
    """Without what only shows it, and with NaN, which an array of values may hold, equal to itself."""
    if isinstance(packed, dict):
        return {name: _essence(part) for name, part in packed.items() if name not in ("text", "chosen")}
    return repr(packed) if isinstance(packed, list) else packed


def _is_users(packed: Any) -> bool:
    return isinstance(packed, dict) and "fingerprint" in packed
