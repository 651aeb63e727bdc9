"""How the estimates of runs settle, against their paths or their time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, NullLocator

from clexplore.errors import InputError, UnknownNameError, UsageError, suggestion
from clexplore.notebook.plot.results import output_of
from clexplore.notebook.plot.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    RED,
    axes,
    labelled,
    literal,
)
from clexplore.simulate.convergence import Curve, curve
from clexplore.simulate.run import Run

_COLOURS = BLUE, ORANGE, GREEN, PINK, RED, GREY
_AXES = "paths", "seconds"


def convergence(
    run: Run | Sequence[Run] | Mapping[str, Run],
    name: str | None = None,
    ax: Axes | None = None,
    against: str = "paths",
) -> Axes:
    """Plot how an output's mean settles as paths are added, with two standard errors each way.

    Regressions are not fitted again for each point: they keep the coefficients of the whole run.

    Args:
        run: A run. To draw several together, give a list of runs or a dict from label to run.
        name: The output's name. By default it is the first output.
        ax: The Matplotlib axes to draw on. By default a new figure is made.
        against: The horizontal axis, "paths" or "seconds". For "seconds", each run's time, without
            its builds, is spread evenly over its paths.

    Returns:
        The axes.

    Example:
        >>> cx.plot.convergence([put.run(paths=4096), put.run(paths=4096, antithetic=True)])
    """
    runs = _labelled(run)
    if against not in _AXES:
        raise UnknownNameError(f"There is no axis {against!r}. {suggestion(against, _AXES)}")
    name, _ = output_of(runs[0][1], name)
    curves = [curve(each.inspection, output_of(each, name)[1]) for _, each in runs]
    ax, ends = axes(ax), list[float]()
    for number, ((_, each), found) in enumerate(zip(runs, curves, strict=True)):
        x = found.paths * (_seconds(each) / found.paths[-1] if against == "seconds" else 1)
        y, band = (np.where(np.isfinite(v), v, np.nan) for v in (found.mean, 2 * found.stderr))
        colour, ends = _COLOURS[number % len(_COLOURS)], [*ends, x[0], x[-1]]
        ax.fill_between(x, y - band, y + band, color=colour, alpha=0.25, linewidth=0)
        ax.plot(x, y, color=colour)
    ax.set_xlim(min(ends) / 1.2, max(ends) * 1.2)  # A curve may have no finite point.
    if runs[1:]:
        labels = [literal(label) for label, _ in runs]
        ax.legend(ax.lines[-len(runs) :], labels, frameon=False, loc="upper right")
    elif np.isfinite(mean := curves[0].mean[-1]):
        ax.axhline(mean, color=ORANGE, linewidth=1)
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter(
        EngFormatter("s") if against == "seconds" else EngFormatter(sep="")
    )
    ax.xaxis.set_minor_locator(NullLocator())
    caption = next(filter(None, map(_problem, curves)), "convergence, ± 2 standard errors")
    return labelled(ax, against, f"mean of {name}", caption)


def _labelled(given: Run | Sequence[Run] | Mapping[str, Run]) -> list[tuple[str, Run]]:
    listed = given if isinstance(given, list | tuple) else [given]
    runs: list[Any] = list(given.values() if isinstance(given, Mapping) else listed)
    if not runs:
        raise InputError("There is no run to draw.")
    if strangers := [each for each in runs if not isinstance(each, Run)]:
        raise UsageError(f"convergence draws runs, not a {type(strangers[0]).__name__}.")
    labels = list(map(str, given) if isinstance(given, Mapping) else map(_method, runs))
    if len(set(labels)) < len(labels):
        labels = [f"{number}: {label}" for number, label in enumerate(labels, 1)]
    return list(zip(labels, runs, strict=True))


def _method(run: Run) -> str:
    settings = run.inspection.settings
    return ", ".join([run.rng, *filter(settings.get, ["antithetic", "controls", "fits"])])


def _seconds(run: Run) -> float:
    """The host's time is left out where the run had to build, since it then traced too."""
    seconds = run.timings["seconds"]
    return float(seconds.drop(["build", "host"] if seconds["build"] else "build").sum())


def _problem(found: Curve) -> str | None:
    if found.first_broken:
        path, value = found.first_broken
        return f"no mean from path {path:,} on, which is {value}".replace("nan", "NaN")
    return None if np.isfinite(found.mean[-1]) else "the mean is not finite"
