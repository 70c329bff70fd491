"""The planning half of the default learner: from transition counts to a policy, its values and a stopping rule.

The counts come from `rules/`, which explores by upper confidence bounds (UCB) and samples by randomised quasi-Monte
Carlo. Here they pass through these modules:

- `counts`: the input.
- `empirical`: the maximum-likelihood model, with a Good-Turing estimate of the outcomes that it lacks.
- `uncertainty`: the standard error of each state-action pair's Bellman backup.
- `solver`: picks the kind of solution. `solution` plans by pessimistic certainty equivalence, and `minimax` and `smdp`
  adapt it to two-player games and to semi-Markov tasks.
- `convergence`: estimates how far the policy is from optimal, and whether training can stop.
"""
