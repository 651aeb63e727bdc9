"""The Path tab: one path's values beside the user's lines, and that path among the others."""

import bisect
from collections import defaultdict
from functools import partial

import ipywidgets as widgets
import numpy as np
from numpy.typing import NDArray

from clexplore.display.markup import notes
from clexplore.graph.ssa import Line
from clexplore.notebook.browser import Listings, Row
from clexplore.notebook.explorer.code import code_rows
from clexplore.notebook.panel import Pages, Panel, row
from clexplore.notebook.picture import picture
from clexplore.notebook.plot.paths import among_others
from clexplore.simulate.extremes import BEST, NAN, WORST
from clexplore.simulate.following import Visit, visit_frame
from clexplore.simulate.run import Run
from clexplore.simulate.user_code import Place
from clexplore.tracing.transcript import TEST

_MOST_VALUES = 6
_MOST_CHOICES = 200
_MOST_POINTS = 400
_KEYS = "Click a line to draw its variable. ↑ ↓ lines, ← → rounds, Shift + ← → paths."


class PathTab(Panel):
    """The chosen line decides which loop the rounds are of."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._inspection = inspection = run.inspection
        watches = inspection.follower().entries
        used = dict.fromkeys(each.entry[:2] for each in watches)
        self._valued = {each.entry[:2] for each in watches if each.values}
        lines = [inspection.graph.lines[0], *(Line(*place, "") for place in used)]
        self._code = code_rows(inspection, lines)
        self.path = widgets.BoundedIntText(
            max=run.paths * len(inspection.replicates) - 1,
            description="Path",
            layout={"width": "190px"},
        )
        outputs = sorted(inspection.outputs, key=lambda name: name.endswith("]"))[:_MOST_CHOICES]
        self.output = widgets.Dropdown(options=outputs, description="of", layout={"width": "200px"})
        self.output.style.description_width = "initial"
        finders = [
            self.button(partial(self._find, choice), text)
            for choice, text in ((NAN, "First NaN"), (WORST, "Worst"), (BEST, "Best"))
        ]
        self.listings = Listings(titles=[""])
        self.round, self._steps = self.stepper(self._show, "Round", 1)
        self.variable = widgets.Dropdown(description="Draw")
        self._figure, self._rows = widgets.HTML(), Pages()
        self._band: tuple[list[Visit], NDArray[np.float64]] = [], np.empty((0, 0))
        """The visits that were last drawn, and the other paths at them."""
        self.when_changed(self._follow, self.path)
        self.when_changed(self._choose_line, self.listings)
        self.when_changed(self._draw, self.variable)
        keys, choosers = widgets.HTML(notes([_KEYS])), row(self.path, *finders, self.output)
        self.show(
            choosers, self._steps, self.listings, keys, self.variable, self._figure, self._rows
        )
        self.choices = [self.path, self.output, self.listings, self.variable, self.round]
        self._follow()

    def press(self, step: int, shift: bool) -> None:
        (self.path if shift else self.round).value += step

    def _find(self, choice: str) -> None:
        self.path.value = self._inspection.path(
            choice, None if choice == NAN else self.output.value
        )

    def _follow(self) -> None:
        self._visits = visits = self._inspection.followed(self.path.value)
        self._times: defaultdict[Place, list[int]] = defaultdict(list)
        for time, visit in enumerate(visits):
            self._times[visit[:2]].append(time)
        self._rows.of_frame(visit_frame(visits), size=8, index=False)
        reached = [at for at, (place, _) in enumerate(self._code) if place in self._times]
        if self.listings.value[1:] not in [[at] for at in reached]:
            with self.quietly():
                self.listings.value = [0, max(reached, key=self._interest, default=0)]
        self._choose_line()

    def _interest(self, at: int) -> int:
        """The line to start with is the first of those with the most computed numbers."""
        return sum(each.source is not None and each.name != TEST for each in self._on(at))

    def _on(self, at: int) -> list[Visit]:
        place = self._code[at][0] if at < len(self._code) else None
        return [self._visits[time] for time in self._times.get(place, ())] if place else []

    def _choose_line(self) -> None:
        self._own = own = self._on(self.listings.value[1]) or self._visits[-1:]
        self._body = own[0].body
        self._starts: dict[int | None, int] = {}
        """The time at which each round of the line's loop begins."""
        for time, visit in enumerate(self._visits):
            if visit.body is self._body:
                self._starts.setdefault(visit.round, time)
        names = list(dict.fromkeys(each.name for each in own))
        arrays = [f"{name.partition('[')[0]}[:]" for name in names if name.endswith("[1]")]
        options = [*names, *arrays] if self._body else [*arrays, *names]
        with self.quietly():
            self.round.max, chosen = max(each or 0 for each in self._starts), self.variable.value
            self.variable.options = options = options[:_MOST_CHOICES]
            self.variable.value = chosen if chosen in options else options[0]
        self._steps.layout.visibility = "visible" if self._body else "hidden"
        self._show()

    def _show(self) -> None:
        start = self._starts.get(self.round.value if self._body else None, 0)
        stop = min(
            (each for each in self._starts.values() if each > start), default=len(self._visits)
        )
        rows = []
        for at, (place, html) in enumerate(self._code):
            visits = self._latest(self._times.get(place, []), start, stop)
            links = [at] if place in self._times else None
            style = "cx-idle" * (place in self._valued and not visits)
            rows.append(Row(html, links, style, place[1], None, self._texts(visits)))
        self.listings.fill(rows)
        self._draw()

    def _latest(self, times: list[int], start: int, stop: int) -> list[Visit]:
        """A line's values in the round from `start` to `stop`. In another loop, the nearest."""
        visits, last = self._visits, max(bisect.bisect_left(times, stop) - 1, 0)
        if not times or (visits[times[0]].body is self._body and not start <= times[last] < stop):
            return []
        found: dict[str, Visit] = {}
        group = times if times[last] >= stop else times[last::-1]
        for visit in map(visits.__getitem__, group):
            if visit.name in found or visit.round != visits[group[0]].round:
                break
            found[visit.name] = visit
        return list(found.values())[:: 1 if group is times else -1]

    def _texts(self, visits: list[Visit]) -> list[tuple[str, str]]:
        is_now = bool(visits) and visits[0].body is self._body
        texts = [
            (("taken", "cx-taken") if each.value else ("not taken", "cx-passed"))
            if each.name == TEST
            else (f"{each.name} = {each.value:.6g}", "cx-now" * is_now)
            for each in visits[:_MOST_VALUES]
        ]
        if len(visits) > _MOST_VALUES:
            texts.append((f"and {len(visits) - _MOST_VALUES:,} more below", "cx-faint"))
        if visits and visits[0].body and not is_now:
            texts.append((f"in round {visits[0].round}", "cx-faint"))
        return texts

    def _draw(self) -> None:
        name, now = self.variable.value, self.round.value if self._body else None
        if is_array := name.endswith("[:]"):
            series = [
                each for each in self._own if each.name.startswith(name[:-2]) and each.round == now
            ]
        else:
            series = [each for each in self._own if each.name == name]
        is_by_round = bool(self._body) and not is_array
        x = [each.round or 0 if is_by_round else at for at, each in enumerate(series)]
        step = max(-(-len(series) // _MOST_POINTS), 1)
        x, series = x[::step], series[::step]
        if self._band[0] != series:
            replicate = self.path.value // self._inspection.simulation.settings.paths
            self._band = series, self._inspection.follower(replicate).on_others(series)
        axis = "round" if is_by_round else "entry" if is_array else "call"
        mine, labels = [each.value for each in series], (axis, name, f"path {self.path.value:,}")
        draw = partial(among_others, x, mine, self._band[1], labels, now if is_by_round else None)
        self._figure.value = picture(draw, height=2.2) if series else ""
