"""The time of a step in the explorer, beside a plain matplotlib scatter, and the size of output."""

import io
import json
import time

import numpy as np
from matplotlib.figure import Figure

from benchmarks.measure import describe, timed
from clexplore.examples import asian, put


def open_tab(explorer, title: str):
    explorer.tabs.selected_index = explorer.tabs.titles.index(title)
    return explorer.tabs.children[explorer.tabs.selected_index].children[1]


def state_size(widget) -> int:
    own = len(json.dumps(widget.get_state(drop_defaults=True), default=str))
    return own + sum(map(state_size, getattr(widget, "children", ())))


def plain_scatter(seed: int) -> None:
    figure = Figure()
    figure.subplots().scatter(*np.random.default_rng(seed).normal(size=(2, 1500)))
    figure.savefig(io.BytesIO())


if __name__ == "__main__":
    print(describe("matplotlib"))
    explorer = put.run(paths=1e6).explore()
    sliders = open_tab(explorer, "Parts").part, open_tab(explorer, "Regressions").regression
    for slider in sliders:
        step = timed(lambda at, slider=slider: setattr(slider, "value", 4 * at + 1), repeats=11)
        print(f"a step to another {slider.description.lower()}: {1e3 * step.median:.0f} ms")
    print(f"one plain scatter plot: {1e3 * timed(plain_scatter).median:.0f} ms")
    long = asian(steps=34_000).run(paths=1000).explore()
    for title in long.tabs.titles[1:]:
        start = time.perf_counter()
        open_tab(long, title)
        print(
            f"opening {title} on {len(long.run.ssa):,} values: {time.perf_counter() - start:.2f} s"
        )
    parts = open_tab(long, "Parts")
    step = timed(lambda _: parts.press(1, False), repeats=11)
    print(f"a step to another round there: {1e3 * step.median:.0f} ms")
    for run in (put.run(paths=1e6), asian(steps=34_000).run(paths=1000)):
        card, widget = len(run._repr_html_() + repr(run)), state_size(run.explore())
        print(f"{len(run.ssa):,} values: card {card / 1e3:.0f} kB, explorer {widget / 1e3:.0f} kB")
