"""A wrapper that keeps a picture of each state."""

from collections.abc import Callable
from typing import Any

import gymnasium


class RecordFrames(gymnasium.Wrapper[Any, Any, Any, Any]):
    """It keeps `transform(frame)` once it is enabled, since tabrl may try an environment before it plays."""

    def __init__(self, env: gymnasium.Env[Any, Any], transform: Callable[[Any], Any]) -> None:
        super().__init__(env)
        self.transform = transform
        self.enabled = False
        self.frames: list[Any] = []

    def enable(self) -> None:
        self.enabled = True

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self._record(self.env.reset(seed=seed, options=options))

    def step(self, action: object) -> Any:
        return self._record(self.env.step(action))

    def _record(self, answer: object) -> Any:
        if self.enabled:
            self.frames.append(self.transform(self.env.render()))
        return answer
