"""The one loop that joins a task's dynamics to a learner, and the calls that Python makes into it."""

from ..core.codes import EPISODE, NONE
from ..jit.branches import rarely
from ..jit.compiling import inlined
from ..jit.entry import neighbour, working_copy, write_back
from ..jit.parts import growing, variable
from ..rules.interfaces import UNLIMITED, Run


class Loop(Run):
    step_budget = variable(UNLIMITED)
    episode_budget = variable(UNLIMITED)
    episode_log = growing(EPISODE, cache=True)
    logged = variable(0, cache=True)
    next_check = variable(0, cache=True)  # the step at which a limit may be reached
    needs_python = variable(0, cache=True)  # whether the dynamics stopped the run

    truncations = variable(0, count_of="step")
    truncated_steps = variable(0, count_of="step")
    longest = variable(0, count_of="step")
    max_reward = variable(0.0)  # the most that a step paid without terminating
    max_cost = variable(0.0)  # and the most that one cost
    max_abs_reward = variable(0.0)  # in size, of any step

    def finished(self) -> bool:
        return self.steps >= self.step_budget or self.episodes >= self.episode_budget

    def needs_space(self) -> bool:
        """Whether Python must enlarge a buffer before the next step."""
        return self.learner.steps_until_full() < 2 or self.logged + 2 > len(self.episode_log)

    def prepare_step(self, stop: int) -> bool:
        """Whether there is a step to take before `stop`. If so, it begins an episode where none is under way."""
        if self.steps >= stop or self.finished() or self.needs_space():
            return False
        state = self.learner.begin_episode() if self.state == NONE else self.state
        if self.dynamics.needs_python():
            return False
        self.state = state
        buffer_full = self.steps + self.learner.steps_until_full()
        self.next_check = min(stop, self.step_budget, buffer_full, self.episode_start + self.dynamics.time_limit())
        return True

    def step(self) -> bool:
        """Take one. Gives whether the next can follow without `prepare_step`."""
        pair = self.dynamics.select_action(self.state)
        reward, next_state = self.dynamics.step(pair)
        if self.dynamics.needs_python():
            return False
        self.observe(self.state, pair, reward, next_state)
        self.state = next_state
        if (
            rarely(next_state == NONE)
            or rarely(self.steps >= self.next_check)
            or self.learner.should_truncate(next_state)
        ):
            self.arrive(next_state, False)
            return False
        return True

    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        if self.dynamics.unknown_rewards:
            self.max_abs_reward = max(self.max_abs_reward, abs(reward))
            if next_state != NONE:
                self.max_reward = max(self.max_reward, reward)
                self.max_cost = max(self.max_cost, -reward)
        self.learner.on_step(state, pair, reward, next_state)

    def widen_reward_range(self, reward: float) -> None:
        self.max_abs_reward = max(self.max_abs_reward, abs(reward))
        self.max_reward = max(self.max_reward, abs(reward))
        self.max_cost = max(self.max_cost, abs(reward))

    def arrive(self, state: int, truncated: bool) -> None:
        self.state = state
        is_over = state == NONE or truncated or self.episode_length() >= self.dynamics.time_limit()
        if is_over or self.learner.should_truncate(state):
            self.end_episode()

    def end_episode(self) -> None:
        self.learner.on_episode_end()
        if self.learner.is_logging():
            self.log_episode()
        self.learner.between_episodes()
        self.state = NONE
        self.episode_start = self.steps
        self.episode_return = 0.0

    def truncate_episode(self) -> None:
        """End the current one, if there is one, where it stands."""
        if self.state != NONE and self.episode_length() > 0:
            self.end_episode()
        self.state = NONE

    def log_episode(self) -> None:
        length = self.episode_length()
        episode = self.episode_log[self.logged]
        episode.total = self.episode_return
        episode.length = length
        self.longest = max(self.longest, length)
        if self.state != NONE:
            self.truncations += 1
            self.truncated_steps += length
        self.logged += 1
        self.episodes += 1


def advance(runs: Loop, n_runs: int, quota: int) -> int:
    """Take up to `quota` steps, finishing one run before the next. Gives the index of the last run touched."""
    index = 0
    while True:
        run = working_copy(neighbour(runs, index))
        stop = run.steps + quota
        while run.prepare_step(stop):
            while run.step():
                pass
        quota = stop - run.steps
        if not _put_back(runs, index, n_runs, run):
            return index
        index += 1


def advance_interleaved(runs: Loop, n_runs: int, other: int, end: int, quota: int) -> tuple[int, int]:
    """The same for two ranges of runs, the second from `other` to `end`, which take turns step by step.

    A step waits on the one before it, and the processor fills those waits with the other run's work.
    """
    index = 0
    while True:
        first = working_copy(neighbour(runs, index))
        second = working_copy(neighbour(runs, other))
        stop = first.steps + quota
        while first.prepare_step(stop) and second.prepare_step(UNLIMITED):
            while first.step() & second.step():
                pass
        quota = stop - first.steps
        first_moves = _put_back(runs, index, n_runs, first)
        second_moves = _put_back(runs, other, end, second)
        if not (first_moves or second_moves):
            return index, other
        index += first_moves
        other += second_moves


@inlined
def _put_back(runs: Loop, index: int, end: int, run: Loop) -> bool:
    """Gives whether the next run can take over. They share an episode log and a buffer, which only Python can swap."""
    run.needs_python = run.dynamics.needs_python()
    write_back(neighbour(runs, index), run)
    if index + 1 == end or not run.finished() or run.learner.buffered or neighbour(runs, index + 1).learner.buffered:
        return False
    neighbour(runs, index + 1).logged = run.logged
    return True


def flush_episode(run: Loop) -> None:
    """Make the updates that are pending in an episode that the budget cut short."""
    run.learner.on_episode_end()


def store_pending_updates(run: Loop) -> None:
    """Bring the stored weights up to date with lazy traces, and make no update that waits for later steps."""
    run.learner.store_pending_updates()


def refresh(runs: Loop, n_runs: int, n_states: int) -> None:
    """Work out every cache from what a checkpoint holds."""
    for index in range(n_runs):
        run = neighbour(runs, index)
        run.learner.refresh()
        for state in range(n_states):
            if run.rows.size(state):
                run.learner.refresh_row(state)
