"""Source code as a string that a notebook shows highlighted."""

import re
from typing import Any, Self

from clexplore.display.markup import render

MOST_LINES = 400
_LONGEST_LINE = 300


class Source(str):
    """A `str`. Its first `folded_lines` lines are support code, which a display folds away."""

    folded_lines: int

    def __new__(cls, text: str, folded_lines: int = 0) -> Self:
        source = super().__new__(cls, text)
        source.folded_lines = folded_lines
        return source

    def html(self, most_lines: int = MOST_LINES, with_support: bool = True) -> str:
        lines, folded = self.splitlines(), self.folded_lines
        return render(
            "source.html",
            folded=folded,
            support=highlighted(lines[: min(folded, most_lines)]) if with_support else [],
            lines=highlighted(lines[folded : folded + most_lines]),
            left_out=max(len(lines) - folded - most_lines, 0),
        )

    def _repr_html_(self) -> str:
        return render("styled.html", body=self.html())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        lines = self.splitlines()[self.folded_lines :]
        more = [f"// ... print() shows all {len(self.splitlines()):,} lines"]
        printer.text(
            "\n".join(
                lines[:MOST_LINES] + more * (len(lines) > MOST_LINES or self.folded_lines > 0)
            )
        )


def highlighted(lines: list[str], language: str = "c") -> list[str]:
    """The HTML of each line."""
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers import get_lexer_by_name

    text = "".join(
        line[:_LONGEST_LINE] + " …" * (len(line) > _LONGEST_LINE) + "\n" for line in lines
    )
    marked = highlight(text, get_lexer_by_name(language, stripnl=False), HtmlFormatter(nowrap=True))
    # Names, spaces and punctuation are not coloured, and their tags would be most of the output.
    return re.sub(r'<span class="[nwpo]">([^<]*)</span>', r"\1", marked).split("\n")[: len(lines)]
