"""The one loop that joins a world to a learner, and the calls that Python makes into it."""

from typing import Any

from ..core.codes import NONE
from ..jit.parts import neighbour, working_copy, write_back
from .run import Run


class Loop(Run):
    step_budget: int
    episode_budget: int
    max_steps: int

    truncations: int
    truncated_steps: int
    longest: int
    largest_gain: float  # the most that a step paid without terminating
    largest_loss: float  # and the most that one cost
    largest_reward: float  # in size, of any step

    def measure(self, reward: float, next_state: int) -> None:
        """For a world whose rewards are not known beforehand."""
        self.largest_reward = max(self.largest_reward, abs(reward))
        if next_state != NONE:
            self.largest_gain, self.largest_loss = max(self.largest_gain, reward), max(self.largest_loss, -reward)

    def finished(self) -> bool:
        return self.steps >= self.step_budget or self.episodes >= self.episode_budget

    def cramped(self) -> bool:
        """Whether Python must make room before the next step."""
        return self.room() < 2 or self.journaled + 2 > len(self.journal)

    def advance(self, stop: int) -> None:
        """Take steps until `steps` reaches `stop`, or the run finishes, fails or needs room."""
        while self.steps < stop and not (self.finished() or self.cramped()):
            state = self.reset() if self.state == NONE else self.state
            if self.failed():
                return
            pause = min(stop, self.step_budget, self.steps + self.room(), self.began + self.max_steps)
            while True:
                pair = self.behave(state)
                reward, next_state = self.respond(pair)
                if self.failed():
                    self.state = state
                    return
                self.observe(state, pair, reward, next_state)
                state = next_state
                if state == NONE or self.steps >= pause:
                    break
            self.arrive(state, False)

    def arrive(self, state: int, truncated: bool) -> None:
        self.state = state
        if state == NONE or truncated or self.steps - self.began >= self.max_steps:
            self.end_episode()

    def end_episode(self) -> None:
        self.close()
        length = self.steps - self.began
        episode = self.journal[self.journaled]
        episode.total, episode.length = self.total, length
        self.longest = max(self.longest, length)
        if self.state != NONE:
            self.truncations += 1
            self.truncated_steps += length
        self.journaled, self.episodes = self.journaled + 1, self.episodes + 1
        self.state, self.began, self.total = NONE, self.steps, 0.0


def advance(runs: Any, n_runs: int, quota: int) -> int:
    """Take up to `quota` steps, finishing one run before the next. Gives the index of the last run touched.

    The runs share one journal and one array of notes, so this stops wherever notes must be swapped.
    """
    index = 0
    while True:
        stored = neighbour(runs, index)
        run = working_copy(stored)
        stop = run.steps + quota
        run.advance(stop)
        quota = stop - run.steps
        write_back(stored, run)
        index += 1
        if index == n_runs or not run.finished() or run.noted or neighbour(runs, index).noted:
            return index - 1
        neighbour(runs, index).journaled = run.journaled


def close(run: Any) -> None:
    """Make the updates that are pending in an episode that the budget cut short."""
    run.close()
