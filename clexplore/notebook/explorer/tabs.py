"""The table of the explorer's tabs.

To add one, write a function from a run to a widget, as in `views.py`, and give it a row here.
It reads the run's frames and `run.inspection`.
"""

from collections.abc import Callable
from typing import NamedTuple

import ipywidgets as widgets

from clexplore.notebook.explorer.parameters import ParametersTab
from clexplore.notebook.explorer.parts import PartsTab
from clexplore.notebook.explorer.path import PathTab
from clexplore.notebook.explorer.regressions import RegressionsTab
from clexplore.notebook.explorer.views import (
    assembly_tab,
    greeks_tab,
    result_tab,
    source_tab,
    timings_tab,
)
from clexplore.runtime.recorded import Recorded
from clexplore.runtime.selection import NUMPY
from clexplore.simulate.run import Run


class Tab(NamedTuple):
    title: str
    make: Callable[..., widgets.Widget]
    """Called with the run or launch when the tab is first opened."""
    applies_to: Callable[[Recorded], bool]
    reruns: bool = False
    """If so, `make` also gets the explorer's `Followers`, to tell them of a new run."""


def _run_or_launch(_: Recorded) -> bool:
    return True


def _on_a_device(recorded: Recorded) -> bool:
    return recorded.device != NUMPY


def _run(recorded: Recorded) -> bool:
    return isinstance(recorded, Run)


def _run_with_greeks(recorded: Recorded) -> bool:
    return isinstance(recorded, Run) and recorded.inspection.has_greeks


def _run_of_a_model(recorded: Recorded) -> bool:
    return isinstance(recorded, Run) and recorded.inspection.model is not None


TABS = [
    Tab("Result", result_tab, _run),
    Tab("Greeks", greeks_tab, _run_with_greeks),
    Tab("Parts", PartsTab, _run),
    Tab("Path", PathTab, _run_of_a_model),
    Tab("Regressions", RegressionsTab, _run),
    Tab("Source", source_tab, _run_or_launch),
    Tab("Assembly", assembly_tab, _on_a_device),
    Tab("Timings", timings_tab, _run_or_launch),
    Tab("Parameters", ParametersTab, _run_of_a_model, reruns=True),
]
