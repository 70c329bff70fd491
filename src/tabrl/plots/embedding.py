"""Pictures inside HTML, for reports and notebooks. Each is an image, so no text in it can become markup."""

from __future__ import annotations  # so that `inspect.signature` works without importing Matplotlib

import base64
import html
import io
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .canvas import LAYOUT, USUAL_SIZE
from .style import styled

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def detached_axes(size: tuple[float, float]) -> Axes:
    """In a figure that pyplot does not know of, and so never shows."""
    from matplotlib.figure import Figure

    return styled(Figure(figsize=size, layout=LAYOUT).subplots())


def embedded(description: str, draw: Callable[[Axes], Any], size: tuple[float, float] = USUAL_SIZE) -> str:
    """An `<img>` of what `draw` puts on new axes."""
    from matplotlib import rc_context

    ax: Any = detached_axes(size)
    picture = io.BytesIO()
    # The browser draws the text, with fonts for every script.
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw(ax)
        ax.figure.savefig(picture, format="svg")
    return image_tag(picture.getvalue(), "svg+xml", description)


def image_tag(content: bytes, kind: str, description: str) -> str:
    address = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img alt="{html.escape(description)}" style="max-width: 100%" src="{address}">\n'
