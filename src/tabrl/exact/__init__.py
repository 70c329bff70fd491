"""Dynamic programming on a known transition table.

- `table` is the input. `durations` reduces a semi-Markov table to a plain one.
- `chain` evaluates a policy, using `linear_system`, `gth` and `triple_double`.
- `optimal` finds the best policy, using `policy_iteration`, `value_iteration` and `reachability`.
- `horizon` is backward induction, and `negamax` solves two-player games by the sweeps of `components`.
- `work` lets a caller bound what these solvers do.
- `bellman` checks a solution against the Bellman equation.

"Puterman" is M. L. Puterman, Markov Decision Processes (1994).
"""
