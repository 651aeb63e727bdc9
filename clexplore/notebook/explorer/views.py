"""The Result, Greeks, Source, Assembly and Timings tabs."""

import base64
from functools import partial

import ipywidgets as widgets
import pandas as pd

from clexplore.display.cards import singles_first
from clexplore.display.markup import UNITS, notes, render
from clexplore.display.names import in_a_list
from clexplore.display.source import Source
from clexplore.kernels.launch import Launch
from clexplore.notebook import plot
from clexplore.notebook.panel import Pages, Panel, row
from clexplore.notebook.picture import picture
from clexplore.notebook.plot.matrix import height_for
from clexplore.notebook.plot.sensitivities import table_names
from clexplore.simulate.run import Run

_MOST_CHOICES = 500
_MOST_LADDERS = 4
_SCALES = [("Each parameter's own", "own"), ("Effect of a 1% rise", "percent")]


def result_tab(run: Run) -> Panel:
    panel, summary, figures = Panel(), run.summary, widgets.HTML()
    lists = run.inspection.list_names
    singles = [name for name in summary.index if not in_a_list(name)]
    names = list(dict.fromkeys([*singles, *lists, *summary.index[:_MOST_CHOICES]]))
    output = widgets.Dropdown(options=names, description="Output")

    def draw() -> None:
        views = (
            [plot.profile]
            if output.value not in summary.index
            else [plot.distribution, plot.convergence]
        )
        figures.value = picture(*(partial(view, run, output.value) for view in views))

    panel.when_changed(draw, output)
    rows = Pages().of_frame(singles_first(summary))
    panel.choices = [output, rows.page]
    panel.show(rows, widgets.HTML(notes(run.card.notes)), output, figures)
    panel.attempt(draw)
    return panel


def greeks_tab(run: Run) -> Panel:
    panel, greeks, view, rows = Panel(), run.greeks, widgets.HTML(), Pages()
    output = widgets.Dropdown(options=list(greeks.index.unique("output")), description="Output")

    def draw() -> None:
        rows.of_frame(singles_first(pd.DataFrame(greeks.xs(output.value))), size=20)
        ladders = (
            partial(plot.ladder, run, name, output.value)
            for name in table_names(run)[:_MOST_LADDERS]
        )
        view.value = "".join(picture(ladder, height=2.1, left=0.9) for ladder in ladders)

    panel.when_changed(draw, output)
    panel.choices = [output, rows.page]
    is_matrix = 1 < len(output.options) < len(greeks)
    matrix = _heat_map(run, panel) if is_matrix else []
    panel.show(widgets.HTML(notes(run.inspection.notes, "cx-concern")), *matrix, output, view, rows)
    draw()
    return panel


def _heat_map(run: Run, panel: Panel) -> list[widgets.Widget]:
    """The choice of its scale, which joins the panel's choices, and the picture."""
    scale, view = widgets.Dropdown(options=_SCALES, description="Scale"), widgets.HTML()

    def draw() -> None:
        matrix = partial(plot.risk_matrix, run, scale.value)
        view.value = picture(matrix, height=height_for(run), left=None)

    panel.when_changed(draw, scale)
    panel.choices.append(scale)
    draw()
    return [scale, view]


def source_tab(run: Run | Launch) -> Panel:
    panel = Panel()
    log = Pages().of_source(Source(run.log or "The compiler said nothing.", language="text"))
    panel.show(Pages().of_source(run.source), widgets.HTML(notes(["Build log"], "cx-heading")), log)
    return panel


def assembly_tab(run: Run | Launch) -> Panel:
    panel, columns = Panel(), {"OpenCL C": run.source, "The device's code": run.assembly}
    boxes = [
        widgets.VBox(
            [widgets.HTML(notes([title], "cx-heading")), Pages().of_source(source)],
            layout={"flex": "1 1 340px"},
        )
        for title, source in columns.items()
    ]
    panel.show(both := row(*boxes))
    both.layout.align_items = "flex-start"
    return panel


def timings_tab(run: Run | Launch) -> Panel:
    panel, link, events = Panel(), widgets.HTML(), run.events

    def export() -> None:
        data = base64.b64encode(run.chrome_trace().encode()).decode()
        link.value = render("download.html", data=data, name=f"{run.card.title}-trace.json")

    totals = events.groupby(["phase", "name"], sort=False).agg(
        count=("seconds", "size"), seconds=("seconds", "sum"), bytes=("bytes", "sum")
    )
    height = 1.1 + 0.2 * min(len(totals), 16)
    panel.show(
        widgets.HTML(render("timings.html", timings=run.timings)),
        widgets.HTML(picture(partial(plot.timeline, run), height=height, left=1.7)),
        Pages().of_frame(totals.sort_values("seconds", ascending=False), formats=UNITS),
        row(panel.button(export, "Export a Chrome trace"), link),
    )
    return panel
