"""Renders the HTML templates. They escape whatever is not marked as markup.

What a notebook saves must also read after a sanitiser. JupyterLab's export keeps only `div`,
`span`, `pre`, `b`, `i`, `table`, `tr` and `td`, with their classes, and prints any other tag as
text. So styles are inline, and colours are mixed with the page's own, which suits any theme.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from clexplore.display import units

if TYPE_CHECKING:
    import jinja2

Format = Callable[[Any], str]
UNITS: Mapping[str, Format] = {
    "seconds": units.time_text,
    "spread": units.time_text,
    "bytes": units.size_text,
    "share": "{:.0%}".format,
}
"""For a frame whose columns are all ours. A user's `spread` is no time."""
_MOST_ROWS = 60
_MOST_ITEMS = 12


@cache
def _environment() -> "jinja2.Environment":
    import jinja2  # Only a display needs it.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(time=units.time_text, size=units.size_text, counted=units.counted)
    # The classes with which MathJax 3 and 2 leave text such as `$b_1$` alone.
    environment.globals["no_maths"] = "mathjax_ignore tex2jax_ignore"
    return environment


def render(template: str, **context: object) -> str:
    """The HTML of a file in `templates/`, filled in with these variables."""
    return _environment().get_template(template).render(**context)


def notes(texts: Iterable[str], style: str = "cx-note") -> str:
    """Paragraphs. `style` is a class of the widgets' style sheet."""
    return render("notes.html", texts=texts, style=style)


def preformatted(text: str) -> str:
    """Lines that wrap, and keep their spaces."""
    return render("preformatted.html", text=text)


def table(
    frame: pd.DataFrame,
    rows: int = _MOST_ROWS,
    index: bool = True,
    formats: Mapping[str, Format] = {},
    rest: str = "",
) -> str:
    """The first rows of a frame. `rest` is a sentence that says how to see the others."""
    shown = frame.head(rows)
    levels = [shown.index.get_level_values(at) for at in range(shown.index.nlevels * index)]
    columns: list[tuple[object, Iterable[Any]]] = [
        *((each.name or "", list(each)) for each in levels),
        *shown.items(),
    ]
    cells = [list(map(formats.get(str(name), _text), values)) for name, values in columns]
    return render(
        "table.html",
        head=[name for name, _ in columns],
        body=zip(*cells, strict=True),
        is_text=[any(isinstance(each, str) for each in values) for _, values in columns],
        more=len(frame) - len(shown),
        rest=rest,
    )


def _text(value: object) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.6g}".replace("nan", "NaN")
    if isinstance(value, np.ndarray | list) and np.ndim(value) == 1:
        more = [f"… {len(value):,} in all"] * (len(value) > _MOST_ITEMS)
        return f"[{', '.join([*map(_text, value[:_MOST_ITEMS]), *more])}]"
    return "" if value is pd.NA else str(value)
