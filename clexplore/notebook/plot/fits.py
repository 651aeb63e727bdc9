"""Plots of a run's regressions."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from clexplore.notebook.plot.style import BLUE, GREEN, GREY, ORANGE, RED, axes, labelled, literal
from clexplore.regression.review import binned
from clexplore.regression.solver import Floats
from clexplore.simulate.run import Run

_MOST_POINTS = 1500


def _points(ax: Axes, x: Floats, y: Floats, colour: str, label: str | None, step: int) -> None:
    # One picture of all the points is far smaller than a shape for each.
    size = 2.5 if len(x) > 200 else 8
    ax.plot(
        x[::step],
        y[::step],
        "o",
        color=colour,
        label=label,
        markersize=size,
        markeredgewidth=0,
        alpha=0.5,
        rasterized=True,
    )


def _binned_means(ax: Axes, x: Floats, y: Floats) -> None:
    bins = binned(x, y)
    ax.vlines(
        bins.x, bins.mean - 2 * bins.stderr, bins.mean + 2 * bins.stderr, color=ORANGE, zorder=4
    )
    ax.plot(bins.x, bins.mean, "o", color=ORANGE, markersize=4, label="binned means", zorder=4)


def fit(
    run: Run,
    regression: int | str = 0,
    axis: int | str | None = None,
    overlay: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a regression's points, their binned means and its fit, on a sample of the paths.

    Args:
        run: A run of a model that has regressions.
        regression: A row number of `run.regressions`, or a regression's name.
        axis: What goes on the horizontal axis: a regressor's position or name, or "fitted" for the
            fitted value. The default is the only regressor, or "fitted" if there are several.
        overlay: The id of a value in `run.ssa` to draw over the fit. A payoff, for example, crosses
            the fit at the exercise boundary.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
        >>> cx.plot.fit(put.run(), regression=10)
    """
    review = run.inspection.review(regression, overlay)
    (x, name), y, kept, ax = review.axis(axis), review.regressand, review.kept, axes(ax)
    step = -(-len(x) // _MOST_POINTS)
    if not kept.all():
        _points(ax, x[~kept], y[~kept], GREY, "dropped", step)
    _points(ax, x[kept], y[kept], BLUE, "kept", step)
    _binned_means(ax, x[kept], y[kept])
    if name == "fitted" or len(review.regressors) == 1:
        _curve(ax, x[kept], review.fitted[kept], RED, "fit")
    else:
        bins = binned(x[kept], review.fitted[kept])
        ax.plot(bins.x, bins.mean, color=RED, label="fit, binned", zorder=3)
    if overlay is not None and review.overlay is not None and len(review.overlay) == len(x):
        label = run.inspection.names.get(overlay, f"%{overlay}")
        _overlay(ax, x[kept], review.overlay[kept], label)
    ax.legend(frameon=False, loc="upper right" if _falls(x, y) else "upper left", markerscale=1.5)
    title = f"{review.name}, on {run.inspection.sample.caption}"
    return labelled(ax, name, review.regressand_name, title)


def _falls(x: Floats, y: Floats) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.nansum((x - x.mean()) * (y - y.mean())) < 0)


def _curve(ax: Axes, x: Floats, y: Floats, colour: str, label: str) -> None:
    order = np.argsort(x)
    ax.plot(x[order], y[order], color=colour, label=literal(label), zorder=3)


def _overlay(ax: Axes, x: Floats, y: Floats, label: str) -> None:
    """A curve if the value is a function of the axis, and points if it is not."""
    with np.errstate(all="ignore"):
        smooth = len(x) > 1 and np.abs(np.diff(y[np.argsort(x)])).sum() <= 4 * np.ptp(y)
    if smooth:
        _curve(ax, x, y, GREEN, label)
    else:
        _points(ax, x, y, GREEN, label, -(-len(x) // _MOST_POINTS) or 1)


def residuals(
    run: Run, regression: int | str = 0, axis: int | str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot a regression's residuals, on those paths of a sample that its `where` kept.

    Binned means that lie away from 0 show that the basis fits poorly.

    Args:
        run: A run of a model that has regressions.
        regression: A row number of `run.regressions`, or a regression's name.
        axis: What goes on the horizontal axis, as for `cx.plot.fit`.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
        >>> cx.plot.residuals(put.run(), regression=10)
    """
    review = run.inspection.review(regression)
    (x, name), kept, ax = review.axis(axis), review.kept, axes(ax)
    left = review.residuals
    _points(ax, x[kept], left, BLUE, None, -(-len(x) // _MOST_POINTS))
    _binned_means(ax, x[kept], left)
    ax.axhline(0, color=RED, linewidth=1)
    return labelled(ax, name, "residual", "residuals of the kept paths")


def regressions(run: Run, ax: Axes | None = None) -> Axes:
    """Plot the R² of every regression in a run, and the share of paths that it kept.

    A cross marks a regression that dropped terms, at the share of its terms that it used.

    Args:
        run: A run of a model that has regressions.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
        >>> cx.plot.regressions(put.run())
    """
    ax, frame = axes(ax), run.regressions
    marker = "." if len(frame) < 100 else ""
    ax.plot(frame["r2"], color=RED, marker=marker, label="R²")
    ax.plot(
        frame["kept"] / run.inspection.held_fits.paths,
        color=BLUE,
        marker=marker,
        label="share of paths kept",
    )
    if len(short := frame[frame["rank"] < frame["terms"]]):
        ax.plot(short["rank"] / short["terms"], "x", color=ORANGE, label="share of terms used")
    ax.set_ylim(-0.05, 1.05)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False, ncols=3, loc="lower right", bbox_to_anchor=(1, 0.96))
    return labelled(ax, "regression", "share", "all regressions")
