"""The Path tab: one path's values beside the user's lines, and that path among the others."""

from collections import defaultdict
from functools import partial
from itertools import chain

import ipywidgets as widgets
import numpy as np
from numpy.typing import NDArray

from clexplore.display.markup import notes
from clexplore.display.names import in_a_list
from clexplore.graph.ssa import Line
from clexplore.notebook.browser import Listings, Row
from clexplore.notebook.explorer.code import code_rows
from clexplore.notebook.panel import Pages, Panel, row
from clexplore.notebook.picture import picture
from clexplore.notebook.plot.paths import among_others
from clexplore.simulate.extremes import BEST, NAN, WORST
from clexplore.simulate.following import Visit, visit_frame
from clexplore.simulate.run import Run
from clexplore.simulate.turns import Turn, outwards, together
from clexplore.simulate.user_code import Place
from clexplore.tracing.transcript import TEST

_MOST_VALUES = 6
_MOST_CHOICES = 200
_MOST_POINTS = 400
_KEYS = "Click a line to draw its variable. ↑ ↓ lines, ← → rounds, Shift + ← → paths."

_ByTurn = dict[Turn | None, list[Visit]]


class PathTab(Panel):
    """The chosen line decides the steps: the rounds of its loop, or the calls of its function."""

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
        outputs = sorted(inspection.outputs, key=in_a_list)[:_MOST_CHOICES]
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
        self._lines: defaultdict[Place, _ByTurn] = defaultdict(lambda: defaultdict(list))
        for visit in visits:
            self._lines[visit[:2]][visit.turn].append(visit)
        self._rows.of_frame(visit_frame(visits), size=8, index=False)
        reached = [at for at, (place, _) in enumerate(self._code) if place in self._lines]
        if self.listings.value[1:] not in [[at] for at in reached]:
            with self.quietly():
                self.listings.value = [0, max(reached, key=self._interest, default=0)]
        self._choose_line()

    def _interest(self, at: int) -> int:
        """The line to start with is the first of those with the most computed numbers."""
        return sum(each.source is not None and each.name != TEST for each in self._on(at))

    def _on(self, at: int) -> list[Visit]:
        place = self._code[at][0] if at < len(self._code) else None
        return [*chain.from_iterable(self._lines.get(place, {}).values())] if place else []

    def _choose_line(self) -> None:
        self._own = own = self._on(self.listings.value[1]) or self._visits[-1:]
        # The outputs share the line of the model's `return`, and are no call of it.
        turns: dict[Turn | None, Visit] = {each.turn: each for each in own if each.turn}
        turns = turns or {None: own[0]}
        rounds = {each.round: turn for turn, each in turns.items()}
        body, is_one_loop = own[0].body, all(each.body is own[0].body for each in turns.values())
        self._loop = body if is_one_loop and len(rounds) == len(turns) else None
        """The loop that the line is in, if it comes at most once in each round and nowhere else."""
        self._stops = self._rounds() if self._loop else dict(enumerate(turns))
        """The turn that each step shows."""
        self._stops |= {at or 0: turn for at, turn in rounds.items() if self._loop}
        self._offer(bool(self._loop) or len(turns) > 1)
        self._show()

    def _rounds(self) -> dict[int, Turn | None]:
        """Those of the line's loop, with the ones in which the path does not get to the line."""
        found: dict[int, Turn | None] = {}
        for visit in self._visits:
            if visit.body is self._loop and visit.round not in found:
                around = (turn for turn in outwards(visit.turn) if turn.code is self._loop)
                found[visit.round or 0] = next(around, None)
        return found

    def _offer(self, has_steps: bool) -> None:
        names = list(dict.fromkeys(each.name for each in self._own))
        arrays = [f"{name.partition('[')[0]}[:]" for name in names if name.endswith("[1]")]
        options = [*names, *arrays] if has_steps else [*arrays, *names]
        with self.quietly():
            self.round.max, chosen = max(self._stops), self.variable.value
            self.variable.options = options = options[:_MOST_CHOICES]
            self.variable.value = chosen if chosen in options else options[0]
        self.round.description = "Round" if self._loop else "Call"
        self._steps.layout.visibility = "visible" if has_steps else "hidden"

    def _focus(self) -> tuple[Turn | None, list[Turn]]:
        """The turn of the step, and those shown with it: the latest so far, or else the next."""
        step = self.round.value
        nearest = max((at for at in self._stops if at <= step), default=min(self._stops))
        focus, turns = self._stops[nearest], [visit.turn for visit in self._visits]
        inside = {turn for turn in set(turns) if focus in (turn, *outwards(turn))}
        stop = 1 + max(time for time, turn in enumerate(turns) if turn in inside)
        if nearest != step and self._loop:  # The path has no number in this round.
            loop = next(turn for turn in outwards(focus) if turn.code is self._loop)
            focus = Turn(loop.code, loop.outer)
        return focus, together(focus, chain(reversed(turns[:stop]), turns[stop:]))

    def _show(self) -> None:
        focus, shown = self._focus()
        rows = []
        for at, (place, html) in enumerate(self._code):
            visits = _latest(self._lines.get(place, {}), focus, shown)
            links = [at] if place in self._lines else None
            style = "cx-idle" * (place in self._valued and not visits)
            rows.append(Row(html, links, style, place[1], None, self._texts(visits, focus)))
        self.listings.fill(rows)
        self._draw()

    def _texts(self, visits: list[Visit], focus: Turn | None) -> list[tuple[str, str]]:
        is_now = bool(visits) and self._is_now(visits[0], focus)
        texts = [
            (("taken", "cx-taken") if each.value else ("not taken", "cx-passed"))
            if each.name == TEST
            else (f"{each.name} = {each.value:.6g}", "cx-now" * is_now)
            for each in visits[:_MOST_VALUES]
        ]
        if len(visits) > _MOST_VALUES:
            texts.append((f"and {len(visits) - _MOST_VALUES:,} more below", "cx-faint"))
        if visits and visits[0].body and not (is_now and self._loop):
            texts.append((f"in round {visits[0].round}", "cx-faint"))
        return texts

    def _is_now(self, visit: Visit, focus: Turn | None) -> bool:
        if self._loop or len(self._stops) == 1:
            return visit.body is self._loop
        return visit.turn is focus

    def _series(self, name: str) -> tuple[list[Visit], list[int], str, int | None]:
        """What to draw, with its positions, their noun, and the position of the step."""
        now, steps = self.round.value, {turn: at for at, turn in self._stops.items()}
        if name.endswith("[:]"):
            own = (each for each in self._own if steps.get(each.turn, now) == now)
            series = [each for each in own if each.name.startswith(name[:-2])]
            return series, list(range(len(series))), "entry", None
        series = [each for each in self._own if each.name == name]
        x = [steps.get(each.turn, 0) for each in series]
        if len(set(x)) < len(x):
            return series, list(range(len(series))), "call", None
        return series, x, self.round.description.lower(), now

    def _draw(self) -> None:
        series, x, axis, now = self._series(name := self.variable.value)
        step = max(-(-len(series) // _MOST_POINTS), 1)
        x, series = x[::step], series[::step]
        if self._band[0] != series:
            replicate = self.path.value // self._inspection.simulation.settings.paths
            self._band = series, self._inspection.follower(replicate).on_others(series)
        mine, labels = [each.value for each in series], (axis, name, f"path {self.path.value:,}")
        draw = partial(among_others, x, mine, self._band[1], labels, now)
        self._figure.value = picture(draw, height=2.2) if series else ""


def _latest(line: _ByTurn, focus: Turn | None, shown: list[Turn]) -> list[Visit]:
    """A line's last value of each name in the turn that is shown, if the path gets there then."""
    # In a recursion, the calls around the focus are shown too, and have the same lines.
    others = (turn for turn in shown if not (focus and turn.code is focus.code))
    visits = next((line[turn] for turn in (focus, *others) if turn in line), [])
    return list({visit.name: visit for visit in (*visits, *line.get(None, ()))}.values())
