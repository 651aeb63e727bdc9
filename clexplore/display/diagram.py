"""A directed graph as SVG, laid out in layers by grandalf."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from clexplore.display.markup import render

_MOST_NODES = 200
_HEIGHT, _GAP, _MARGIN, _CHARACTER = 38, 46, 14, 7.5


class Edge(NamedTuple):
    source: str
    target: str
    label: str


class _Route:
    """grandalf gives an edge's bends to this."""

    points: Any = ()

    def setpath(self, points: Any) -> None:
        self.points = points


def html(kinds: Mapping[str, str], edges: Sequence[Edge]) -> str:
    """`kinds` has the kind of each node, by its name."""
    if not 0 < len(kinds) <= _MOST_NODES:
        text = f"A flow graph of {len(kinds):,} nodes and {len(edges):,} edges."
        return render("styled.html", body=render("notes.html", texts=[text], style="cx-note"))
    labels: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for source, target, label in edges:
        labels[source, target].append(label)
    pictures = [
        _picture(boxes, routes, kinds, labels) for boxes, routes in _laid_out(kinds, labels)
    ]
    return render("styled.html", body=render("diagram.html", pictures=pictures, height=_HEIGHT))


def _laid_out(names: Any, pairs: Any) -> Any:
    """The boxes and the routes of each connected piece."""
    from grandalf import graphs, layouts

    vertices = {name: graphs.Vertex(name) for name in names}
    for name, vertex in vertices.items():
        vertex.view = SimpleNamespace(w=max(len(name), 9) * _CHARACTER + 20, h=_HEIGHT, xy=(0, 0))
    edges = [graphs.Edge(vertices[a], vertices[b]) for a, b in pairs if a != b]
    for edge in edges:
        edge.view = _Route()
    for piece in graphs.Graph(list(vertices.values()), edges).C:
        layout = layouts.SugiyamaLayout(piece)
        layout.xspace = layout.yspace = _GAP
        layout.init_all(roots=[each for each in piece.sV if not each.e_in()] or [piece.sV[0]])
        layout.draw()
        routes = {
            (edge.v[0].data, edge.v[1].data): list(edge.view.points)[1:-1] for edge in piece.sE
        }
        yield {vertex.data: vertex.view for vertex in piece.sV}, routes


def _picture(boxes: Any, routes: Any, kinds: Mapping[str, str], labels: Any) -> dict[str, Any]:
    arrows = [
        _arrow(boxes, boxes[a], boxes[b], routes.get((a, b), []), ", ".join(filter(None, texts)))
        for (a, b), texts in labels.items()
        if a in boxes
    ]
    corners = [
        (box.xy[0] + side * box.w / 2, box.xy[1] + side * _HEIGHT / 2)
        for box in boxes.values()
        for side in (-1, 1)
    ]
    label_ends = [
        (arrow["x"] + at * _CHARACTER, arrow["y"])
        for arrow in arrows
        for at in (0, len(arrow["label"]))
    ]
    xs, ys = zip(
        *corners,
        *label_ends,
        *(point for arrow in arrows for point in arrow["points"]),
        strict=True,
    )
    frame = (
        min(xs) - _MARGIN,
        min(ys) - _MARGIN,
        max(xs) - min(xs) + 2 * _MARGIN,
        max(ys) - min(ys) + 2 * _MARGIN,
    )
    nodes = [
        {"name": name, "kind": kinds[name], "x": box.xy[0], "y": box.xy[1], "width": box.w}
        for name, box in boxes.items()
    ]
    return {"frame": frame, "nodes": nodes, "arrows": arrows}


def _arrow(boxes: Any, source: Any, target: Any, bends: list[Any], label: str) -> dict[str, Any]:
    (x0, y0), (x1, y1), half = source.xy, target.xy, _HEIGHT / 2
    if y1 > y0:
        points = [(x0, y0 + half), *sorted(bends, key=lambda point: point[1]), (x1, y1 - half)]
        x, y = (points[0][0] + points[1][0]) / 2 + 6, (points[0][1] + points[1][1]) / 2 + 4
    else:  # An edge that closes a cycle goes round the left of all the boxes that it passes.
        side = min(box.xy[0] - box.w / 2 for box in boxes.values() if y1 <= box.xy[1] <= y0) - 24
        start, below = x0 - source.w / 4, y0 + half + 10
        points = [
            (start, y0 + half),
            (start, below),
            (side, below),
            (side, y1),
            (x1 - target.w / 2, y1),
        ]
        x, y = side - len(label) * _CHARACTER * 0.85 - 4, (y0 + y1) / 2 + 4
    return {"points": points, "label": label, "x": x, "y": y}
