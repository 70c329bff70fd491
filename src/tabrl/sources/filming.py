"""An environment that keeps a picture of each state."""

from collections.abc import Callable
from typing import Any

import gymnasium


class Filmed(gymnasium.Wrapper[Any, Any, Any, Any]):
    """It keeps `developed(frame)`, from `start` on, since tabrl may try an environment before it plays."""

    def __init__(self, env: gymnasium.Env[Any, Any], developed: Callable[[Any], Any]) -> None:
        super().__init__(env)
        self.developed, self.rolling, self.frames = developed, False, list[Any]()

    def start(self) -> None:
        self.rolling = True

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self._filmed(self.env.reset(seed=seed, options=options))

    def step(self, action: Any) -> Any:
        return self._filmed(self.env.step(action))

    def _filmed(self, answer: Any) -> Any:
        if self.rolling:
            self.frames.append(self.developed(self.env.render()))
        return answer
