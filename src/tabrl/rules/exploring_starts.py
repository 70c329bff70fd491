"""Exploring starts (Sutton and Barto, 5.3), for dynamics that can be put back in any state that they have been in.

Each episode is then one step from a chosen state-action pair, so depth and slow transitions are no obstacle. The
planner gives quotas of visits to the pairs that it needs to know better. After those, the least-visited come first.
"""

from ..core.codes import NONE
from ..jit.parts import out_of_line, per, setting, variable
from .count_based import MIN_EPISODE, NOVELTY, CountBasedExploration
from .fixed_policy import FixedPolicy, LazyFixedPolicy
from .interfaces import UNLIMITED, Step

RESET_INTERVAL = 32  # one episode in so many begins in a real start state, to learn how those are distributed
FIRST_SHARE = 16  # visits of each pair of a new state
MAX_LOGGED_EPISODE = 100_000


class ExploringStarts(CountBasedExploration):
    """It follows the count-based plans while episodes are logged, and for ever if states cannot be restored."""

    max_expanded = variable(0)  # how many of the states, in the order of their discovery, get their fair share
    uses_starts = variable(0)
    is_restored = variable(0)  # whether this episode began in a chosen state

    # The pair that episodes start from, until it has `goal` visits.
    start_state = variable(NONE, position="state")
    start_pair = variable(NONE, position="pair")
    goal = variable(0)

    quota = per("pair", int)
    quota_state = variable(0, count_of="state")
    quota_pair = variable(0, count_of="pair")

    # A pass goes through the found states from `pass_start` on, and brings each pair up to `pass_share` visits.
    fair_share = per("state", int)  # that of the state's latest pass
    pass_share = variable(0)
    pass_start = variable(0, count_of="state")
    pass_position = variable(0, count_of="state")
    pass_action = variable(0, count_of="action")

    planned_choice = CountBasedExploration.choose
    plan_truncates = CountBasedExploration.should_truncate

    def begin_episode(self) -> int:
        self.uses_starts = self.max_expanded > 0 and not self.learner.is_logging() and self.dynamics.is_restorable()
        self.is_restored = self.uses_starts and self.run.steps % RESET_INTERVAL != 0 and self.has_start()
        if not self.is_restored:
            return self.dynamics.reset()
        self.dynamics.restore(self.start_state)
        return self.start_state

    def choose(self, state: int) -> int:
        return self.start_choice(state) if self.uses_starts else self.planned_choice(state)

    def start_choice(self, state: int) -> int:
        if self.is_restored:
            return self.start_pair
        self.discover_if_new(state, 0.0)
        return self.least_visited(state)

    def should_truncate(self, state: int) -> bool:
        return self.uses_starts != 0 or self.plan_truncates(state)

    def after_step(self, step: Step) -> None:
        self.note_arrival(step)
        if not self.uses_starts:
            self.update_plans(step)

    def has_start(self) -> bool:
        if self.start_pair != NONE and self.learner.visits[self.start_pair] < self.goal:
            return True
        return self.find_start()

    @out_of_line
    def find_start(self) -> bool:
        return self.find_unmet_quota() or self.find_least_visited()

    def take_if_short(self, state: int, pair: int, goal: int) -> bool:
        if self.learner.visits[pair] >= goal or not self.dynamics.can_restore(state):
            return False
        self.start_state = state
        self.start_pair = pair
        self.goal = goal
        return True

    def find_unmet_quota(self) -> bool:
        while self.quota_pair < len(self.quota):
            pair = self.quota_pair
            while self.rows.start(self.quota_state + 1) <= pair:
                self.quota_state += 1
            self.quota_pair += 1
            if self.quota[pair] and self.take_if_short(self.quota_state, pair, self.quota[pair]):
                return True
        return False

    def find_least_visited(self) -> bool:
        """A new state has the passes to itself until it has caught up with those before it."""
        while self.n_found and self.pass_share < UNLIMITED:
            if self.pass_position >= min(self.n_found, self.max_expanded):
                self.begin_pass()
            state = self.found[self.pass_position]
            if self.fair_share[state] == 0 and self.pass_share != FIRST_SHARE:
                self.pass_start = self.pass_position
                self.pass_share = FIRST_SHARE
            while self.pass_action < self.rows.size(state):
                self.pass_action += 1
                if self.take_if_short(state, self.rows.pair(state, self.pass_action - 1), self.pass_share):
                    return True
            self.fair_share[state] = self.pass_share
            self.pass_position += 1
            self.pass_action = 0
        self.pass_share = FIRST_SHARE  # no state can be restored yet
        return False

    def begin_pass(self) -> None:
        self.pass_share *= 2
        self.pass_start = min(self.pass_start, self.n_found - 1, self.max_expanded - 1)
        while self.pass_start > 0 and self.fair_share[self.found[self.pass_start - 1]] < self.pass_share:
            self.pass_start -= 1
        self.pass_position = self.pass_start
        self.pass_action = 0


class EvaluationExplorer(FixedPolicy, ExploringStarts):
    """For prediction. The fixed policy takes the optimistic plan's turns, and all of each episode that is logged."""

    may_explore = setting(int)

    def choose(self, state: int) -> int:
        if self.uses_starts:
            return self.start_choice(state)
        planned = self.planned_choice(state)
        return planned if self.is_exploring() else self.draw_behavior(state, self.run.acting_bits())

    def is_exploring(self) -> bool:
        return self.may_explore != 0 and self.active_plan == NOVELTY and not self.learner.is_logging()

    def should_truncate(self, state: int) -> bool:
        if not self.learner.is_logging():
            return self.uses_starts != 0 or self.plan_truncates(state)
        length = self.run.episode_length()  # a logged episode runs on, unless it is stuck
        is_stuck = self.absorbing[state] != 0 or length >= MAX_LOGGED_EPISODE
        return self.can_reset != 0 and length >= MIN_EPISODE and is_stuck


class LazyEvaluationExplorer(LazyFixedPolicy, EvaluationExplorer):
    take_listed_action = LazyFixedPolicy.row_changed
    update_plans_of_row = EvaluationExplorer.row_changed

    def row_changed(self, state: int) -> None:
        self.take_listed_action(state)
        self.update_plans_of_row(state)
