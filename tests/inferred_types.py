"""The types that editors infer for the public calls. mypy checks this file, and nothing runs it."""

from typing import assert_type

import tabrl
from tabrl import Agent, Result, Solution, Studies, Study

assert_type(tabrl.predict("a", "uniform", episodes=1), Result)
assert_type(tabrl.predict("a", [0, 1]), Result)
assert_type(tabrl.predict("a", ["uniform", "uniform"]), list[Result])
assert_type(tabrl.load("a", kind=Study), Study)
assert_type(tabrl.load("a"), Result | Solution | Agent | Study)
assert_type(tabrl.sweep("a", []), Study)
assert_type(tabrl.sweep("a", [], gamma=[0.9]), Studies)
