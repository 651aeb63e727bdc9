"""The Parameters tab: a control for each parameter, which runs the model again."""

import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import ipywidgets as widgets
import numpy as np
from numpy.typing import NDArray

from clexplore.display import cards
from clexplore.display.markup import notes
from clexplore.graph.labels import is_within
from clexplore.muting import muted
from clexplore.notebook.panel import Panel, row
from clexplore.runtime.recorded import Recorded
from clexplore.simulate.run import Run
from clexplore.tracing.labelled import PANDAS
from clexplore.tracing.nesting import Nest
from clexplore.tracing.rebuilding import Rebuilder
from clexplore.tracing.tables import is_number, like, run_time_numbers

_PAUSE_SECONDS = 0.2
_MOST_CONTROLS = 40
"""For the numbers inside one parameter."""
_MOST_ITEMS = 10_000
"""A larger container has no controls."""

_Changes = dict[str, tuple[object, str]]
"""The value of each parameter that has moved, and that in words."""


class Followers(NamedTuple):
    """How the other tabs hear of a new run."""

    show: Callable[[Recorded], None]
    say: Callable[[str, bool], None]
    """Puts a sentence above them all, and whether it says that they are old."""


class ParametersTab(Panel):
    """Runs the model again after a pause in the changes."""

    def __init__(self, run: Run, followers: Followers) -> None:
        super().__init__()
        self._inspection, self._followers = run.inspection, followers
        self._changes: _Changes = {}
        self._shown = _in_words({})
        self._moves = 0
        self._running, self._saying = threading.Lock(), threading.Lock()
        self._result = widgets.HTML(cards.html(run.card))
        self.controls: dict[str, widgets.ValueWidget] = {}
        parameters, counts = run.inspection.parameters, run.inspection.counts
        self._nest, trace = Nest(parameters, _MOST_ITEMS), run.inspection.trace
        fixed = trace.opening.fixed(self._nest) if trace else set()
        self._leaves = {leaf.label: leaf for leaf in self._nest.inner if leaf not in fixed}
        rows = [each for name in parameters for each in self._rows(name, counts)]
        self.show(self._result, *rows or [widgets.HTML(notes(["This model has no parameters."]))])

    def _rows(self, name: str, counts: set[str]) -> list[widgets.HBox]:
        inside = [leaf for label, leaf in self._leaves.items() if is_within(label, name)]
        if not inside:
            return [self._row(name, self._nest.arguments[name], name in counts)]
        shown, rest = inside[:_MOST_CONTROLS], len(inside) - _MOST_CONTROLS
        rows = [self._row(leaf.label, leaf.value, leaf.label in counts) for leaf in shown]
        more = row(_label(name), widgets.Label(f"{rest:,} more: change them in the cell"))
        return rows + [more] * (rest > 0)

    def _arguments(self, changes: _Changes) -> dict[str, object]:
        values = {name: value for name, (value, _) in changes.items()}
        inner = {self._leaves[name]: values.pop(name) for name in changes if name in self._leaves}
        return Rebuilder(inner).arguments(self._nest) | values

    def _row(self, name: str, value: Any, is_count: bool) -> widgets.HBox:
        meaning: Callable[[Any], object] = lambda chosen: chosen  # noqa: E731
        label = f"{name} ="
        if isinstance(value, bool):
            controls = [widgets.Checkbox(value, indent=False)]
        elif isinstance(value, str):
            controls = [widgets.Text(value, continuous_update=False)]
        elif is_number(value) and math.isfinite(value):
            is_int = isinstance(value, int | np.integer)
            controls = _number_controls(value, abs(value), is_count and is_int)
            meaning = _whole_if_it_can_be if is_int else meaning
        elif (table := run_time_numbers(value)) is not None and np.isfinite(table).all():
            is_whole = table.dtype.kind != "f"
            label, meaning = f"{name} +", partial(_shifted, value, table)
            controls = _number_controls(0.0, float(np.abs(table).max()), is_count and is_whole)
        else:
            hint = widgets.Label(f"{type(value).__name__}: change it in the cell")
            return row(_label(name), hint)
        self.controls[name] = control = controls[-1]
        first = control.value

        def moved() -> None:
            self._changes[name] = meaning(control.value), f"{label} {control.value}"
            if control.value == first:
                del self._changes[name]
            self._moved()

        self.when_changed(moved, control)
        return row(_label(label.removesuffix(" =")), *controls)

    def _moved(self) -> None:
        with self._saying:
            self._moves += 1
            self._say_old("Running again.")
        threading.Timer(_PAUSE_SECONDS, self._settled, [self._moves]).start()

    def _settled(self, move: int) -> None:
        """The status line comes last, so that all that it tells of is already on the page."""
        with self._running:
            if move != self._moves:
                return
            changes = dict(self._changes)
            has_run = self.attempt(lambda: self._run_again(move, changes))
            with self._saying:
                if move != self._moves:
                    self._say_old("Running again.")
                elif not has_run:
                    self._say_old(f"The run with {_in_words(changes)} failed; Parameters says why.")
                else:
                    self._result.remove_class("cx-stale")
                    self._followers.say(f"With {self._shown}" * bool(changes), False)

    def _run_again(self, move: int, changes: _Changes) -> None:
        with muted():  # The card shows them.
            run = self._inspection.rerun(self._arguments(changes))
        if move == self._moves:
            self._followers.show(run)
            self._result.value, self._shown = cards.html(run.card), _in_words(changes)

    def _say_old(self, reason: str) -> None:
        self._result.add_class("cx-stale")
        self._followers.say(f"{reason} The tabs still show the run with {self._shown}.", True)


def _in_words(changes: _Changes) -> str:
    return ", ".join(words for _, words in changes.values()) or "the first values"


def _label(text: str) -> widgets.Label:
    return widgets.Label(text, layout={"min_width": "110px", "flex": "none"})


def _whole_if_it_can_be(number: float) -> float:
    """An int that stays one needs no new trace."""
    return int(number) if float(number).is_integer() else number


def _shifted(value: object, table: NDArray[Any], shift: float) -> object:
    """A table of ints stays one if it can, since they may be indices."""
    if table.dtype.kind == "f" or not float(shift).is_integer():
        return like(value, table + float(shift))
    moved: Any = like(value, table.astype(np.int64) + int(shift))
    return moved.astype(np.int64) if isinstance(moved, PANDAS) else moved


def _number_controls(value: float, reach: float, whole: bool) -> list[widgets.ValueWidget]:
    """A slider for nearby values, and a box for any value. The model gets the box's.

    The slider counts steps from the last value typed, as a browser would round the value itself.
    """
    step = 1 if whole else 10 ** math.floor(math.log10((reach or 1) / 50))
    count, centre = math.ceil((reach or 1) / step), value
    slider = widgets.IntSlider(
        min=-count + (whole and value > 0), max=count, readout=False, layout={"flex": "1 1 140px"}
    )
    box = (widgets.IntText if whole else widgets.FloatText)(
        value, step=step, layout={"width": "110px"}
    )

    def slid() -> float:
        moved = centre + slider.value * step
        return float(f"{moved:.14g}") if slider.value and not whole else moved

    def follow_box(_: object) -> None:
        nonlocal centre
        if box.value != slid():
            centre, slider.value = box.value, 0

    box.observe(follow_box, "value")
    slider.observe(lambda _: setattr(box, "value", slid()), "value")
    return [slider, box]
