"""The Parts tab: the user's lines, the SSA and the C of one part, linked."""

import math
from collections import defaultdict
from functools import partial

import ipywidgets as widgets
import numpy as np
import pandas as pd

from clexplore.compiler.wiring import Block, Statement
from clexplore.display.markup import notes, table
from clexplore.display.source import highlighted
from clexplore.display.units import counted, time_text
from clexplore.graph.interpreter import interpreted_regions
from clexplore.notebook import plot
from clexplore.notebook.browser import Listings, Row, tint
from clexplore.notebook.explorer.code import code_rows
from clexplore.notebook.panel import Panel, row
from clexplore.notebook.picture import picture
from clexplore.simulate import listing
from clexplore.simulate.listing import Listing, folded_around, value_text
from clexplore.simulate.run import Run
from clexplore.simulate.user_code import Place, line_shares

_PYTHON, _SSA, _C = range(3)
_MOST_IDS = 6
_OPEN_ROUNDS = 100
"""How many rounds are offered of a loop whose length differs by path."""
_KEYS = "Point at a line, or click it. ↑ ↓ values, ← → rounds, Shift + ← → parts."


class PartsTab(Panel):
    """Three listings of a part, and the chosen value across the paths."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run, self._parts, self._graph = run, run.parts, run.inspection.graph
        self._shares = line_shares(run.inspection.simulation.plan)
        used = {node.line for node in self._graph.nodes}
        self._code = code_rows(run.inspection, [self._graph.lines[at] for at in sorted({0, *used})])
        working = (place for place, _ in self._code if place in self._shares)
        self._tints = {place: tint(at) for at, place in enumerate(working)}
        self._named: defaultdict[Place, list[int]] = defaultdict(list)
        for value in sorted(run.inspection.names):
            self._named[self._graph.line_of(value)[:2]].append(value)
        self._facts, self._about_value = widgets.HTML(), widgets.HTML()
        self.part, steps = self.stepper(self._open_part, "Part", len(self._parts))
        self.listings = Listings(titles=["Python", "SSA", "OpenCL C"])
        self.round = widgets.IntSlider(description="Round", layout={"flex": "1 1 240px"})
        self.value = widgets.BoundedIntText(
            max=len(self._graph.nodes) - 1, description="Value %", layout={"width": "180px"}
        )
        self.when_changed(self._choose, self.listings)
        self.when_changed(self._turn_round, self.round)
        self.when_changed(self._describe, self.value)
        keys, choosers = widgets.HTML(notes([_KEYS])), row(self.value, self.round)
        self.show(steps, self._facts, self.listings, keys, choosers, self._about_value)
        self.choices = [self.part, self.listings, self.round]
        self._open_part()

    def press(self, step: int, shift: bool) -> None:
        (self.part if shift else self.round).value += step

    def _open_part(self) -> None:
        inspection = self._run.inspection
        self._listing = Listing(inspection.simulation, self.part.value, inspection.names)
        self._by_line = self._listing.by_line()
        self._rounds: dict[Block, int] = {}
        self._facts.value = notes([self._summary()])
        self._list()
        # A line of Python stays chosen from part to part, as long as it has work in them.
        busy = [at for at, (place, _) in enumerate(self._code) if place in self._by_line]
        if self.listings.value not in [[_PYTHON, at] for at in busy]:
            costliest = max(
                busy, key=lambda at: self._shares.get(self._code[at][0], 0), default=None
            )
            with self.quietly():
                self.listings.value = [_SSA, 0] if costliest is None else [_PYTHON, costliest]
        self._choose()

    def _list(self) -> None:
        python = [self._python_row(place, html) for place, html in self._code]
        tints = {at: each.style for each in python for at in each.links or ()}
        ssa = _linked(self._listing.ssa(self._rounds), "llvm", tints)
        self._rows = python, ssa, _linked(self._listing.c(), "c", tints)
        self.listings.fill(*self._rows)

    def _python_row(self, place: Place, html: str) -> Row:
        """A line with no work in this part can still be chosen, if it has a variable."""
        statements, share = self._by_line.get(place), self._shares.get(place, 0)
        if statements:
            return Row(html, sorted(statements), self._tints.get(place, ""), place[1], share)
        return Row(html, [] if place in self._named else None, "cx-idle", place[1], share)

    def _summary(self) -> str:
        facts, part = self._parts.iloc[self.part.value], self._listing.step.part
        sharing = int((self._parts["kernel"] == facts["kernel"]).sum())
        pieces = [
            f"Part {self.part.value} ({len(self._parts):,} in all)",
            *["adjoint, marked ←"] * bool(facts["adjoint"]),
            facts["kernel"] + (f", shared by {sharing} parts" if sharing > 1 else ""),
            counted(facts["operations"], "operation"),
            f"reads {_ids(part.reads)}",
            f"keeps {_ids(sorted(part.keeps))}",
            *[f"then {counted(facts['regressions'], 'regression')}"] * bool(facts["regressions"]),
            *([] if pd.isna(facts["seconds"]) else [time_text(facts["seconds"])]),
        ]
        return " · ".join(pieces)

    def _choose(self) -> None:
        pane, at = self.listings.value
        links = self._rows[pane][at].links if at < len(self._rows[pane]) else None
        self._values, self._block = self._meant(
            [self._listing.statements[each] for each in links or ()],
            self._code[at][0] if pane == _PYTHON and links is not None else None,
        )
        if self._values:
            self._traced = self._traced_rounds(self._values[0])
            count, inner = len(self._values) * self._traced, self.round.value % self._traced
            with self.quietly():
                self.round.max = count - 1
                self.round.value = self._rounds.get(self._block, 0) * self._traced + inner  # type: ignore[arg-type]
            self.round.layout.visibility = "visible" if count > 1 else "hidden"
            self._show_value()

    def _meant(
        self, statements: list[Statement], place: Place | None
    ) -> tuple[list[int], Block | None]:
        """The value in each round. That of a line is its variable, even if another part has it."""
        names, graph = self._run.inspection.names, self._graph
        forward = [each for each in statements if not graph.is_adjoint(each.values[0])]
        named = [each for each in forward if each.values[0] in names]
        if place and place in self._named and not named and (forward or not statements):
            start = (
                forward[-1].values[0] if forward else min(self._listing.step.part.values, default=0)
            )
            values = self._named[place]
            return [next((value for value in values if value >= start), values[-1])], None
        for statement in ((place and named) or statements)[-1:]:
            return statement.values, folded_around(statement.block)
        return [], None

    def _traced_rounds(self, value: int) -> int:
        """Those of the loops around a value that are traced once."""
        graph = self._graph
        around = interpreted_regions(graph).around(value) if graph.nodes[value].loops else ()
        most = (graph.rounds[each][0] for each in around if each in graph.rounds)
        return max(int(math.prod(_OPEN_ROUNDS if each == math.inf else each for each in most)), 1)

    def _turn_round(self) -> None:
        if self._block:
            self._rounds[self._block] = self.round.value // self._traced
            self._list()
        self._show_value()

    def _show_value(self) -> None:
        with self.quietly():
            self.value.value = self._values[self.round.value // self._traced]
        self._describe(self.round.value % self._traced)

    def _describe(self, round: int = 0) -> None:
        run, value = self._run, self.value.value
        values, name = run.inspection.sampled(value, round), run.inspection.names.get(value)
        with np.errstate(all="ignore"):
            statistics = pd.Series(values.ravel()).describe([0.05, 0.5, 0.95]).drop("count")
        origin = (
            f"{value_text(run.inspection.simulation, value)}, from {self._graph.line_of(value)}"
        )
        self._about_value.value = (
            notes([f"{name}: {origin}" if name else origin])
            + table(statistics.to_frame().T, index=False)
            + picture(partial(plot.histogram, run, value, round=round), height=1.9)
        )


def _linked(rows: list[listing.Row], language: str, tints: dict[int, str]) -> list[Row]:
    texts = highlighted([each.text for each in rows], language)
    return [
        Row(html, sorted(statements) or None, tints.get(max(statements, default=-1), ""))
        for html, (_, statements) in zip(texts, rows, strict=True)
    ]


def _ids(values: list[int]) -> str:
    more = f" and {len(values) - _MOST_IDS:,} more" if len(values) > _MOST_IDS else ""
    return ", ".join(f"%{value}" for value in values[:_MOST_IDS]) + more or "nothing"
