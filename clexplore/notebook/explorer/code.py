"""The user's functions as the rows of a listing."""

from collections.abc import Iterable
from html import escape
from pathlib import PurePath

from clexplore.display.source import highlighted
from clexplore.graph.ssa import Line
from clexplore.simulate.inspection import Inspection
from clexplore.simulate.user_code import Place, passages


def code_rows(inspection: Inspection, used: Iterable[Line]) -> list[tuple[Place, str]]:
    """The place and the HTML of each line. Line 0 of a file is the gap before a function."""
    rows: list[tuple[Place, str]] = []
    for file, numbers, texts in passages(inspection.sources, used):
        if rows:
            name = PurePath(file)
            is_cell = name.stem.isdecimal() or file.startswith("<")
            title = "" if file == rows[-1][0][0] else "another cell" if is_cell else name.name
            rows.append(((file, 0), f'<span class="cx-faint">{escape(title)}</span>'))
        rows += [
            ((file, at), html)
            for at, html in zip(numbers, highlighted(texts, "python"), strict=False)
        ]
    return rows
