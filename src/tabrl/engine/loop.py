"""The one loop that joins a world to a learner, and the calls that Python makes into it."""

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
    pause = variable(0, cache=True)  # the step at which a limit may be reached
    fault = variable(0, cache=True)  # whether the world has failed

    truncations = variable(0, count_of="step")
    truncated_steps = variable(0, count_of="step")
    longest = variable(0, count_of="step")
    largest_gain = variable(0.0)  # the most that a step paid without terminating
    largest_loss = variable(0.0)  # and the most that one cost
    largest_reward = variable(0.0)  # in size, of any step

    def finished(self) -> bool:
        return self.steps >= self.step_budget or self.episodes >= self.episode_budget

    def needs_space(self) -> bool:
        """Whether Python must make room before the next step."""
        return self.credit.space() < 2 or self.logged + 2 > len(self.episode_log)

    def go_on(self, stop: int) -> bool:
        """Whether there is a step to take before `stop`. If so, it begins an episode where none is under way."""
        if self.steps >= stop or self.finished() or self.needs_space():
            return False
        state = self.world.reset() if self.state == NONE else self.state
        if self.world.failed():
            return False
        self.state = state
        self.pause = min(stop, self.step_budget, self.steps + self.credit.space(), self.began + self.world.time_limit())
        return True

    def step(self) -> bool:
        """Take one. Gives whether the next can follow without asking `go_on`."""
        pair = self.world.behave(self.state)
        reward, next_state = self.world.respond(pair)
        if self.world.failed():
            return False
        self.observe(self.state, pair, reward, next_state)
        self.state = next_state
        if rarely(next_state == NONE) or rarely(self.steps >= self.pause) or self.policy.gives_up(next_state):
            self.arrive(next_state, False)
            return False
        return True

    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        if self.world.unknown_rewards:
            self.largest_reward = max(self.largest_reward, abs(reward))
            if next_state != NONE:
                self.largest_gain, self.largest_loss = max(self.largest_gain, reward), max(self.largest_loss, -reward)
        self.target.observe(state, pair, reward, next_state)

    def arrive(self, state: int, truncated: bool) -> None:
        self.state = state
        over = state == NONE or truncated or self.steps - self.began >= self.world.time_limit()
        if over or self.policy.gives_up(state):
            self.end_episode()

    def end_episode(self) -> None:
        self.target.close()
        if self.credit.is_ordinary():
            self.log_episode()
        self.credit.begin_episode()
        self.state, self.began, self.total = NONE, self.steps, 0.0

    def cut_episode(self) -> None:
        """The current one, if there is one, where it stands."""
        if self.state != NONE and self.steps > self.began:
            self.end_episode()
        self.state = NONE

    def log_episode(self) -> None:
        length, episode = self.steps - self.began, self.episode_log[self.logged]
        episode.total, episode.length = self.total, length
        self.longest = max(self.longest, length)
        if self.state != NONE:
            self.truncations += 1
            self.truncated_steps += length
        self.logged, self.episodes = self.logged + 1, self.episodes + 1


def advance(runs: Loop, n_runs: int, quota: int) -> int:
    """Take up to `quota` steps, finishing one run before the next. Gives the index of the last run touched."""
    index = 0
    while True:
        run = working_copy(neighbour(runs, index))
        stop = run.steps + quota
        while run.go_on(stop):
            while run.step():
                pass
        quota = stop - run.steps
        if not _put_back(runs, index, n_runs, run):
            return index
        index += 1


def advance_two(runs: Loop, n_runs: int, other: int, end: int, quota: int) -> tuple[int, int]:
    """The same for two rows of runs, the second from `other` to `end`, which take turns step by step.

    A step waits on the one before it, and the processor fills those waits with the other run's work.
    """
    index = 0
    while True:
        first, second = working_copy(neighbour(runs, index)), working_copy(neighbour(runs, other))
        stop = first.steps + quota
        while first.go_on(stop) and second.go_on(UNLIMITED):
            while first.step() & second.step():
                pass
        quota = stop - first.steps
        first_moves, second_moves = _put_back(runs, index, n_runs, first), _put_back(runs, other, end, second)
        if not (first_moves or second_moves):
            return index, other
        index, other = index + first_moves, other + second_moves


@inlined
def _put_back(runs: Loop, index: int, end: int, run: Loop) -> bool:
    """Gives whether the next run can take over. They share an episode log and a buffer, which only Python can swap."""
    run.fault = run.world.failed()
    write_back(neighbour(runs, index), run)
    if index + 1 == end or not run.finished() or run.credit.buffered or neighbour(runs, index + 1).credit.buffered:
        return False
    neighbour(runs, index + 1).logged = run.logged
    return True


def close(run: Loop) -> None:
    """Make the updates that are pending in an episode that the budget cut short."""
    run.target.close()


def pay(run: Loop) -> None:
    """Bring the stored weights up to date, and make no update that is pending."""
    run.credit.pay()


def refresh(runs: Loop, n_runs: int, n_states: int) -> None:
    """Work out every cache from what a checkpoint holds."""
    for index in range(n_runs):
        run = neighbour(runs, index)
        run.credit.refresh()
        for state in range(n_states):
            if run.rows.size(state):
                run.values.refresh(state)
                run.policy.refresh(state)
