"""Trainers: the outer loops. Each algorithm names its own, and `train` and `predict` only call it.

`online.py` spends a fixed budget. `count_and_plan.py` is the tabular default, which decides for itself when to stop.
`keep_best.py` is the default for continuous states. `offline/trainer.py` solves a log.

`sweep`, `Agent` and `explain` use no trainer. They drive the inner loop themselves, so they take an `OnlineAlgorithm`.
"""
