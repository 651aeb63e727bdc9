"""Plots of a run's outputs and values."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator
from numpy.typing import NDArray

from clexplore.errors import UnknownNameError, suggestion
from clexplore.notebook.plot.style import BLUE, ORANGE, axes, labelled
from clexplore.simulate.run import Run

_MOST_PATHS = 1 << 20
_MOST_POINTS = 400
_BINS = 50


def _output(run: Run, name: str | None) -> tuple[str, int]:
    outputs = run.inspection.outputs
    name = next(iter(outputs)) if name is None else name
    if name not in outputs:
        raise UnknownNameError(f"There is no output {name!r}. {suggestion(name, outputs)}")
    return name, outputs[name]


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
    """A histogram of an output, by default the first, on a sample of the paths.

    >>> cx.plot.distribution(run, "price")
    """
    name, value = _output(run, name)
    return draw_histogram(
        axes(ax), run.inspection.sampled(value), name, run.inspection.sample.caption
    )


def histogram(run: Run, value_id: int, ax: Axes | None = None, round: int = 0) -> Axes:
    """A histogram of any value of `run.ssa`, on a sample of the paths.

    `round` is for a value in a loop that is traced once.

    >>> cx.plot.histogram(run, run.ssa.index[-1])
    """
    values = run.inspection.sampled(value_id, round)
    label = run.inspection.names.get(value_id, f"value %{value_id}")
    return draw_histogram(axes(ax), values, label, run.inspection.sample.caption)


def convergence(run: Run, name: str | None = None, ax: Axes | None = None) -> Axes:
    """An output's mean over the first so many paths, with two standard errors each way.

    Regressions keep the coefficients of the whole run.

    >>> cx.plot.convergence(run)
    """
    ax, (name, value) = axes(ax), _output(run, name)
    mean, error = (float(run.summary[column][name]) for column in ("mean", "stderr"))
    count = min(run.paths, _MOST_PATHS)
    counts = np.unique(np.geomspace(min(100, max(count // 10, 1)), count, 80).round().astype(int))
    with np.errstate(all="ignore"):
        values = run.inspection.on_first_paths(value, count)
        centre = mean if np.isfinite(mean) else values[0]
        deviations = values - centre
        first, second = (np.cumsum(deviations**power)[counts - 1] / counts for power in (1, 2))
        errors = np.sqrt(np.maximum(second - first**2, 0) / (counts - 1))
    x, y, band = (
        np.append(counts, run.paths),
        np.append(centre + first, mean),
        2 * np.append(errors, error),
    )
    ax.set_xlim(x[0] / 1.2, x[-1] * 1.2)  # The curve may have no finite point to take them from.
    y, band = (np.where(np.isfinite(each), each, np.nan) for each in (y, band))
    ax.fill_between(x, y - band, y + band, color=BLUE, alpha=0.25, linewidth=0)
    ax.plot(x, y, color=BLUE)
    if np.isfinite(mean):
        ax.axhline(mean, color=ORANGE, linewidth=1)
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.xaxis.set_minor_locator(NullLocator())
    return labelled(ax, "paths", f"mean of {name}", _convergence_caption(values, mean))


def _convergence_caption(values: NDArray[np.float64], mean: float) -> str:
    if len(broken := np.flatnonzero(~np.isfinite(values))):
        return f"no mean from path {broken[0]:,} on, which is {values[broken[0]]}".replace(
            "nan", "NaN"
        )
    return "convergence, ± 2 standard errors" if np.isfinite(mean) else "the mean is not finite"


def profile(run: Run, name: str | None = None, ax: Axes | None = None) -> Axes:
    """A list output as a curve, with its error and the band that holds 90% of the paths.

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
