"""The widgets that have code of their own in the browser. It is in `static/`."""

from collections.abc import Callable, Collection, Sequence
from importlib.resources import files
from typing import NamedTuple

import anywidget
import traitlets

from clexplore.display.markup import render
from clexplore.display.source import COLOURS

_HUES = 7


def static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def tint(number: int) -> str:
    """The style of the rows that belong to one of the user's lines."""
    return f"cx-tinted cx-hue{number % _HUES}"


class Row(NamedTuple):
    """A row of a listing. What is None has no column."""

    html: str
    links: Collection[int] | None = None
    """Rows that share a link are marked together. With None it cannot be chosen."""
    style: str = ""
    number: int | None = None
    share: float | None = None
    values: Sequence[tuple[str, str]] | None = None
    """Texts beside the row, each with its style."""


class Listings(anywidget.AnyWidget):
    """Listings side by side. `value` is the listing and the row that are chosen."""

    _esm, _css = static("listings.js"), static("listings.css")
    titles = traitlets.List(traitlets.Unicode()).tag(sync=True)
    panes = traitlets.List(traitlets.Unicode()).tag(sync=True)
    value = traitlets.List(traitlets.Int()).tag(sync=True)
    colours = traitlets.Unicode(COLOURS).tag(sync=True)

    def fill(self, *panes: Sequence[Row]) -> None:
        self.panes = [render("rows.html", rows=rows) for rows in panes]


class ArrowKeys(anywidget.AnyWidget):
    """Shows nothing. It reports left (-1) and right (1) in its explorer, and whether with Shift."""

    _esm = static("keys.js")

    def __init__(self, on_key: Callable[[int, bool], None]) -> None:
        super().__init__(layout={"display": "none"})
        self.on_msg(lambda _, content, buffers: on_key(content["step"], content["shift"]))
