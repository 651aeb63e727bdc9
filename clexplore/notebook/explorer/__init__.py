"""The explorer: a tab for each view of one run or launch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as widgets

from clexplore.display import cards
from clexplore.notebook.explorer.parameters import ParametersTab
from clexplore.notebook.explorer.parts import PartsTab
from clexplore.notebook.explorer.regressions import RegressionsTab
from clexplore.notebook.explorer.views import greeks_tab, result_tab, source_tab, timings_tab
from clexplore.notebook.panel import Panel, close_all, stylesheet
from clexplore.simulate.run import Run

_OF_ANY: dict[str, Callable[[Any], Any]] = {"Source": source_tab, "Timings": timings_tab}
_OF_RUNS = {"Result": result_tab, "Parts": PartsTab, "Regressions": RegressionsTab, **_OF_ANY}


class Explorer(widgets.VBox):  # type: ignore[misc]
    """A tab is made when it is first shown. Only the Parameters tab replaces `run`."""

    def __init__(self, run: Any) -> None:
        self.run = run
        self._makers = dict(_OF_RUNS if isinstance(run, Run) else _OF_ANY)
        if getattr(run, "_greeks", None):
            self._makers = {"Result": result_tab, "Greeks": greeks_tab, **self._makers}
        if getattr(run, "_model", None) is not None:
            self._makers["Parameters"] = partial(ParametersTab, on_run=self._replace)
        self._heading = widgets.HTML(cards.heading(run._card()))
        self.tabs = widgets.Tab([Panel() for _ in self._makers], titles=list(self._makers))
        super().__init__([stylesheet(), self._heading, self.tabs])
        self.add_class("cx").add_class("cx-explorer")
        self.tabs.observe(lambda _: self._fill(), "selected_index")
        self._fill()

    def _fill(self) -> None:
        index = self.tabs.selected_index
        page, make = self.tabs.children[index], self._makers[self.tabs.titles[index]]
        if len(page.children) == 1:
            page.attempt(lambda: page.show(make(self.run)))

    def _replace(self, run: Run) -> None:
        self.run, self._heading.value = run, cards.heading(run._card())
        for title, page in zip(self.tabs.titles, self.tabs.children, strict=True):
            if title != "Parameters":
                stale = page.children[1:]
                page.show()
                for view in stale:
                    close_all(view)
        self._fill()

    def __repr__(self) -> str:
        """What a saved notebook shows, where widgets do not run."""
        return repr(self.run)
