"""An animation as a GIF, and the frames of episodes on a map."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..core import files
from .board import draw_board, figure_size
from .canvas import set_title
from .cells import Cells
from .embedding import detached_axes, image_tag
from .episodes import Episode, mark_start
from .style import COLOURS

DOTS_PER_INCH = 80
LAST_FRAME = 1000  # milliseconds: a pause, before the animation starts again


class Animation:
    """What `animate` gives back. A notebook plays it.

    Attributes:
        gif: the bytes of a GIF file.
        n_frames: one for each state, from the first of each episode to its last.
    """

    def __init__(self, frames: Sequence[Any], frames_per_second: float) -> None:
        first, *rest = frames
        durations = [max(20, round(1000 / frames_per_second))] * len(rest) + [LAST_FRAME]
        file = io.BytesIO()
        first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, comment=files.DRAWN)
        self.gif = file.getvalue()
        self.n_frames = len(frames)

    def save(self, path: files.PathLike) -> None:
        """Write a ".gif" file. It replaces only an animation that tabrl saved."""
        files.check_outputs((path, files.ANIMATION))
        with files.replacing(path) as file:
            file.write(self.gif)

    def __repr__(self) -> str:
        return f"<Animation of {self.n_frames:,} frames>"

    def _repr_html_(self) -> str:
        return image_tag(self.gif, "gif", "An animation of the policy")


def as_frame(pixels: Any) -> Any:
    """An RGB array as an image with a palette, which takes a third of the memory."""
    from PIL import Image

    image = Image.fromarray(np.asarray(pixels, np.uint8)).convert("RGB")
    return image.quantize(method=Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)


def frames_on_map(cells: Cells, episodes: Sequence[Episode]) -> Iterator[Any]:
    """The board is drawn once. Each frame adds the agent, its path so far and a caption."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    ax = draw_board(cells, detached_axes(figure_size(cells)))
    figure: Any = ax.figure
    figure.set_dpi(DOTS_PER_INCH)
    canvas = FigureCanvasAgg(figure)
    for place in np.unique([episode.places[0] for episode in episodes], axis=0):
        mark_start(ax, place)
    set_title(ax, "episode")  # so that the layout leaves room for the caption
    canvas.draw()
    figure.set_layout_engine("none")
    ax.title.set_text("")
    canvas.draw()
    board = canvas.copy_from_bbox(figure.bbox)
    diameter = 0.55 * np.abs(np.diff(ax.transData.transform([(0, 0), (1, 1)]), axis=0)).min() * 72 / DOTS_PER_INCH
    (path,) = ax.plot([], [], color=COLOURS[0], alpha=0.4, linewidth=diameter / 6)
    (agent,) = ax.plot([], [], "o", color=COLOURS[0], markersize=max(4, diameter))
    for number, episode in enumerate(episodes, 1):
        for t, earned in enumerate(np.append(0, np.cumsum(episode.rewards))):
            path.set_data(episode.places[: t + 1].T)
            agent.set_data(episode.places[t : t + 1].T)
            ax.title.set_text(f"episode {number}, step {t}, return {earned:.4g}")
            canvas.restore_region(board)
            for artist in (path, agent, ax.title):
                ax.draw_artist(artist)
            yield as_frame(canvas.buffer_rgba())
