"""Source code as a string that a notebook shows highlighted."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from clexplore.display.markup import render

if TYPE_CHECKING:
    from IPython.lib.pretty import RepresentationPrinter

MOST_LINES = 400
_LONGEST_LINE = 300
_HUES = {"k": "#2a8fd4", "m": "#00a878", "s": "#e4572e", "f": "#b45cd6", "c": "#888"}
"""Of keywords, numbers, strings, functions and comments, by the letter of their classes."""
COLOURS = ";".join(
    f"--{letter}:color-mix(in srgb,{hue} 72%,currentColor)" for letter, hue in _HUES.items()
)
"""The style of an element around highlighted code."""
_LETTERS = {"nf": "f", "nb": "f", "cp": "f", "ow": "k", "nv": "m"}


class Source(str):
    """Source code as a `str`. A display folds away its support code, from `library_line` on."""

    library_line: int
    language: str
    """The name of a lexer of Pygments."""

    def __new__(cls, text: str, library_line: int | None = None, language: str = "c") -> Self:
        source = super().__new__(cls, text)
        source.library_line = len(text.splitlines()) if library_line is None else library_line
        source.language = language
        return source

    def stretch(self, start: int, stop: int) -> str:
        """The HTML of some lines, with their numbers."""
        lines = highlighted(self.splitlines()[start:stop], self.language)
        return render("code.html", lines=lines, first=start, colours=COLOURS)

    def html(self, most_lines: int = MOST_LINES, with_support: bool = True) -> str:
        own, count = self.library_line, len(self.splitlines())
        fits = with_support and 0 < count - own <= 4 * most_lines
        return render(
            "source.html",
            own=self.stretch(0, min(own, most_lines)),
            left_out=max(own - most_lines, 0),
            folded=count - own,
            support=self.stretch(own, count) if fits else "",
        )

    def _repr_html_(self) -> str:
        return self.html()

    def _repr_pretty_(self, printer: "RepresentationPrinter", cycle: bool) -> None:
        lines = self.splitlines()
        shown = lines[: min(self.library_line, MOST_LINES)]
        more = [f"// ... print() shows all {len(lines):,} lines"]
        printer.text("\n".join(shown + more * (len(shown) < len(lines))))


def highlighted(lines: Sequence[str], language: str = "c") -> list[str]:
    """The HTML of each line."""
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers import get_lexer_by_name

    text = "".join(
        line[:_LONGEST_LINE] + " …" * (len(line) > _LONGEST_LINE) + "\n" for line in lines
    )
    marked = highlight(text, get_lexer_by_name(language, stripnl=False), HtmlFormatter(nowrap=True))
    return re.sub(r'<span class="([\w -]+)">([^<]*)</span>', _coloured, marked).split("\n")[
        : len(lines)
    ]


def _coloured(token: re.Match[str]) -> str:
    """Names, spaces and punctuation get no tag, or tags would be most of the output."""
    letter = _LETTERS.get(token[1], token[1][0])
    return f'<span style="color:var(--{letter})">{token[2]}</span>' if letter in _HUES else token[2]
