"""Plots of how a result moves with its parameters."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from clexplore.errors import InputError, UnknownNameError, suggestion
from clexplore.notebook.plot.style import BLUE, GREY, ORANGE, axes, labelled, literal
from clexplore.simulate.run import Run

_MOST_LABELS = 12


def table_names(run: Run) -> list[str]:
    labels = run.greeks.index.unique("parameter")
    return list(dict.fromkeys(label.partition("[")[0] for label in labels if "[" in label))


def ladder(
    run: Run, table: str | None = None, output: str | None = None, ax: Axes | None = None
) -> Axes:
    """The Greeks by each entry of a table, with two standard errors each way.

    >>> cx.plot.ladder(swap_cva.run(greeks=True), "zero_rates")
    """
    tables, outputs = table_names(run), list(run.greeks.index.unique("output"))
    table, output = table or next(iter(tables), None), output or outputs[0]
    for kind, name, known in (("table", table, tables), ("output", output, outputs)):
        if name not in known:
            raise UnknownNameError(f"No {kind} {name!r} has Greeks. {suggestion(name, known)}")
    ax, rows = axes(ax), pd.DataFrame(run.greeks.xs(output))
    rows = rows[rows.index.str.startswith(f"{table}[")]
    x, step = np.arange(len(rows)), -(-len(rows) // _MOST_LABELS)
    ax.stairs(rows["value"], np.arange(len(rows) + 1) - 0.5, fill=True, color=BLUE)
    band = 2 * rows["stderr"]
    ax.vlines(x, rows["value"] - band, rows["value"] + band, color=ORANGE, rasterized=len(x) > 200)
    ax.axhline(0, color=GREY, linewidth=0.5)
    ax.set_xticks(
        x[::step], [literal(label.partition("[")[2][:-1]) for label in rows.index[::step]]
    )
    return labelled(ax, f"entry of {table}", f"derivative of {output}")


def sweep(frame: pd.DataFrame, output: str | None = None, ax: Axes | None = None) -> Axes:
    """A frame of `Model.sweep` against its first parameter, with a line for each value of the rest.

    >>> cx.plot.sweep(put.sweep({"spot": [36, 38, 40], "vol": [0.2, 0.4]}))
    """
    first, *others = frame.columns[: list(frame.columns).index("output")]
    output = frame["output"].iloc[0] if output is None else output
    ax, rows = axes(ax), frame[frame["output"] == output]
    if tables := [name for name in (first, *others) if any(map(np.ndim, rows[name]))]:
        raise InputError(
            f"{tables[0]} is a table, which has no place on an axis. Name its values: "
            f"sweep({{{tables[0]!r}: {{'base': ..., 'up': ...}}}})."
        )
    for values, line in rows.groupby(others, sort=False) if others else [((), rows)]:
        label = ", ".join(f"{name} = {value}" for name, value in zip(others, values, strict=True))
        ax.errorbar(line[first], line["mean"], 2 * line["stderr"], marker=".", label=literal(label))
    if others:
        ax.legend(frameon=False)
    return labelled(ax, first, output)
