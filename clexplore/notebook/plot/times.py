"""Plots of where the time went."""

from typing import Protocol

import pandas as pd
from matplotlib.axes import Axes

from clexplore.display.units import estimate_text, time_text, time_unit
from clexplore.notebook.plot.style import PHASE_COLOURS, axes, labelled, literal

_MOST_ROWS = 14


class Timed(Protocol):
    """A run, a launch or a flow graph."""

    @property
    def timings(self) -> pd.DataFrame: ...

    @property
    def events(self) -> pd.DataFrame: ...


def timings(run: Timed, ax: Axes | None = None) -> Axes:
    """Plot the wall time as a bar for each phase: data copy, build, calc and host.

    Args:
        run: A run, a launch or a flow graph.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
        >>> cx.plot.timings(run)
    """
    ax, seconds = axes(ax), run.timings["seconds"][::-1]
    unit, length = time_unit(seconds.max())
    bars = ax.barh(
        seconds.index, seconds / length, color=[PHASE_COLOURS[phase] for phase in seconds.index]
    )
    ax.bar_label(bars, list(map(time_text, seconds)), padding=4)
    ax.margins(x=0.15)
    return labelled(ax, f"time ({unit})", "")


def timeline(run: Timed, ax: Axes | None = None) -> Axes:
    """Plot each transfer, build and launch as a bar from its start to its end.

    Events with the same name share a row. A flow graph has rows by node and device, and a run on
    several devices has rows by device and phase.

    Args:
        run: A run, a launch or a flow graph.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
        >>> cx.plot.timeline(run)
    """
    ax, events = axes(ax), run.events
    unit, length = time_unit((events["start"] + events["seconds"]).max() if len(events) else 0)
    names = events["name"].where(events["phase"] != "build", "build " + events["name"])
    names = names.where(events["phase"] != "data copy", "copy " + events["name"])
    if "node" in events and len(events):  # A flow graph's, by node and device.
        verbs = events["phase"].map({"data copy": " copy", "build": " build"}).fillna("")
        names = (
            events["node"]
            + verbs
            + (" @" + events["device"].str.partition(":")[0]).where(events["device"] != "", "")
        )
    elif events["device"][events["device"] != ""].nunique() > 1:
        # "0: its name" and "worker 1 / 0: its name" are told apart by how they start.
        places = events["device"].str.extract(r"^([^:/]*)")[0].str.strip().replace("", "host")
        names = places + ": " + events["phase"]
    longest = events["seconds"].groupby(names).sum().nlargest(_MOST_ROWS).index
    rows = events.groupby(names.where(names.isin(longest), "other " + events["phase"]), sort=False)
    for row, (_, group) in enumerate(rows):
        spans, colour = (
            group[["start", "seconds"]].to_numpy() / length,
            PHASE_COLOURS[group["phase"].iloc[0]],
        )
        # The edge keeps an event visible that is shorter than a pixel.
        ax.broken_barh(
            spans, (row - 0.35, 0.7), color=colour, linewidth=0.5, rasterized=len(events) > 300
        )
    ax.set_yticks(range(len(rows)), [literal(name)[:24] for name, _ in rows])
    ax.set_xlim(left=0)
    ax.set_ylim(max(len(rows), 1) - 0.5, -0.5)
    return labelled(ax, f"time since the call began ({unit})", "")


def comparison(frame: pd.DataFrame, output: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot each run of a comparison as a bar of its time by phase, with its result beside it.

    Args:
        frame: A result of `cx.compare`.
        output: The output whose mean and error are shown. By default it is the first.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
        >>> cx.plot.comparison(cx.compare(put, precisions=["double", "single"]))
    """
    output = frame["output"].iloc[0] if output is None else output
    ax, rows = axes(ax), frame[frame["output"] == output]
    unit, length = time_unit(rows["seconds"].max())
    left = 0 * rows["seconds"]
    for phase, colour in PHASE_COLOURS.items():
        bars = ax.barh(range(len(rows)), rows[phase] / length, left=left, color=colour, label=phase)
        left = left + rows[phase] / length
    ax.bar_label(bars, list(map(estimate_text, rows["mean"], rows["stderr"])), padding=4)
    described = zip(rows["device"], rows["precision"], rows["paths"], strict=True)
    labels = [
        f"{literal(device).split('/')[-1]}\n{precision}, {paths:,} paths"
        for device, precision, paths in described
    ]
    ax.set_yticks(range(len(rows)), labels)
    ax.set_xlim(0, 1.4 * left.max())
    ax.invert_yaxis()
    ax.legend(
        frameon=False,
        ncols=4,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        columnspacing=1,
        handlelength=1,
    )
    return labelled(ax, f"time of a warm run ({unit})", "", output)
