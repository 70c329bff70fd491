"""Off-policy evaluation: point estimates and confidence intervals for a policy's value."""
