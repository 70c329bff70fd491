"""The outer loop of `FittedPolicyIteration`. `fitting/` has the iterations that it is made of."""
