"""Schedules as options of a user's rule.

Each schedule is a part in a slot of its own, as α is. The option becomes a variable, which is set from that part.
"""

import math
from dataclasses import replace
from typing import Any

from ..jit.parts import Part, mixed_in, variable
from .schedules import BuiltIn, Rate, Schedule, check_rate, rate_part, spanning
from .user_rule import UserRule


def scheduled_options(rule: object) -> dict[str, Rate]:
    """Those of a user's rule that are schedules, and that its methods read."""
    if not isinstance(rule, UserRule):
        return {}
    options = {field.name: getattr(rule, field.name) for field in rule.own_options()}
    rates = {name: one for name, one in options.items() if isinstance(one, BuiltIn | Schedule) or callable(one)}
    return {name: rate for name, rate in rates.items() if rule.reads(name)}


def with_options_spanning[Rule](rule: Rule, span: tuple[int, str] | None) -> Rule:
    """The rule with each schedule checked, and stretched over the budget."""
    schedules = scheduled_options(rule)
    for name, rate in schedules.items():
        check_rate(name, rate, math.inf)
    spanned = {name: spanning(rate, span) for name, rate in schedules.items()}
    return replace(rule, **spanned) if spanned else rule  # type: ignore[type-var]


def with_schedules(rule: UserRule, part: Part, mixin: type) -> list[Part]:
    """The rule's `part`, and one for each of its schedules. `mixin` says when the options are set."""
    schedules = scheduled_options(rule)
    if not schedules:
        return [part]
    kind: type = type(part)
    slots = {name: f"{part.slot}_schedule_{name}" for name in schedules}
    members = {name: variable(0.0) for name in schedules}
    members |= {"set_options": _setter(slots), "__module__": kind.__module__}
    scheduled = type(kind.__name__, (mixed_in(mixin, kind, "own"),), members)
    return [scheduled(**part.settings), *(rate_part(slots[name], rate, math.inf) for name, rate in schedules.items())]


def _setter(slots: dict[str, str]) -> Any:
    """Compiled code has no `setattr`, so the method is written out, as `dataclasses` writes `__init__`."""
    lines = [
        f"    self.{name} = self.{slot}.rate(visit, self.run.steps, self.run.episodes + 1)"
        for name, slot in slots.items()
    ]
    namespace: dict[str, Any] = {"__name__": "__main__"}
    exec("\n".join(["def set_options(self, visit):", *lines]), namespace)
    return namespace["set_options"]
