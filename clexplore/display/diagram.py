"""Draws a flow graph as SVG, with a picture for each connected component."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from clexplore.display.layered import BOX_HEIGHT, Drawing, Ends, lay_out
from clexplore.display.markup import notes, render

_MOST_NODES, _MOST_ARROWS = 200, 600
_MARGIN = 14
_NAME_CHARACTER, _LABEL_CHARACTER = 7.5, 6.5
"""Generous widths in pixels, since only the browser knows the font."""


class Edge(NamedTuple):
    """A connection between two nodes, by their names."""

    source: str
    target: str
    label: str


def html(kinds: Mapping[str, str], edges: Sequence[Edge]) -> str:
    """The diagram, or a sentence if it would be too large. `kinds` has each node's, by its name."""
    labels = _arrow_labels(edges)
    if not 0 < len(kinds) <= _MOST_NODES or len(labels) > _MOST_ARROWS:
        text = f"A flow graph of {len(kinds):,} nodes and {len(edges):,} edges."
        return notes([text])
    box_widths = {name: max(len(name), 9) * _NAME_CHARACTER + 20 for name in kinds}
    label_widths = {ends: len(label) * _LABEL_CHARACTER for ends, label in labels.items()}
    pictures = [(each, _view_box(each, label_widths)) for each in lay_out(box_widths, label_widths)]
    return render("diagram.html", pictures=pictures, kinds=kinds, labels=labels, height=BOX_HEIGHT)


def _arrow_labels(edges: Sequence[Edge]) -> dict[Ends, str]:
    """Parallel edges share one arrow, which lists their labels."""
    labels: defaultdict[Ends, list[str]] = defaultdict(list)
    for source, target, label in edges:
        labels[source, target].append(label)
    return {ends: ", ".join(filter(None, texts)) for ends, texts in labels.items()}


def _view_box(drawing: Drawing, label_widths: Mapping[Ends, float]) -> tuple[float, ...]:
    """The left, top, width and height of all that is drawn, with a margin."""
    points = [
        (box.x + side * box.width / 2, box.y + side * BOX_HEIGHT / 2)
        for box in drawing.boxes.values()
        for side in (-1, 1)
    ]
    for ends, (line, (x, y)) in drawing.routes.items():
        points += [*line, (x + label_widths[ends], y)]
    xs, ys = zip(*points, strict=True)
    left, top = min(xs) - _MARGIN, min(ys) - _MARGIN
    return left, top, max(xs) + _MARGIN - left, max(ys) + _MARGIN - top
