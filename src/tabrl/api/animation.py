"""`animate`: an animation of a policy at work."""

from typing import Any

from ..core import checks, files
from ..core.errors import TabrlError
from ..engine.resolve import open_source, open_task
from ..evaluation.rollouts import play_episodes
from ..plots.animation import Animation, as_frame, frames_on_map
from ..results.horizons import horizon_of
from ..sources.task import Source
from .playback import play_on_map

MOST_FRAMES = 5000
STEPS_A_SECOND = 4  # on a map


def animate(
    env: Any,
    policy: Any,
    path: files.PathLike | None = None,
    *,
    episodes: int = 1,
    max_steps: int = 500,
    seed: int | None = None,
) -> Animation:
    """An animation of `policy` acting. A notebook plays it, and `path` saves it as a GIF.

    Args:
        env: a task of tabrl's whose states `plots.value_map` can draw, such as "windy_gridworld". Or a Gymnasium id,
            or an environment made with `render_mode="rgb_array"`. Gymnasium's own need pygame.
        policy: "uniform", an array, a dict, a function, a result or a solution.
        path: a name that ends in ".gif". By default nothing is saved.
        episodes: how many to play, one after another.
        max_steps: cuts each after this many steps. There may be 5,000 frames in all.
        seed: a whole number. By default a fresh one.

    Returns:
        An `Animation`, which has `.save(path)` and the file's bytes in `.gif`.

    Raises:
        TabrlError: if the task cannot be drawn, or the file cannot be written.

    Example:
        tabrl.animate("windy_gridworld", tabrl.solve("windy_gridworld", gamma=1), "windy.gif")
    """
    files.check_outputs((path, files.ANIMATION))
    n_frames = checks.count("episodes", episodes) * checks.count("max_steps", max_steps)
    checks.count("episodes × max_steps", n_frames, 1, MOST_FRAMES)
    source = open_source(env)
    if isinstance(source, Source):
        cells, played = play_on_map(source, policy, episodes, max_steps, seed)
        animation = Animation(list(frames_on_map(cells, played)), STEPS_A_SECOND)
    else:
        animation = _rendered(source, policy, episodes, max_steps, checks.seed(seed))
    if path is not None:
        animation.save(path)
    return animation


def _rendered(env: Any, policy: Any, episodes: int, max_steps: int, seed: int) -> Animation:
    """As a Gymnasium environment draws itself."""
    import gymnasium

    from ..sources.gym.frames import RecordFrames
    from ..sources.registry import make

    made = make(env, render_mode="rgb_array") if isinstance(env, str) else env
    if not isinstance(made, gymnasium.Env) or made.render_mode != "rgb_array":
        raise TabrlError(
            'animate needs a task of tabrl\'s, a Gymnasium id, or an environment made with render_mode="rgb_array".'
        )
    recorded = RecordFrames(made, as_frame)
    try:
        task = open_task(recorded, horizon_of(policy))
        play_episodes(task, policy, episodes, max_steps, seed, before=recorded.enable)
    except gymnasium.error.DependencyNotInstalled as error:
        raise TabrlError(f"This environment cannot render: {error}") from None
    finally:
        if made is not env:
            made.close()
    return Animation(recorded.frames, made.metadata.get("render_fps") or 10)
