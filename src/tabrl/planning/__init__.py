"""The planning half of the default learner: from transition counts to a policy, its values and a stopping rule.

The counts come from `rules/`, which gathers them by exploring starts, or else by upper confidence bounds (UCB). Here
they pass through these modules, which `planner` calls within a bound on their work:

- `counts`: the input.
- `empirical`: the maximum-likelihood model, with a Good-Turing estimate of the outcomes that it lacks.
- `uncertainty`: the standard error of each state-action pair's Bellman backup.
- `solver`: picks the kind of solution. `solution` plans by certainty equivalence, and `minimax` and `smdp` adapt it to
  two-player games and to semi-Markov tasks.
- `frontier`: whether some policy could still reach a part of the task that the counts do not cover.
- `convergence`: estimates how far the policy is from optimal, on the models that `bootstrap` samples.
- `adaptive_bias`: what that estimate would miss, since pairs with a rare outcome get more samples than their like.
- `allocation`: where the next samples should go.
- `truncation`: what the model predicts for the episodes that rollouts can measure.
"""
