"""tabrl beside the peers that install from PyPI, on one core.

    pip install ".[peers]" && pip install --no-deps mushroom-rl

Each peer gets its best case: a bare table for an environment, no compile time, no record of returns, and for JAX
single precision and random numbers drawn before the clock starts.
"""

import bisect
import functools
import os
import random
from statistics import geometric_mean

import numpy as np
from timing import ALPHA, EPSILON, GAMMA, RATES, TASKS, baseline, header, row, seconds, training

import tabrl
from tabrl.engine.resolve import open_task

LAM = 0.9
# Lets XLA fuse a loop over one table into a single kernel, which makes one seed's traces up to ten times faster.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=200000")


def padded(task):
    """Arrays of (states, actions, outcomes): cumulative probability, next state, reward and termination."""
    table, shape = task.table, (len(task.layout.states), len(task.layout.actions), -1)
    at = np.minimum(table.indptr[:-1, None] + np.arange(np.diff(table.indptr).max()), table.indptr[1:, None] - 1)
    upto = np.where(at == table.indptr[1:, None] - 1, 2, table.probability[at].cumsum(axis=1))
    return [column.reshape(shape) for column in (upto, table.next_state[at], table.reward[at], table.terminated[at])]


def with_jax(name, steps, seeds=None, lam=None):
    import jax
    import jax.numpy as jnp
    import rlax

    task = open_task(name)
    upto, next_state, reward, terminated = map(jnp.asarray, padded(task))
    starts, limit, n_actions = jnp.flatnonzero(task.table.start), task.clock.max_steps or steps, upto.shape[1]

    def choose(values, luck):  # ε-greedy with random ties, from one draw for each: quicker than rlax's own sampler
        allowed = jnp.cumsum((values == values.max()) | (luck[0] < EPSILON))
        return jnp.argmax(allowed > luck[1] * allowed[-1])

    def step(carry, luck):
        q, z, state, action, age = carry
        outcome = state, action, jnp.sum(upto[state, action] <= luck[2])
        after, over = next_state[outcome], terminated[outcome] | (age + 1 == limit)
        discount = GAMMA * ~terminated[outcome]
        state_then = jnp.where(over, starts[(luck[3] * len(starts)).astype(int)], after)
        if lam is None:
            q = q.at[state, action].add(ALPHA * rlax.q_learning(q[state], action, reward[outcome], discount, q[after]))
            action_then = choose(q[state_then], luck)
        else:
            action_then = choose(q[state_then], luck)
            error = rlax.sarsa(q[state], action, reward[outcome], discount, q[after], action_then)
            z = z.at[state, action].add(ALPHA)
            q, z = q + error * z, z * (GAMMA * lam * ~over)
        return (q, z, state_then, action_then, jnp.where(over, 0, age + 1)), None

    def run(luck):
        q = jnp.zeros((len(upto), n_actions))
        return jax.lax.scan(step, (q, 0.0 if lam is None else q, starts[0], 0, 0), luck)[0][0]

    luck = jax.random.uniform(jax.random.key(0), (steps, 4) if seeds is None else (steps // seeds, seeds, 4))
    compiled = jax.jit(run if seeds is None else jax.vmap(run, in_axes=1))
    compiled(luck).block_until_ready()
    return lambda: np.asarray(compiled(luck))


def with_mushroom(name, steps, lam=None):
    from mushroom_rl.algorithms.value import QLearning, SARSALambda
    from mushroom_rl.core import Core, Environment, MDPInfo
    from mushroom_rl.policy import EpsGreedy
    from mushroom_rl.utils.parameters import Parameter
    from mushroom_rl.utils.spaces import Discrete

    task = open_task(name)
    upto, next_state, reward, terminated = (column.tolist() for column in padded(task))
    starts = np.flatnonzero(task.table.start).tolist()

    class Table(Environment):
        def reset(self, state=None):
            self.state = random.choice(starts)
            return np.array([self.state])

        def step(self, action):
            state, action = self.state, action[0]
            k = bisect.bisect(upto[state][action], random.random())
            self.state = next_state[state][action][k]
            return np.array([self.state]), reward[state][action][k], terminated[state][action][k], {}

    def job():
        env = Table(MDPInfo(Discrete(len(upto)), Discrete(len(upto[0])), GAMMA, task.clock.max_steps or steps))
        settings = env.info, EpsGreedy(Parameter(EPSILON)), Parameter(ALPHA)
        agent = QLearning(*settings) if lam is None else SARSALambda(*settings, lam)
        Core(agent, env).learn(n_steps=steps, n_steps_per_fit=1, quiet=True)
        return agent.Q.table

    return job


def compare(title, algorithm, peers):
    header(f"{title}, million steps a second", *TASKS, "tabrl is faster by")
    entrants = {"tabrl": (lambda name, steps: training(name, algorithm, steps), 20_000_000)} | peers
    counts = np.array([steps for _, steps in entrants.values()])
    speeds = [
        counts / 1e6 / seconds(*(make(name, steps) for make, steps in entrants.values()), repeats=3) for name in TASKS
    ]
    for k, label in enumerate(entrants):
        lead = f"{geometric_mean(speed[0] / speed[k] for speed in speeds):,.1f}x" if k else ""
        row(label, *(speed[k] for speed in speeds), lead)


if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # JAX would take every core
    for title, algorithm, lam, steps in [
        ("Q-learning", tabrl.QLearning(**RATES), None, 5_000_000),
        (f"Sarsa(λ = {LAM})", tabrl.Sarsa(lam=LAM, **RATES), LAM, 500_000),
    ]:
        peers = {"C baseline": (baseline, 20_000_000)} if lam is None else {}
        for label, seeds in [("one seed", None), ("64 seeds at once", 64), ("1,000 seeds at once", 1000)]:
            peers[f"JAX with rlax, {label}"] = functools.partial(with_jax, seeds=seeds, lam=lam), steps
        compare(title, algorithm, peers | {"mushroom-rl": (functools.partial(with_mushroom, lam=lam), 20_000)})
