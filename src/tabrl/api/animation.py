"""`animate`: an animation of a policy at work."""

from typing import Any

import numpy as np

from ..core import checks, files
from ..core.errors import TabrlError
from ..engine.resolve import open_task
from ..evaluation.rollouts import play_episodes
from ..results.horizons import horizon_of

MOST_FRAMES = 5000


def animate(
    env: Any, policy: Any, path: files.PathLike, *, episodes: int = 1, max_steps: int = 500, seed: int | None = None
) -> None:
    """Save a GIF of `policy` acting in a Gymnasium environment that renders.

    Args:
        env: a Gymnasium id, or an environment made with `render_mode="rgb_array"`. Gymnasium's own need pygame.
        policy: "uniform", an array, a dict, a function, a result or a solution.
        path: a name that ends in ".gif".
        episodes: how many to play, one after another.
        max_steps: cuts each after this many steps. There may be 5,000 frames in all.
        seed: a whole number. By default a fresh one.

    Raises:
        TabrlError: if the environment cannot render, or the file cannot be written.

    Example:
        tabrl.animate("Taxi-v4", tabrl.train("Taxi-v4"), "taxi.gif")
    """
    import gymnasium
    from PIL import Image

    from ..sources.gym.frames import RecordFrames
    from ..sources.registry import make

    files.check_outputs((path, files.ANIMATION))
    n_frames = checks.count("episodes", episodes) * checks.count("max_steps", max_steps)
    checks.count("episodes × max_steps", n_frames, 1, MOST_FRAMES)
    made = make(env, render_mode="rgb_array") if isinstance(env, str) else env
    if not isinstance(made, gymnasium.Env) or made.render_mode != "rgb_array":
        raise TabrlError('animate needs a Gymnasium id, or an environment made with render_mode="rgb_array".')
    recorded = RecordFrames(
        made, lambda frame: Image.fromarray(np.asarray(frame, np.uint8)).quantize(dither=Image.Dither.NONE)
    )
    try:
        task = open_task(recorded, horizon_of(policy))
        play_episodes(task, policy, episodes, max_steps, checks.seed(seed), before=recorded.enable)
    except gymnasium.error.DependencyNotInstalled as error:
        raise TabrlError(f"This environment cannot render: {error}") from None
    finally:
        if made is not env:
            made.close()
    first, *rest = recorded.frames
    duration = max(20, 1000 // (made.metadata.get("render_fps") or 10))
    with files.replacing(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0, comment="Drawn by tabrl")
