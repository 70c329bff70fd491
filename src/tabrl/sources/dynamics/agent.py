"""The dynamics of an `Agent`, whose user takes the steps."""

from typing import NoReturn

from ...core.backend import Backend
from ...core.errors import TabrlError
from ...rules.interfaces import Sampler
from ..parts.samplers import ExternalSampler
from ..state_spaces import StateSpace
from ..task import Dynamics


class AgentDynamics(Dynamics):
    backend = Backend.AGENT
    how = "stepped by its user"

    def sampler(self, states: StateSpace) -> ExternalSampler:
        return ExternalSampler()

    def with_exploring_starts(self, sampler: Sampler, name: str) -> NoReturn:
        raise TabrlError("An Agent cannot choose where episodes start. Use MonteCarlo(epsilon=...) instead.")
