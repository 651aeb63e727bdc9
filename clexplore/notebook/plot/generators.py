"""Plots of a generator's next numbers."""

import numpy as np
from matplotlib.axes import Axes

from clexplore.notebook.plot.style import BLUE, RED, axes, labelled
from clexplore.random.generator import Generator
from clexplore.tracing.language import normal_ppf


def pairs(generator: Generator, n: int = 5000, ax: Axes | None = None) -> Axes:
    """Plot pairs of successive uniforms as points. A poor generator shows lines or holes.

    Args:
        generator: One of `cx.random`'s generators. The plot uses up its next numbers.
        n: The number of pairs.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
        >>> cx.plot.pairs(cx.random.Threefry(1, rounds=3))
    """
    ax, uniforms = axes(ax), generator.uniform(2 * n)
    ax.plot(uniforms[::2], uniforms[1::2], ".", color=BLUE, markersize=2, rasterized=True)
    return labelled(ax, "a uniform", "the next", type(generator).__name__)


def quantiles(generator: Generator, n: int = 1_000_000, ax: Axes | None = None) -> Axes:
    """Plot the quantiles of a generator's normals against the true ones, out to the tails.

    Args:
        generator: One of `cx.random`'s generators. The plot uses up its next numbers.
        n: The number of normals to draw.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
        >>> cx.plot.quantiles(cx.random.MT19937(1))
    """
    ax, normals = axes(ax), np.sort(generator.normal(n))
    lower = np.unique(np.geomspace(1, len(normals) // 2, 150).astype(int)) - 1
    ranks = np.concatenate([lower, len(normals) - 1 - lower[::-1]])
    ax.axline((0, 0), slope=1, color=RED, linewidth=1)
    ax.plot(normal_ppf((ranks + 0.5) / len(normals)), normals[ranks], ".", color=BLUE)
    return labelled(ax, "true quantile", "drawn quantile", type(generator).__name__)
