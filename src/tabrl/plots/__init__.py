"""Plots. Each function draws on `ax`, or on a new pyplot figure, and returns the Matplotlib axes for restyling."""

from .canvas import save
from .curves import learning_curve, sensitivity, study_curves
from .maps import strategy_card, value_map
from .slices import policy_map
from .surfaces import policy_regions, value_surface

__all__ = [
    "learning_curve",
    "policy_map",
    "policy_regions",
    "save",
    "sensitivity",
    "strategy_card",
    "study_curves",
    "value_map",
    "value_surface",
]
