"""The flags that choose an algorithm. Each option of a built-in algorithm has one, with its docstring's help."""

from dataclasses import asdict, field, fields, make_dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tabrl

from ..algorithms import ALGORITHMS, OnlineAlgorithm
from ..algorithms.documenting import option_texts
from ..core.errors import TabrlError
from .options import values

DEFAULTS = ("batch", "count-and-plan")
TAKEN = ("baseline",)  # by a command's own flag, so an algorithm's is given with --option


class _Choice:
    algorithm: str | None
    option: list[str] | None

    def given(self) -> dict[str, Any]:
        """The text of each option that a flag sets."""
        flags = {name: text for name, text in asdict(self).items() if text is not None}  # type: ignore[call-overload]
        flags.pop("algorithm", None)
        for text in flags.pop("option", ()):
            name, equals, setting = text.partition("=")
            if not equals:
                raise TabrlError(f"--option takes a name and a value, as in --option tables=4, not {text!r}.")
            flags[name.strip().replace("-", "_")] = setting
        return flags

    def texts(self) -> list[str]:
        """All that was written, some of which may name files."""
        written = [self.algorithm, *self.given().values()]
        return [part for text in written if isinstance(text, str) for part in text.split(",")]

    def listed(self, usual: str) -> tuple[list[Any], dict[str, list[Any]]]:
        """The algorithm classes, and each option that was given, as lists: flags take comma-separated values.

        With no `--algorithm` it is the `usual` one, unless the options belong to a default that has no step size.
        """
        given = self.given()
        fitting = (name for name in (usual, *DEFAULTS) if given.keys() <= _options(ALGORITHMS[name]))
        names = (self.algorithm or next(fitting, usual)).split(",")
        kinds = [_algorithm_named(name.strip()) for name in names]
        for name in given:
            if not any(name in _options(kind) for kind in kinds):
                flag = name.replace("_", "-")
                raise TabrlError(f"--{flag} does not apply to {', '.join(names)}. Choose another --algorithm.")
        return kinds, {name: [_opened(one) for one in values(name, text)] for name, text in given.items()}

    def one(self, usual: str) -> Any:
        """The algorithm, or None if no flag says anything about it."""
        if self.algorithm is None and not self.given():
            return None
        kinds, options = self.listed(usual)
        if len(kinds) > 1 or any(len(listed) > 1 for listed in options.values()):
            raise TabrlError(
                "A flag lists several values. To compare them, use `tabrl sweep`; a decimal is written 0.5."
            )
        return kinds[0](**{name: listed[0] for name, listed in options.items()})


def _options(kind: Any) -> set[str]:
    return {option.name for option in fields(kind)}


def _algorithm_named(name: str) -> Any:
    from ..engine.resolve import file_named, load_named

    if file_named(name):
        kind = load_named(name, "algorithm", OnlineAlgorithm)
        if not (isinstance(kind, type) and issubclass(kind, OnlineAlgorithm)):
            raise TabrlError(f"{name} is not a class derived from UpdateRule, TargetRule or a built-in algorithm.")
        return kind
    by_letters = {_letters(known): kind for known, kind in ALGORITHMS.items()}
    if _letters(name) not in by_letters:
        raise TabrlError(f"There is no algorithm {name!r}. Choose from {', '.join(ALGORITHMS)}, or give file.py:Name.")
    return by_letters[_letters(name)]


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _opened(setting: Any) -> Any:
    """What a value names, if that is a schedule or an exploration rule in a file, or a saved result."""
    from ..engine.resolve import file_named, load_named

    if not isinstance(setting, str):
        return setting
    if file_named(setting):
        found = load_named(setting, "rule", tabrl.ExplorationRule)
        return found() if isinstance(found, type) else found
    return tabrl.load(setting) if setting.lower().endswith(".npz") else setting


def _flag(name: str, kind: Any, text: str, *spellings: str) -> tuple[str, Any, Any]:
    option = typer.Option(*spellings, help=text, rich_help_panel="Algorithm")
    return name, Annotated[kind | None, option], field(default=None)


def _flags() -> list[tuple[str, Any, Any]]:
    flags = {"algorithm": _flag("algorithm", str, "A name from `tabrl list`, or file.py:Name for a rule of your own.")}
    for kind in ALGORITHMS.values():
        texts = option_texts(kind)
        new = [option for option in fields(kind) if option.name not in (*flags, *TAKEN)]
        for name, default in ((option.name, option.default) for option in new):
            text = texts[name]
            flag = name.replace("_", "-")
            spelling = f"--{flag}/--no-{flag}" if default is True else f"--{flag}"
            flags[name] = _flag(name, bool if isinstance(default, bool) else str, text, spelling)
    return [*flags.values(), _flag("option", list[str], "NAME=VALUE, for an option of your own rule. Repeat it.")]


if TYPE_CHECKING:
    AlgorithmOptions = _Choice
else:
    AlgorithmOptions = make_dataclass("AlgorithmOptions", _flags(), bases=(_Choice,))
