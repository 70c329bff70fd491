"""Gradient TD, which is stable off-policy with linear features (Sutton and Barto, 11.7)."""

from ..jit.parts import per, setting
from .interfaces import Step, ValueUpdater


class GradientCorrection(ValueUpdater):
    """TDC:   w ← w + α ρ (δ x − γ x′ xᵀv);   v ← v + β ρ (δ − xᵀv) x."""

    beta = setting(float)
    beta_per_alpha = setting(float)
    v = per("weight")

    def update(self, step: Step) -> None:
        error = self.target.td_error(step, self.target.next_value(step))
        expected_error = self.values.dot(self.v, step.state)
        alpha = self.step_size(step.state, step.state)
        self.apply_error(step.state, step.state, alpha, step.ratio * error)
        if not step.terminated:
            self.values.add(step.next_state, step.next_state, -alpha * step.ratio * step.discount * expected_error)
        beta = self.beta + self.beta_per_alpha * alpha
        self.values.add_to(self.v, step.state, beta * step.ratio * (error - expected_error))
