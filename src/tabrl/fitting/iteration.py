"""One iteration: follow the policy, look ahead from each state visited, and fit the critic and then the actor."""

from concurrent.futures import Executor, Future
from typing import NamedTuple

import numpy as np

from ..core.codes import NONE, Floats
from ..core.network import Encoding
from .actor import Actor, Greedy
from .chains import Acting, Chains, Visits
from .critic import Critic
from .encoding import MOST_RAMPS, encoding_of
from .lookahead import INPUT_WORK, STATE_WORK, Lookahead
from .mlp import LEARNING_RATE

ENCODING_PERIOD = 10  # iterations, after which the inputs follow the states that are now visited
DRAWS_PERIOD = 50  # and after which the number of draws is chosen again
UNIFORM_ITERATIONS = 20
PROBED_STATES = 128
EPISODES_A_HORIZON = 0.2  # the restarts of a chain
LONGEST_RESTART_HORIZON = 20_000
AUDITED_CHOICES = 16


class Rates(NamedTuple):
    horizon: float  # in steps. The discount is no weaker than 1 - 1 / horizon.
    annealing: float  # the factor on the learning rate, and on the step of LSTD
    adapts_inputs: bool  # which costs some accuracy, that only a high learning rate brings back
    entropy: float  # the policy's least, as a share of the most that the legal actions allow

    @property
    def learning_rate(self) -> float:
        return LEARNING_RATE * self.annealing


