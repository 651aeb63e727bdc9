"""Plots as SVG for a widget, in the colour of the page's text."""

import io
import re
import threading
from collections.abc import Callable
from typing import Any

_INK = "#010203"
"""Stands for the page's text colour, so that one picture suits the light and the dark theme."""
_STYLE: Any = {
    **dict.fromkeys(
        ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), _INK
    ),
    "svg.fonttype": "none",
    "font.size": 9,
    "font.family": "sans-serif",
    "axes.linewidth": 0.5,
    "axes.formatter.limits": (-4, 6),
    "savefig.transparent": True,
}
_WIDTH = 8.2
_drawing = threading.Lock()


def _margins(height: float, left: float) -> dict[str, float]:
    return {
        "left": left / _WIDTH,
        "right": 0.985,
        "bottom": 0.48 / height,
        "top": 1 - 0.3 / height,
        "wspace": 0.22,
    }


def picture(*plots: Callable[..., object], height: float = 2.7, left: float | None = 0.7) -> str:
    """Plots side by side, each a function of `ax`. Fixed margins halve the time of a drawing.

    With no `left` margin, all of them are fitted to the labels.
    """
    import matplotlib
    from matplotlib.figure import Figure

    text = io.StringIO()
    with _drawing, matplotlib.rc_context(_STYLE):
        figure = Figure((_WIDTH, height), layout="constrained" if left is None else None)
        margins = {} if left is None else _margins(height, left)
        grid = figure.subplots(1, len(plots), squeeze=False, gridspec_kw=margins)
        for plot, ax in zip(plots, grid[0], strict=True):
            ax.locator_params(nbins=5)
            plot(ax=ax)
        figure.savefig(
            text,
            format="svg",
            dpi=130,
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
        )
    svg = "<svg" + text.getvalue().partition("<svg")[2].replace(_INK, "currentColor")
    # The picture's own style rule would apply to the whole page.
    return (
        f'<div class="cx-plot">{re.sub(r"<style.*?</style>", "", svg, count=1, flags=re.S)}</div>'
    )
