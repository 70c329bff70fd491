"""A fingerprint of a sweep's task, policies and measure. It stays the same until one of them is edited."""

from types import SimpleNamespace

from ..core.policies import as_policy
from ..engine.job import Job
from ..engine.runner import Runs
from ..jit.hashing import fingerprint as fingerprints
from ..jit.hashing.dependencies import DependencyHash
from ..jit.hashing.fingerprint import Fingerprint, SourceHash
from .plan import Plan

TRIAL_STEPS = 100


def fingerprint_of_plan(plan: Plan, measure: object) -> str:
    terms = plan.terms()
    if terms.job is not None:
        return fingerprint(terms.job, measure)
    dynamics = terms.task.dynamics
    policies = [None if one is None else as_policy(one).definition() for one in (plan.policy, plan.behavior)]
    task = dynamics.defining_arrays() or dynamics.defining_code()
    return fingerprints.fingerprint([task, terms.task.clock.horizon, terms.task.clock.max_steps, policies, measure])


def fingerprint(job: Job, measure: object) -> str:
    task = job.task
    identity = Fingerprint.parse(job.identity)
    walks = [(DependencyHash(measure), SourceHash(measure))]
    arrays = task.dynamics.defining_arrays() or []
    if not arrays:
        walks += [_after_a_trial(job), _after_a_trial(job)]

    def digest(of_policies: str, of_measure: DependencyHash, *trials: DependencyHash) -> str:
        facts = [of_policies, task.layout.indptr, task.layout.action, of_measure.found, *arrays]
        return DependencyHash([*facts, _unchanged(*trials)] if trials else facts).found[""]

    by_bytecode, by_source = zip(*walks, strict=True)
    bytecode = digest(identity.bytecode, *by_bytecode)
    source = digest(identity.source or identity.bytecode, *by_source)
    found_code = bool(identity.python) or any(walk.found_code for walk in by_source)
    lacks_source = bool(identity.python and not identity.source) or any(walk.lacks_source for walk in by_source)
    return str(Fingerprint.of(bytecode, source, found_code, lacks_source))


def _unchanged(first: DependencyHash, second: DependencyHash) -> dict[str, str]:
    """An environment mixes its rules with its state. Two equal trials differ only in its counters and records."""
    return {path: token for path, token in first.found.items() if second.found.get(path) == token}


def _after_a_trial(job: Job) -> tuple[DependencyHash, SourceHash]:
    runs = Runs(job, 0, range(1))
    runs.set_budget(TRIAL_STEPS, TRIAL_STEPS)
    runs.advance()
    result = runs.result(check=False)
    learned = result.v if result.weights is None else result.weights
    state = SimpleNamespace(learned=learned, world=job.task.dynamics.defining_code())
    return DependencyHash(state), SourceHash(state)