class PolicyIteration:
    """The next walk goes on beside the lookahead, and the two networks are fitted side by side, on threads."""

    def __init__(self, chains: Chains, critic: Critic, gamma: float | str, pool: Executor) -> None:
        self.chains = chains
        self.simulation = chains.simulation
        self.rng = chains.rng.spawn(1)[0]  # the chains draw on another thread
        self.pool = pool
        self.lookahead = Lookahead(self.simulation, critic, pool, self.rng)
        self.count = 0
        self._gamma = 1.0 if isinstance(gamma, str) else gamma
        self.mean_duration = 1.0
        self._fitting_work = 0.0
        self._critic = critic
        self._next_visits: Visits | None = None
        self._fitting: Future[None] | None = None

    @property
    def critic(self) -> Critic:
        if self._fitting is not None:
            self._fitting.result()
        return self._critic

    @property
    def steps(self) -> int:
        return self.chains.steps + self.lookahead.steps

    @property
    def work(self) -> float:
        return self._fitting_work + self.lookahead.work

    def improve(self, actor: Actor, rates: Rates) -> None:
        visits = self._next_visits or self._walk(actor, rates)
        observations = self.simulation.observations(visits.memory)
        if self._adapts_inputs(rates):
            actor.perceptron.change_encoding(self._encoding_of(observations), observations)
        visits = visits._replace(logits=actor.perceptron.outputs(observations))  # it has changed since the walk
        trials = actor.trials(visits)
        has_critic = self.critic.perceptron.fits > 0
        walking = self.pool.submit(self._perturbed_walk, actor, self._restart_rate(rates))
        try:
            q = self._fit_critic(visits, trials.actions, trials.mixture(), rates)
        finally:
            self._next_visits = walking.result()
        if has_critic:
            arguments = observations, visits, trials, q, rates.entropy, rates.learning_rate, self.rng
            self.pool.submit(actor.improve, *arguments).result()

    def evaluate(self, policy: Acting, rates: Rates) -> Visits:
        """Fits the critic alone."""
        visits = self._walk(policy, rates)
        self._fit_critic(visits, visits.taken[:, None], np.ones((len(visits.taken), 1)), rates)
        return visits

    def lookahead_gain(self, actor: Actor, rates: Rates) -> float:
        """By how much the value would rise, to first order, if the lookahead chose each action in place of the actor.

        One set of draws chooses the action and another measures it, so that their noise adds nothing.
        """
        visits = self._walk(Greedy(actor), rates)
        memory = visits.memory[::4]
        actions = actor.trials(visits, AUDITED_CHOICES).actions[::4]
        gamma = self._discount(rates)
        critic = self.critic
        best = np.where(actions == NONE, -np.inf, self.lookahead.q(memory, actions, gamma)).argmax(axis=1)
        actions = np.column_stack([actions[:, 0], actions[np.arange(len(best)), best]])
        blocks = self.lookahead.back_up(memory, actions, np.zeros(actions.shape), gamma)
        q = np.concatenate([critic.values(block)[1] for block in blocks])
        gain = float(np.mean(q[:, 1] - q[:, 0]))
        if critic.is_average:
            return gain / self.mean_duration
        return gain / (1 - np.mean([block.discounts[:, 0].mean() for block in blocks]))

    def _encoding_of(self, numbers: Floats) -> Encoding:
        """Under the first, nearly uniform policies, any number that actions set would look like a category."""
        return encoding_of(numbers, MOST_RAMPS if self.count >= UNIFORM_ITERATIONS else 0)

    def _adapts_inputs(self, rates: Rates) -> bool:
        """The states change most in the first iterations."""
        return rates.adapts_inputs and self.count % min(ENCODING_PERIOD, 1 + self.count // ENCODING_PERIOD) == 0

    def _discount(self, rates: Rates) -> float:
        """For a unit of time."""
        return min(self._gamma, float(np.exp(-1 / (rates.horizon * self.mean_duration))))

    def _rate_of_decay(self, rates: Rates) -> float:
        """For a step."""
        return 1 - self._discount(rates) ** self.mean_duration

    def _restart_rate(self, rates: Rates) -> float:
        return EPISODES_A_HORIZON * max(self._rate_of_decay(rates), 1 / LONGEST_RESTART_HORIZON)

    def _walk(self, policy: Acting, rates: Rates) -> Visits:
        self._next_visits = None
        return self.chains.walk(policy, self._restart_rate(rates))

    def _perturbed_walk(self, actor: Actor, restart_rate: float) -> Visits:
        self.chains.restart_outliers()
        self.chains.perturb()
        return self.chains.walk(actor, restart_rate)

    def _fit_critic(self, visits: Visits, actions: np.ndarray, mixture: Floats, rates: Rates) -> Floats:
        """Gives Q of the `actions`, whose `mixture` is the policy's own."""
        critic = self.critic
        gamma = self._discount(rates)
        numbers = self.simulation.states(visits.memory)
        if self._adapts_inputs(rates):
            critic.change_encoding(self._encoding_of(numbers), numbers, self.rng)
        if self.count % DRAWS_PERIOD == ENCODING_PERIOD:
            sample = self.rng.choice(len(numbers), min(PROBED_STATES, len(numbers) // 8), replace=False)
            self.lookahead.choose_draws(visits.memory[sample], actions[sample], gamma)
        self.count += 1
        size = len(critic.perceptron.network.first) + visits.logits.shape[1]
        self._fitting_work += len(numbers) * (STATE_WORK + INPUT_WORK * size + self.simulation.walk_work)

        blocks = self.lookahead.back_up(visits.memory, actions, mixture, gamma)
        products = np.sum([block.products for block in blocks], axis=0)
        critic.solve_last_layer(products, self._rate_of_decay(rates), rates.annealing)
        v, q = map(np.concatenate, zip(*map(critic.values, blocks), strict=True))
        durations = (mixture * np.concatenate([block.durations for block in blocks])).sum(axis=1)
        decays = (gamma ** np.maximum(durations, 0) * ~visits.is_last).reshape(-1, len(self.chains))
        returns = critic.returns(v, (mixture * q).sum(axis=1), durations, decays)
        self.mean_duration = float(durations.mean()) if durations.mean() > 0 else self.mean_duration
        self._fitting = self.pool.submit(critic.fit, numbers, returns, rates.learning_rate, self.rng.spawn(1)[0])
        return q
