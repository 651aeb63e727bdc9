"""The Regressions tab: each fit against its paths, and an overview of all."""

from collections.abc import Sequence
from functools import partial

import ipywidgets as widgets

from clexplore.display.markup import notes
from clexplore.notebook import plot
from clexplore.notebook.panel import Pages, Panel, row
from clexplore.notebook.picture import picture
from clexplore.regression.review import regressor_names
from clexplore.simulate.overlays import rivals_of
from clexplore.simulate.run import Run

_NONE, _COMPARED, _BY_ID = "nothing", "what the fit is compared with", "the value with this id:"
_MOST_IN_A_ROW = 8


class RegressionsTab(Panel):
    """Steps through the regressions, with a plot, coefficients and concerns for each."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run, self._graph = run, run.inspection.graph
        self._fits = list(run.inspection.regressions)
        if not self._fits:
            self.show(widgets.HTML(notes(["This model has no regression. cx.expect makes one."])))
            return
        self._facts, self._figures, self._terms = widgets.HTML(), widgets.HTML(), Pages()
        self.regression, steps = self.stepper(self._open, "Regression", len(self._fits))
        self.axis = widgets.Dropdown(description="Axis", layout={"width": "200px"})
        self.overlay = widgets.Dropdown(
            description="Overlay", layout={"flex": "1 1 300px", "min_width": "0"}
        )
        self.overlay_id = widgets.BoundedIntText(
            max=len(self._graph.nodes) - 1, layout={"width": "90px"}
        )
        self.when_changed(self._draw, self.axis, self.overlay, self.overlay_id)
        overview = widgets.HTML(picture(partial(plot.regressions, run), height=1.7))
        choices = row(self.axis, self.overlay, self.overlay_id)
        self.show(steps, self._facts, choices, self._figures, self._terms, overview)
        self.choices = [self.regression, self.axis, self.overlay, self.overlay_id]
        self._open()

    def press(self, step: int, shift: bool) -> None:
        for slider in self.choices[:1]:
            slider.value += step

    def _open(self) -> None:
        fit = self._fits[self.regression.value]
        names = regressor_names(self._graph.nodes[fit].attribute)
        axes: list[tuple[str, int | str]] = [(name, which) for which, name in enumerate(names)]
        axes.insert(len(axes) == 1, ("fitted", "fitted"))
        self._overlays = self._candidates(fit)
        with self.quietly():
            self._offer(self.axis, axes)
            self._offer(self.overlay, [(each, each) for each in (_NONE, *self._overlays, _BY_ID)])
        self._draw()

    def _offer(self, control: widgets.Dropdown, options: Sequence[tuple[str, object]]) -> None:
        values, chosen = [value for _, value in options], control.value
        control.options = options
        control.value = chosen if chosen in values else values[0]

    def _candidates(self, fit: int) -> dict[str, int]:
        """They go by the user's lines, so that a choice follows from date to date."""
        found = dict(zip([_COMPARED], rivals_of(self._graph, fit), strict=False))
        for value in self._run.inspection.values_near(self.regression.value):
            line = self._graph.line_of(value)
            found.setdefault(f"line {line.number}: {line.text[:70]}", value)
        return found

    def _draw(self) -> None:
        run, at, choice = self._run, self.regression.value, self.overlay.value
        self.overlay_id.layout.display = None if choice == _BY_ID else "none"
        overlay = self.overlay_id.value if choice == _BY_ID else self._overlays.get(choice)
        review, line = run.inspection.review(at, overlay), self._graph.line_of(self._fits[at])
        facts = " · ".join([f"{review.name}, line {line.number}", *review.facts(run.paths)])
        self._facts.value = notes([facts]) + notes(list(review.concerns()), "cx-concern")
        self._figures.value = picture(
            partial(plot.fit, run, at, self.axis.value, overlay),
            partial(plot.residuals, run, at, self.axis.value),
            height=3.0,
        )
        terms = review.coefficients
        if len(terms) <= _MOST_IN_A_ROW:
            self._terms.of_frame(terms.T.rename_axis(columns=None), index=False)
        else:
            self._terms.of_frame(terms, size=6)
