"""Plots of how a result moves with its parameters."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from clexplore.display.names import keys_of, table_of
from clexplore.errors import InputError, UnknownNameError, suggestion
from clexplore.notebook.plot.style import BLUE, GREY, ORANGE, axes, labelled, literal, shortened
from clexplore.simulate.run import Run

_MOST_LABELS = 12
_LETTERS_ACROSS = 90


def table_names(run: Run) -> list[str]:
    labels = run.greeks.index.unique("parameter")
    return list(dict.fromkeys(filter(None, map(table_of, labels))))


def _entry(label: str, table: str | None) -> str | None:
    """Its keys, if it is of that table. `trades[2].curve` is one, and so is `trades[:].curve`."""
    keys = keys_of(label)
    if keys and table_of(label) == table:
        return ", ".join(keys)
    return keys[-1] if keys and label == f"{table}[{keys[-1]}]" else None


def ladder(
    run: Run, table: str | None = None, output: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot an output's Greek for each entry of a table, with two standard errors each way.

    Args:
        run: A run with Greeks.
        table: The name of a parameter with many entries, such as a curve of rates. By default it is
            the first that has Greeks.
        output: The output's name. By default it is the first that has Greeks.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
        >>> cx.plot.ladder(swap_cva.run(greeks=True), "zero_rates")
    """
    tables, outputs = table_names(run), list(run.greeks.index.unique("output"))
    table, output = table or next(iter(tables), None), output or outputs[0]
    if output not in outputs:
        raise UnknownNameError(f"No output {output!r} has Greeks. {suggestion(output, outputs)}")
    rows = pd.DataFrame(run.greeks.xs(output))
    rows.index = pd.Index([_entry(label, table) for label in rows.index])
    if (rows := rows[rows.index.notna()]).empty:
        raise UnknownNameError(f"No table {table!r} has Greeks. {suggestion(table, tables)}")
    ax = axes(ax)
    labels = [shortened(keys, 24) for keys in rows.index]
    count = min(_MOST_LABELS, _LETTERS_ACROSS // (max(map(len, labels)) + 2))
    x, step = np.arange(len(rows)), -(-len(rows) // count)
    ax.stairs(rows["value"], np.arange(len(rows) + 1) - 0.5, fill=True, color=BLUE)
    band = 2 * rows["stderr"]
    ax.vlines(x, rows["value"] - band, rows["value"] + band, color=ORANGE, rasterized=len(x) > 200)
    ax.axhline(0, color=GREY, linewidth=0.5)
    ax.set_xticks(x[::step], map(literal, labels[::step]))
    return labelled(ax, f"entry of {table}", f"derivative of {shortened(output, 16)}")


def sweep(frame: pd.DataFrame, output: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot an output's mean against the first parameter of a sweep.

    There is a line for each combination of the other parameters. Error bars span two standard
    errors each way.

    Args:
        frame: A result of `Model.sweep`.
        output: The output's name. By default it is the first output.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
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
