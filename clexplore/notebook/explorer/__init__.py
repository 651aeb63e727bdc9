"""The explorer: a tab for each view of one run or launch. `tabs.py` lists them."""

import threading

import ipywidgets as widgets

from clexplore.display import cards
from clexplore.display.markup import notes, table
from clexplore.notebook.browser import ArrowKeys
from clexplore.notebook.explorer.parameters import Followers
from clexplore.notebook.explorer.tabs import TABS
from clexplore.notebook.panel import Panel, Saved, close_all
from clexplore.runtime.recorded import Recorded
from clexplore.simulate.run import Run

_MOST_SAVED_ROWS = 10


class Explorer(Saved):
    """The widget of `run.explore()`. A tab is made when first shown, since most are never."""

    def __init__(self, run: Recorded) -> None:
        super().__init__()
        self.run = run
        self._shown = [tab for tab in TABS if tab.applies_to(run)]
        self._heading, self._status = widgets.HTML(cards.heading(run.card)), widgets.HTML()
        self._chosen: dict[str, list[object]] = {}
        """By title, the choices in a tab of an earlier run."""
        self._filling = threading.RLock()
        titles = [tab.title for tab in self._shown]
        self.tabs = widgets.Tab([Panel() for _ in titles], titles=titles)
        self.show(ArrowKeys(self.press), self._heading, self._status, self.tabs)
        self.add_class("cx-explorer")
        self.tabs.observe(lambda _: self._fill(), "selected_index")
        self._fill()

    def _fill(self) -> None:
        with self._filling:
            page = self.tabs.children[self.tabs.selected_index]
            if len(page.children) == 1:
                page.show(waiting := widgets.HTML(notes(["Working…"])))
                page.attempt(lambda: page.show(self._made(self.tabs.selected_index)))
                page.show(*(each for each in page.children[1:] if each is not waiting))
                close_all(waiting)

    def _made(self, index: int) -> widgets.Widget:
        tab = self._shown[index]
        view = tab.make(self.run, *[Followers(self._replace, self._say)] * tab.reruns)
        if isinstance(view, Panel):
            view.choose(self._chosen.get(tab.title, []))
        return view

    def press(self, step: int, shift: bool) -> None:
        for view in self.tabs.children[self.tabs.selected_index].children[1:]:
            if isinstance(view, Panel):
                view.press(step, shift)

    def _say(self, text: str, is_old: bool) -> None:
        self._status.value = notes([text] * bool(text), "cx-concern" if is_old else "cx-note")

    def _replace(self, run: Recorded) -> None:
        with self._filling:
            self.run, self._heading.value = run, cards.heading(run.card)
            for tab, page in zip(self._shown, self.tabs.children, strict=True):
                for view in () if tab.reruns else page.children[1:]:
                    self._chosen[tab.title] = [each.value for each in getattr(view, "choices", ())]
                    page.show()
                    close_all(view)
            self._fill()

    def __repr__(self) -> str:
        return repr(self.run)

    def _repr_html_(self) -> str:
        run, rest = self.run, "`regressions` has them all."
        if not isinstance(run, Run):
            return cards.html(run.card, getattr(run, "source", None))
        fits = table(run.regressions, _MOST_SAVED_ROWS, rest=rest) * bool(
            run.inspection.regressions
        )
        hint = notes(["This is the explorer's static view. Run the cell to explore."])
        return cards.html(run.card, run.source, {"parts": run.parts}) + fits + hint
