"""The heat map of a run's Greeks."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap, to_rgba

from clexplore.display.names import list_of
from clexplore.errors import UnknownNameError, suggestion
from clexplore.notebook.plot.cells import Bands, Cells, cells_of
from clexplore.notebook.plot.style import BLUE, GREY, RED, axes, labelled, literal, shortened
from clexplore.simulate.run import Run

_LEGENDS = {
    "own": "Greek, as a share of the largest of its parameter or table",
    "percent": "change in the output if the parameter rises by 1% of its size",
}
_MOST_ROWS, _MOST_COLUMNS = 50, 100
_MOST_COLUMN_LABELS, _MOST_LETTERS = 16, 34
_ROW_INCHES, _NUMBER_INCHES, _LETTER_INCHES = 0.125, 0.68, 0.08


def height_for(run: Run) -> float:
    """The inches that a figure needs for a label on each row."""
    rows = len(run.greeks) // len(run.greeks.index.unique("output"))
    return 2.4 + 0.14 * min(rows, _MOST_ROWS)


def risk_matrix(run: Run, scale: str = "own", ax: Axes | None = None) -> Axes:
    """Plot the Greeks as a heat map, with a row for each parameter and a column for each output.

    Args:
        run: A run with Greeks.
        scale: How to colour parameters whose units differ. With "own", each parameter or table has
            its own scale, which is given on the right. With "percent", all share one scale: the
            change in the output if the parameter rises by 1%.
        ax: The Matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Example:
        >>> cx.plot.risk_matrix(swap_cva.run(greeks=True, greeks_of="epe"))
    """
    if scale not in tuple(_LEGENDS):
        raise UnknownNameError(f"There is no scale {scale!r}. {suggestion(scale, _LEGENDS)}")
    ax = axes(ax, (8.2, height_for(run)))
    width, height = ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi
    most_rows = int(np.clip(height / _ROW_INCHES, 1, _MOST_ROWS))
    cells = cells_of(run, scale == "percent", most_rows, _MOST_COLUMNS)
    # The figure's own margin has room for about half of the rows' labels.
    letters = min(max(map(len, cells.rows.names)), _MOST_LETTERS)
    column_inches = (width - letters * _LETTER_INCHES / 2) / len(cells.columns.names)
    has_numbers = column_inches >= _NUMBER_INCHES
    _colour(ax, cells, scale)
    if scale == "own" and len(cells.limits) == len(cells.rows.groups):
        _write_limits(ax, cells)
    _label_rows(ax, cells.rows)
    only_list = _only_list(run)
    _label_columns(ax, cells.columns, column_inches, only_list)
    _mark(ax, cells, has_numbers)
    if has_numbers:
        _write_numbers(ax, cells)
    labelled(ax, f"item of {shortened(only_list, 60)}" if only_list else "output", "", _key(cells))
    ax.spines[:].set(visible=True, color=GREY)
    return ax


def _colours() -> Colormap:
    """Zero is transparent, so it has the page's colour in any theme.

    Colour grows as a square root, so that a risk of a few percent of the largest still shows.
    """
    shares = np.linspace(-1, 1, 2001)
    colours = np.where(shares[:, None] < 0, to_rgba(BLUE), to_rgba(RED))
    colours[:, 3] = 0.9 * np.sqrt(abs(shares))
    return ListedColormap(colours).with_extremes(bad=to_rgba(GREY, 0.35))


def _colour(ax: Axes, cells: Cells, scale: str) -> None:
    image = ax.imshow(
        cells.shares, _colours(), vmin=-1, vmax=1, aspect="auto", interpolation="nearest"
    )
    bar = ax.figure.colorbar(
        image,
        ax=ax,
        location="bottom",
        fraction=0.12 * ax.figure.dpi / ax.bbox.height,
        aspect=40,
        pad=0.04 if ax.figure.get_constrained_layout() else 0.25,
        label=_LEGENDS[scale],
    )
    ticks = [-1, -0.5, 0, 0.5, 1]
    limit, unit = (100, "%") if scale == "own" else (cells.limits[0], "")
    bar.set_ticks(ticks, labels=[_number(tick * limit) + unit for tick in ticks])


def _write_limits(ax: Axes, cells: Cells) -> None:
    side, places = ax.secondary_yaxis("right"), [np.mean(each) for each in cells.rows.groups]
    side.set_ticks(places, [f"±{_number(limit)}" for limit in cells.limits])
    side.tick_params(length=0, labelsize="small")
    side.set_ylabel("largest")


def _number(value: float) -> str:
    text = f"{value:,.0f}" if 999.5 <= abs(value) < 1e6 else f"{value + 0.0:.3g}"
    return text.replace("-", "\N{MINUS SIGN}")


def _label_rows(ax: Axes, rows: Bands) -> None:
    labels = [
        literal(shortened(name, _MOST_LETTERS)) + f" and {size - 1:,} more" * int(size > 1)
        for name, size in zip(rows.names, rows.sizes, strict=True)
    ]
    ax.set_yticks(range(len(labels)), labels, fontsize="small")
    ax.tick_params("y", length=0)
    for group in rows.groups[1:]:
        ax.axhline(group.start - 0.5, color=GREY, linewidth=0.5)


def _only_list(run: Run) -> str:
    """The list that all the outputs are items of, if there is one."""
    first, *others = set(map(list_of, run.greeks.index.unique("output")))
    return "" if others else first


def _label_columns(ax: Axes, columns: Bands, column_inches: float, only_list: str) -> None:
    """Single outputs and the starts of lists come first, and then others where there is room."""
    count, places = len(columns.names), list[int]()
    step = -(-count // _MOST_COLUMN_LABELS)
    for place in [*(group.start for group in columns.groups), *range(count)]:
        if all(abs(place - other) >= step for other in places):
            places.append(place)
    places.sort()
    names = [columns.names[place] for place in places]
    labels = [shortened(name[len(only_list) + 1 : -1] if only_list else name, 24) for name in names]
    is_level = (max(map(len, labels)) + 1) * _LETTER_INCHES <= step * column_inches
    ax.set_xticks(places, map(literal, labels), fontsize="small")
    for label in () if is_level else ax.get_xticklabels():
        label.set(rotation=45, ha="right", rotation_mode="anchor")
    for group in columns.groups[1:] if len(columns.groups) <= len(places) else ():
        ax.axvline(group.start - 0.5, color=GREY, linewidth=0.5)


def _mark(ax: Axes, cells: Cells, has_numbers: bool) -> None:
    """The marks have the colour of the text, which follows the theme."""
    size = 5 if len(cells.columns.names) <= _MOST_COLUMNS / 2 else 3
    for found, marker, share in (cells.is_broken, "x", 1), (cells.is_noise, ".", 0.5):
        y, x = np.nonzero(found)
        ax.plot(
            x - 0.44 * has_numbers, y, marker, color=ax.title.get_color(), markersize=share * size,
            markeredgewidth=0.7, scalex=False, scaley=False,
        )  # fmt: skip


def _write_numbers(ax: Axes, cells: Cells) -> None:
    for (row, column), value in np.ndenumerate(cells.values):
        text = "not finite" if np.isnan(value) else _number(value)
        ax.text(
            column, row, text, ha="center", va="center_baseline", fontsize="small", in_layout=False
        )


def _key(cells: Cells) -> str:
    most = cells.rows.sizes.max() * cells.columns.sizes.max()
    notes = {
        "\N{MULTIPLICATION SIGN} NaN or infinite": cells.is_broken.any(),
        "• within 2 errors of 0": cells.is_noise.any(),
        f"a cell is the largest of up to {most:,}": most > 1,
    }
    return ";  ".join(note for note, applies in notes.items() if applies)
