"""What a run or a launch looks like: a few lines of text, or a card of plain HTML."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.display.markup import UNITS, render, table
from clexplore.display.names import list_of, table_of
from clexplore.display.source import Source
from clexplore.display.units import estimate_text, time_text

_MOST_RESULTS = 12
_MOST_HEADLINES = 3
_LINES_OF_SOURCE = 150


class Card(NamedTuple):
    """The content of the short display of a run or a launch."""

    title: str
    facts: list[str]
    timings: pd.DataFrame
    notes: list[str]
    summary: pd.DataFrame | None = None
    greeks: pd.DataFrame | None = None

    @property
    def results(self) -> list[tuple[str, str]]:
        """The name and the estimate, as text, of the first outputs and Greeks."""
        if self.summary is None:
            return []
        shown = singles_first(self.summary).head(_MOST_RESULTS)
        rows = [
            (str(name), estimate_text(mean, error) + " *" * fitted)
            for name, mean, error, fitted in shown[["mean", "stderr", "fitted"]].itertuples()
        ]
        if more := len(self.summary) - len(shown):
            rows.append(("…", f"{more:,} more in summary"))
        if self.greeks is not None:
            first = singles_first(self.greeks).head(_MOST_RESULTS)
            for (output, parameter), value, error in first[["value", "stderr"]].itertuples():
                rows.append((f"d {output} / d {parameter}", estimate_text(value, error)))
            if more := len(self.greeks) - len(first):
                rows.append(("…", f"{more:,} more in greeks"))
        return rows

    @property
    def headline(self) -> int:
        """How many results stand out: the few outputs that are not in a list."""
        singles = 0 if self.summary is None else int((_list_lengths(self.summary) == 0).sum())
        return singles * (singles <= _MOST_HEADLINES)


def _outermost_list(output: str) -> str:
    return list_of(output).partition("[")[0]


def _list_lengths(frame: pd.DataFrame) -> NDArray[np.int64]:
    """For each row, the length of the list or the table that it is of, or else 0."""
    found = np.zeros(len(frame), np.int64)
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        whole_of = table_of if level.name == "parameter" else _outermost_list
        lists = {name: whole_of(name) for name in level.unique()}
        lengths = Counter(filter(None, lists.values()))
        found += np.array([lengths[lists[name]] for name in level], np.int64)
    return found


def singles_first(frame: pd.DataFrame) -> pd.DataFrame:
    """A summary or Greeks in an order in which a long list cannot hide the price or a short one."""
    return frame.iloc[np.argsort(_list_lengths(frame), kind="stable")]


def text(card: Card) -> str:
    """The card as plain text, for a terminal."""
    width = max((len(name) for name, _ in card.results), default=0)
    times = ", ".join(
        f"{phase} {time_text(seconds)}" for phase, seconds in card.timings["seconds"].items()
    )
    times += f"; total {time_text(card.timings['seconds'].sum())}"
    lines = [f"{name:{width}}  {estimate}" for name, estimate in card.results]
    return "\n  ".join([f"{card.title}: {', '.join(card.facts)}", *lines, times, *card.notes])


def html(card: Card, source: Source | None = None, frames: Mapping[str, pd.DataFrame] = {}) -> str:
    """The card, with the source and the frames folded below it. A frame goes by its attribute."""
    folds = {"Source": source.html(_LINES_OF_SOURCE, with_support=False)} if source else {}
    for name, frame in frames.items():
        folds[name.capitalize()] = table(frame, 20, formats=UNITS, rest=f"`{name}` has them all.")
    return render("card.html", card=card, folds=folds)


def heading(card: Card) -> str:
    """The card's title and facts as HTML."""
    return render("heading.html", card=card)
