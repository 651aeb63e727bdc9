"""Plots of a run's outputs and values."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from clexplore.errors import UnknownNameError, suggestion
from clexplore.notebook.plot.style import BLUE, ORANGE, axes, labelled
from clexplore.simulate.run import Run

_MOST_POINTS = 400
_BINS = 50


def output_of(run: Run, name: str | None) -> tuple[str, int]:
    """An output's name and its row of the summary. By default it is the first."""
    outputs = run.inspection.outputs
    name = next(iter(outputs)) if name is None else name
    if name not in outputs:
        raise UnknownNameError(f"There is no output {name!r}. {suggestion(name, outputs)}")
    return name, list(outputs).index(name)


def draw_histogram(ax: Axes, values: NDArray[np.float64], label: str, caption: str) -> Axes:
    finite = values[np.isfinite(values)]
    if len(finite):
        low, high = finite.min(), finite.max()
        margin = 0 if high - low > 1e-12 * abs(high) else max(abs(high), 1) / 100
        edges = np.linspace(low - margin, high + margin, _BINS + 1)
        if 0 < high - low < 1e9 and (finite == np.floor(finite)).all():
            width = np.ceil((high - low + 1) / _BINS)  # Each bin holds equally many whole numbers.
            edges = np.arange(low - 0.5, high + width, width)
        counts, edges = np.histogram(finite, edges)
        ax.stairs(100 * counts / len(values), edges, fill=True, color=BLUE, alpha=0.8)
        ax.axvline(finite.mean(), color=ORANGE, label="mean")
        ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 0.96))
    if len(finite) < len(values):
        caption += f", {len(values) - len(finite):,} not finite"
    return labelled(ax, label, "share of paths (%)", caption)


def distribution(run: Run, name: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot a histogram of an output, on a sample of the paths.

    Args:
        run: A run of a model.
        name: The output's name. By default it is the first output.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
        >>> cx.plot.distribution(run, "price")
    """
    name, _ = output_of(run, name)
    values = run.inspection.sampled(run.inspection.outputs[name])
    return draw_histogram(axes(ax), values, name, run.inspection.sample.caption)


def histogram(run: Run, value_id: int, ax: Axes | None = None, round: int = 0) -> Axes:
    """Plot a histogram of any value that the model computes, on a sample of the paths.

    Args:
        run: A run of a model.
        value_id: The value's id, from the index of `run.ssa`.
        ax: The Matplotlib axes to draw on. By default a new figure is made.
        round: Which round to show, counted from 0, for a value inside a loop that is traced once,
            such as one over `cx.range`.

    Returns:
        The axes.

    Example:
        >>> cx.plot.histogram(run, run.ssa.index[-1])
    """
    values = run.inspection.sampled(value_id, round)
    label = run.inspection.names.get(value_id, f"value %{value_id}")
    return draw_histogram(axes(ax), values, label, run.inspection.sample.caption)


def profile(run: Run, name: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot an output that is a list, such as an exposure profile, as a curve.

    The curve is each item's mean. One band spans two standard errors each way, and another holds
    the middle 90% of a sample of the paths.

    Args:
        run: A run of a model that returns a list.
        name: The output's name. By default it is the first output that is a list.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
        >>> cx.plot.profile(swap_cva.run(), "epe")
    """
    names = run.inspection.list_names
    name = names[0] if name is None and names else name
    if name not in names:
        raise UnknownNameError(f"There is no list output {name!r}. {suggestion(name, names)}")
    ax, summary = axes(ax), run.summary
    rows = summary[summary.index.str.startswith(f"{name}[")]
    step, items = -(-len(rows) // _MOST_POINTS), run.inspection.list_items(name)
    values = run.inspection.sample.values(items[::step])
    x, mean, band = np.arange(0, len(rows), step), rows["mean"][::step], 2 * rows["stderr"][::step]
    with np.errstate(all="ignore"):
        low, high = np.quantile(values, [0.05, 0.95], axis=1)
    ax.fill_between(x, low, high, color=BLUE, alpha=0.18, linewidth=0, label="5% to 95% of paths")
    ax.fill_between(x, mean - band, mean + band, color=BLUE, alpha=0.5, linewidth=0)
    ax.plot(
        x, mean, color=BLUE, marker="." if len(x) < 60 else "", label="mean ± 2 standard errors"
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return labelled(ax, "position in the list", name, f"one item in {step}" * (step > 1))
