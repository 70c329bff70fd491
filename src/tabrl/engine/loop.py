"""The one loop that joins a world to a learner, and the calls that Python makes into it."""

from ..core.codes import EPISODE, NONE
from ..jit.inlining import neighbour, working_copy, write_back
from ..jit.parts import growing, variable
from ..rules.interfaces import UNLIMITED, Run


class Loop(Run):
    step_budget = variable(UNLIMITED)
    episode_budget = variable(UNLIMITED)
    episode_log = growing(EPISODE, cache=True)
    logged = variable(0, cache=True)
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

    def advance(self, stop: int) -> None:
        """Take steps until `steps` reaches `stop`, or the run finishes, fails or needs room."""
        while self.steps < stop and not (self.finished() or self.needs_space()):
            state = self.world.reset() if self.state == NONE else self.state
            if self.world.failed():
                return
            pause = min(stop, self.step_budget, self.steps + self.credit.space(), self.began + self.world.time_limit())
            while True:
                pair = self.world.behave(state)
                reward, next_state = self.world.respond(pair)
                if self.world.failed():
                    self.state = state
                    return
                self.observe(state, pair, reward, next_state)
                state = next_state
                if state == NONE or self.steps >= pause or self.policy.gives_up(state):
                    break
            self.arrive(state, False)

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
    """Take up to `quota` steps, finishing one run before the next. Gives the index of the last run touched.

    The runs share one episode log and one buffer, so this stops wherever the buffer must be swapped.
    """
    index = 0
    while True:
        stored = neighbour(runs, index)
        run = working_copy(stored)
        stop = run.steps + quota
        run.advance(stop)
        quota, run.fault = stop - run.steps, run.world.failed()
        write_back(stored, run)
        index += 1
        if index == n_runs or not run.finished() or run.credit.buffered or neighbour(runs, index).credit.buffered:
            return index - 1
        neighbour(runs, index).logged = run.logged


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
