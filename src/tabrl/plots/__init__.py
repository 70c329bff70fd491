"""Pictures, as Matplotlib axes that can be restyled. Each function draws on `ax`, or on a new pyplot figure."""

from .canvas import save
from .curves import learning_curve, sensitivity, study_curves
from .maps import strategy_card, value_map

__all__ = ["learning_curve", "save", "sensitivity", "strategy_card", "study_curves", "value_map"]
