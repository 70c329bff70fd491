"""Detection of the header row, and of the column for each role (state, action, reward and so on)."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ...core.errors import TabrlError

MAX_HEADER_ROW = 100  # how far down the header may be
DEFAULT_NAMES = {  # commas separate groups of names, in order of preference
    "state": "state, states s observation observations obs",
    "action": "action, actions a",
    "reward": "reward, rewards r",
    "next_state": "next_state, next_states sp s_next next_s state_next new_state next_observation next_observations "
    "next_obs",
    "episode": "episode, episodes episode_id trajectory trajectory_id",
    "time": "time, t step time_step timestamp, datetime, date",
    "terminated": "terminated, terminal terminals termination terminations is_terminal",
    "truncated": "truncated, truncation truncations timeout timeouts",
    "done": "done, dones is_done",
    "probability": "probability, prob propensity propensity_score pscore action_prob action_probability",
    "unit": "assignment_unit",
}
DATE_TITLE = re.compile(r"(?i:(.*[\W_])?(date|datetime|time.?stamp)|created.at)|.*[a-z](Date|Timestamp)")


@dataclass(frozen=True)
class Header:
    titles: list[str]
    columns: dict[str, list[int]]  # the column indices of each role that was found


@dataclass(frozen=True)
class ColumnSpec:
    """The column names for each role. None means the default names, and an empty list means no column."""

    names: Mapping[str, list[str] | None]
    required: tuple[str, ...]

    def find_header[Location](
        self, source: str, rows: Iterable[tuple[Location, Sequence[object]]]
    ) -> tuple[Location, Header]:
        """Return the location and header of the first of `rows` that names all the required columns."""
        closest: tuple[list[str], list[str]] | None = None
        for location, cells in rows:
            titles = [str(cell).strip() for cell in cells]
            missing = self._missing(titles)
            if not missing:
                return location, Header(titles, self._columns(source, titles))
            named = [title for title in titles if title]
            if named and (closest is None or (len(missing), -len(named)) < (len(closest[0]), -len(closest[1]))):
                closest = missing, named
        if closest is None:
            raise TabrlError(f"{source} is empty.")
        missing, named = closest
        listed = ", ".join(f'"{title[:40]}"' for title in named[:20]) + (", ..." if named[20:] else "")
        raise TabrlError(f"{source} has no column {' and no column '.join(missing)}. Its columns are {listed}.")

    def _missing(self, titles: list[str]) -> list[str]:
        missing = []
        for role, names in self.names.items():
            if names:
                missing += [f'"{name}" (given as {role})' for name in names if not _matches(name, titles)]
            elif role in self.required and not default_columns(role, titles):
                missing.append(f"for the {role} (name it with {role}=)")
        return missing

    def _columns(self, source: str, titles: list[str]) -> dict[str, list[int]]:
        def single(role: str, found: list[int]) -> int:
            if len(found) > 1:
                candidates = " and ".join(f'"{titles[at]}" (column {at + 1})' for at in found)
                raise TabrlError(
                    f"{source}: {candidates} could each be the {role}. Rename one, or choose with {role}=."
                )
            return found[0]

        columns = {
            role: [single(role, _matches(n, titles)) for n in names] for role, names in self.names.items() if names
        }
        taken = {at for positions in columns.values() for at in positions}
        for role in (role for role, names in self.names.items() if names is None):
            # The time may be part of the state as well.
            found = [at for at in default_columns(role, titles) if at not in taken or role in (*self.required, "time")]
            # Here the time matters too little to report an ambiguity.
            if role == "time" and (not found or "episode" not in columns):
                found = [at for at, title in enumerate(titles) if DATE_TITLE.fullmatch(title)][:1] or found[:1]
            if found:
                columns[role] = [single(role, found)]
        return columns


def normalise_title(title: str) -> str:
    """Return a title without case or separators, for comparison."""
    return re.sub(r"[\s_.-]", "", unicodedata.normalize("NFC", title).casefold())


def _matches(name: str, titles: list[str]) -> list[int]:
    exact = [at for at, title in enumerate(titles) if title == name.strip()]
    return exact or [at for at, title in enumerate(titles) if title and normalise_title(title) == normalise_title(name)]


def default_columns(role: str, titles: list[str]) -> list[int]:
    """Return the indices of the titles that match the most preferred group of the role's default names."""
    tiers = ({normalise_title(name) for name in tier.split()} for tier in DEFAULT_NAMES.get(role, role).split(","))
    return next(
        filter(None, ([at for at, title in enumerate(titles) if normalise_title(title) in tier] for tier in tiers)), []
    )
