"""Which kind of answer the counts call for."""

from ..exact.chain import Gamma
from .answer import Answer
from .counted import Counted
from .empirical import EmpiricalModel
from .games import GameAnswer
from .rates import RateAnswer


def answer_to(counted: Counted, gamma: Gamma) -> Answer:
    model = EmpiricalModel(counted, gamma)
    if model.turn is not None:
        return GameAnswer(model, gamma)
    return Answer(model, gamma) if model.duration is None else RateAnswer(model, gamma)
