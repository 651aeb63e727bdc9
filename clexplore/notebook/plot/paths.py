"""The plot of one path among the others."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from clexplore.muting import muted
from clexplore.notebook.plot.results import draw_histogram
from clexplore.notebook.plot.style import BLUE, GREY, RED, labelled


def among_others(
    x: Sequence[int],
    mine: Sequence[float],
    others: NDArray[np.float64],
    labels: tuple[str, str, str],
    now: int | None,
    ax: Axes,
) -> Axes:
    """A curve over a band, or one value in a histogram. `labels` are of x, y and the path."""
    (axis, name, path), sample = labels, f"{others.shape[1]:,} paths"
    if len(x) == 1:
        draw_histogram(ax, others[0], name, sample).axvline(mine[0], color=RED, label=path)
    else:
        with muted():  # No other path may have got to a round.
            low, lower, upper, high = np.nanquantile(others, [0.05, 0.25, 0.75, 0.95], axis=1)
        ax.fill_between(x, low, high, color=BLUE, alpha=0.18, linewidth=0, label="5% to 95%")
        ax.fill_between(x, lower, upper, color=BLUE, alpha=0.35, linewidth=0, label="25% to 75%")
        ax.plot(x, mine, color=RED, marker="." if len(x) < 60 else "", label=path)
        if now is not None:
            ax.axvline(now, color=GREY, linewidth=1)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        labelled(ax, axis, name, f"among those of {sample} that get there")
    ax.legend(frameon=False, ncols=3, loc="lower right", bbox_to_anchor=(1, 0.96))
    return ax
