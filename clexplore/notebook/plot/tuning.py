"""Plots of a result of `cx.tune`."""

from typing import Protocol

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from clexplore.display.units import time_text, time_unit
from clexplore.errors import UnknownNameError, suggestion
from clexplore.notebook.plot.style import axes, labelled, literal


class Tuned(Protocol):
    """A result of `cx.tune`."""

    @property
    def table(self) -> pd.DataFrame: ...


def _parameters(result: Tuned) -> list[str]:
    return list(result.table.columns[: list(result.table.columns).index("status")])


def heat_map(result: Tuned, x: str, y: str, ax: Axes | None = None) -> Axes:
    """Plot the best time for each pair of values of two tuned parameters.

    A pair is blank if none of its configurations has the status `ok`.

    Args:
        result: A result of `cx.tune`.
        x: The name of the parameter on the horizontal axis.
        y: The name of the parameter on the vertical axis.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
        >>> cx.plot.heat_map(result, "VW", "WGS")
    """
    for name in (x, y):
        if name not in _parameters(result):
            raise UnknownNameError(
                f"There is no parameter {name!r}. {suggestion(name, _parameters(result))}"
            )
    ax, best = axes(ax), result.table.groupby([y, x])["seconds"].min().unstack()
    ax.imshow(np.log(best), cmap="Blues_r", aspect="auto", origin="lower", alpha=0.6)
    for (row, column), seconds in np.ndenumerate(best.to_numpy()):
        ax.text(
            column,
            row,
            "" if np.isnan(seconds) else time_text(seconds),
            ha="center",
            va="center",
            weight="bold" if seconds == best.min().min() else "normal",
        )
    ax.set_xticks(range(best.shape[1]), map(literal, best.columns))
    ax.set_yticks(range(best.shape[0]), map(literal, best.index))
    return labelled(ax, x, y, "best time")


def effects(result: Tuned, ax: Axes | None = None) -> Axes:
    """Plot a bar for each value of each tuned parameter, which is the best time with that value.

    Args:
        result: A result of `cx.tune`.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
        >>> cx.plot.effects(result)
    """
    ax, labels = axes(ax), list[str]()
    unit, length = time_unit(result.table["seconds"].max())
    for name in _parameters(result):
        best = result.table.groupby(name)["seconds"].min()
        ax.barh(np.arange(len(best)) + len(labels), best / length)
        labels += [literal(f"{name} = {value}") for value in best.index]
    ax.set_yticks(range(len(labels)), labels)
    ax.invert_yaxis()
    return labelled(ax, f"best time ({unit})", "")
