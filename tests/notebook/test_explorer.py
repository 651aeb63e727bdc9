import dataclasses
import json
import re
from types import SimpleNamespace
from xml.etree import ElementTree

import ipywidgets as widgets
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import clexplore as cx
from clexplore.examples import asian, claims, max_call, put, swap_cva
from clexplore.notebook.explorer import Explorer, parameters, tabs
from clexplore.runtime import selection
from clexplore.runtime.device import Health
from clexplore.simulate.inspection import Inspection
from tests.helpers import builds, price, wait_until
from tests.simulate import options


def descendants(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from descendants(child)


def html(widget):
    return "".join(each.value for each in descendants(widget) if isinstance(each, widgets.HTML))


def tab(explorer, title):
    explorer.tabs.selected_index = explorer.tabs.titles.index(title)
    page = explorer.tabs.children[explorer.tabs.selected_index]
    assert 'class="cx-problem"' not in html(page)
    return page.children[1]


def rows(view, pane):
    """The text, the links and the classes of each row of a listing."""
    found = ElementTree.fromstring(f"<div>{view.listings.panes[pane]}</div>")
    return [
        (" ".join(each.itertext()), set(each.get("data-links", "").split()), each.get("class"))
        for each in found
    ]


def choose(view, pane, text):
    (at, *_) = (at for at, row in enumerate(rows(view, pane)) if text in row[0].replace(" ", ""))
    view.listings.value = [pane, at]
    return rows(view, pane)[at]


def move(explorer, **values):
    before, controls = explorer.run, tab(explorer, "Parameters").controls
    for name, value in values.items():
        controls[name].value = value
    assert wait_until(lambda: "Running again" not in html(explorer))
    assert explorer.run is not before or "failed" in html(explorer)


@cx.model
def degenerate(level=2.0, kind="a", flag=True, table=(1.0, 2.0), payoff=abs):
    z = cx.normal()
    return {
        "flat": level,
        "none": cx.expect(z, [z], where=z > 99),
        "mean": cx.expect(z),
        "list": [z > 0, 1],
    }


@pytest.mark.parametrize(
    ("model", "paths", "device"),
    [
        (put, 5000, None),
        (max_call, 999, None),
        (swap_cva, 50, "numpy"),
        (asian, 1, None),
        (claims, 40, None),
        (degenerate, 30, None),
    ],
)
def test_every_tab_opens(model, paths, device):
    explorer = model.run(paths=paths, device=device).explore()
    for title in explorer.tabs.titles:
        for control in descendants(tab(explorer, title)):
            if isinstance(control, widgets.Dropdown):
                control.index = len(control.options) - 1
            elif title != "Parameters" and isinstance(control, widgets.IntSlider):
                control.value = control.max
        assert html(tab(explorer, title))


@pytest.mark.filterwarnings("ignore::clexplore.ModelWarning")
@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, 1e300, 0.0])
@pytest.mark.parametrize(("paths", "start"), [(1, 0), (1000, 0), (1000, 3), (1000, 700)])
def test_the_result_has_its_figures_whatever_the_numbers(odd, paths, start):
    x = np.where(np.arange(paths) < start, 0.0, odd)
    model = cx.model(lambda x: {"one": x, "list": [x, 2 * x]})(cx.pathwise(x))
    view = tab(model.run(device="numpy").explore(), "Result")
    assert html(view).count("<svg") == 1
    assert (f"no mean from path {start} on" in html(view)) != np.isfinite(odd)
    view.choices[0].value = "list"
    assert not view.problem.value


def test_hidden_tabs_compute_nothing():
    explorer = put.run(paths=100).explore()
    assert [len(page.children) for page in explorer.tabs.children] == [2, *[1] * 7]


def test_a_row_in_the_table_adds_a_tab():
    def count_tab(run):
        return widgets.HTML(f"{len(run.inspection.regressions)} regressions")

    tabs.TABS.append(tabs.Tab("Count", count_tab, lambda run: isinstance(run, cx.Run)))
    try:
        model = cx.model(lambda: cx.expect(z := cx.normal(), [z]) + cx.mean(z))
        explorer = model.run(paths=30, device="numpy").explore()
    finally:
        tabs.TABS.pop()
    assert tab(explorer, "Count").value == "1 regressions"


def test_a_line_shares_links_and_a_tint_with_its_ssa_and_its_c():
    parts = tab(put.run(paths=100).explore(), "Parts")
    parts.part.value = 1
    _, links, classes = choose(parts, 0, "cx.expect")
    for pane, call in ((1, "fitted"), (2, "fitted_1_order_3")):
        (row,) = (row for row in rows(parts, pane) if call in row[0])
        assert row[1] <= links and row[2] == classes


@pytest.mark.parametrize("part", [0, 1, 7])
def test_the_value_of_a_line_is_its_variable_even_if_the_next_part_has_it(part):
    run = put(dates=8).run(paths=100, greeks=True)
    parts = tab(run.explore(), "Parts")
    parts.part.value = part
    choose(parts, 0, "hold=cx.expect")
    assert run.ssa.loc[parts.value.value, ["name", "op"]].tolist() == ["hold", "fitted"]


@pytest.mark.parametrize("loop", [range, cx.range])
def test_a_loop_shows_once_with_its_round_to_choose(loop):
    @cx.model
    def walk():
        s = 0.0
        for _ in loop(200):
            s = s + cx.normal()
        return s

    parts = tab(walk.run(paths=100).explore(), "Parts")
    assert len(rows(parts, 1)) < 15
    choose(parts, 1, "normal(")
    parts.round.value = 98
    parts.press(1, False)
    draws = cx.model(lambda: cx.normal(200)).run(paths=100).values("value")
    assert f"<td>{draws[:, 99].mean():.6g}</td>" in html(parts)


def test_the_costly_line_has_the_largest_share():
    @cx.model
    def uneven():
        x = cx.normal()
        y = x + 1
        for _ in cx.range(1000):
            y = np.sin(y)
        return y

    texts = [row[0] for row in rows(tab(uneven.run(paths=9).explore(), "Parts"), 0)]
    assert ["np.sin" in text for text in texts if re.search(r"(9\d|100)%", text)] == [True]


def test_a_path_shows_its_values_and_its_branches_round_by_round():
    def ratchet(z):
        best = 0.0
        for step in cx.range(3):
            if z[step] > best:
                best = z[step]
        return best

    data = cx.pathwise(np.array([[0.0, 0, 0], [2.5, 1, 4.5]]))
    view = tab(cx.model(ratchet)(data).run().explore(), "Path")
    next(each for each in buttons(view) if each.description == "Best").click()
    choose(view, 0, "best=z[")
    seen = []
    for _ in range(3):
        seen.append([(text.split()[-1], "idle" in style) for text, _, style in rows(view, 0)[3:5]])
        view.press(1, False)
    assert (view.path.value, "not taken" in view.listings.panes[0]) == (1, False)
    assert [each[1] for each in seen] == [("2.5", False), ("z[step]", True), ("4.5", False)]
    assert "path 1" in html(view)


def path_tab(function, *numbers):
    return tab(cx.model(function)(cx.pathwise(np.array([numbers]))).run().explore(), "Path")


def beside(view, step, *lines):
    """The first value beside each of these lines at a step, or None if the line is greyed."""
    view.round.value = step
    found = []
    for line in lines:
        (html,) = (
            each
            for each in ElementTree.fromstring(f"<div>{view.listings.panes[0]}</div>")
            if line in "".join(each.find("*[@class='cx-text']").itertext())
        )
        values = html.find("*[@class='cx-values']")
        found.append(None if "idle" in html.get("class") else values[0].text)
    return found


@pytest.mark.parametrize("loop", [range, cx.range])
def test_the_values_beside_nested_loops_are_of_one_outer_round(loop):
    def nested(z):
        c = 0.0
        for i in loop(3):
            a = z[i]
            if a > 0:
                for j in loop(2):
                    b = a + j
                    c = c + b
            d = 2 * a
        return c + d

    view = path_tab(nested, 10.0, -1, 30)
    lines = "a = z", "b = a", "d = 2"
    choose(view, 0, "a=z[")
    assert [beside(view, step, *lines) for step in range(3)] == [
        ["a = 10", "b = 11", "d = 20"],
        ["a = -1", None, "d = -2"],
        ["a = 30", "b = 31", "d = 60"],
    ]
    choose(view, 0, "b=a+j")
    assert [beside(view, step, *lines) for step in range(view.round.max + 1)] == [
        [f"a = {a}", f"b = {a + j}", f"d = {2 * a}"] for a in (10, 30) for j in (0, 1)
    ]


@pytest.mark.parametrize("loop", [range, cx.range])
def test_a_helper_with_several_callers_is_stepped_call_by_call(loop):
    def doubled(x):
        twice = 2 * x
        if x > 10:
            twice = x + x
        return twice

    def halved(x):
        half = x / 2
        return -half

    def model(z):
        total = doubled(z[0]) + halved(z[0]) + halved(8)
        for i in loop(2):
            total += doubled(z[0] + 10 + i)
        for i in loop(2):
            total += doubled(z[0] + 1 + i)
        return total

    view = path_tab(model, 1.0)
    choose(view, 0, "twice=2*x")
    assert (view.round.description, view.round.max) == ("Call", 4)
    assert view.children[2].layout.visibility == "visible"
    assert [beside(view, step, "= 2 * x", "x + x") for step in range(5)] == [
        [f"twice = {2 * x}", f"twice = {2 * x}" if x > 10 else None] for x in (1, 11, 12, 2, 3)
    ]
    assert ">call<" in html(view)
    choose(view, 0, "half=x/2")
    assert [beside(view, step, "-half") for step in (0, 1)] == [["return = -0.5"], ["return = -4"]]


@pytest.mark.parametrize("name", ["price [USD]", "price[USD]"])
def test_a_list_does_not_hide_a_price_with_brackets(name):
    run = cx.model(lambda: {"m": cx.normal(30), name: 7.5}).run(paths=2, device="numpy")
    assert run.card.results[0][0] == name


def test_a_price_with_a_unit_in_brackets_is_no_list():
    model = cx.model(lambda k=2.0: {"m": cx.normal(3), "price [USD]": 3 * k})
    run = model.run(paths=2, device="numpy", greeks=True)
    assert run.inspection.list_names == ["m"]
    assert run.greeks["value"].to_dict() == {("price [USD]", "k"): 3}


def test_the_band_is_of_the_paths_that_get_there():
    def model(x):
        y = 0.0
        if x > 0:
            y = 2 * x
        return y

    inspection = cx.model(model)(cx.pathwise(np.array([1.0, -1, 3]))).run().inspection
    visit = [each for each in inspection.followed(0) if each.name == "y"][-1]
    np.testing.assert_array_equal(inspection.follower().on_others([visit]), [[2, np.nan, 6]])


def test_a_poor_fit_is_flagged_in_words():
    def concerns(order, regressors=1, paths=9000):
        model = cx.model(
            lambda: cx.expect((z := cx.normal()) ** 2 + cx.normal(), [z] * regressors, order=order)
        )
        return " ".join(model.run(paths=paths, device="numpy").inspection.review(0).concerns())

    assert concerns(2) == ""
    assert "misses the binned mean" in concerns(1)
    assert "3 of the 6 terms add nothing" in concerns(2, regressors=2)
    assert "Only 9 paths" in concerns(2, paths=9)


def test_the_payoff_can_be_laid_over_every_fit():
    @cx.model
    def early(dates=40):
        prices = 40 * np.exp(0.05 * np.cumsum(cx.normal(dates)))
        payoffs = np.maximum(40 - prices, 0)
        value = payoffs[-1]
        for date in reversed(range(dates - 1)):
            value = np.where(
                payoffs[date] > 0.99 * cx.expect(value, [prices[date]]), payoffs[date], value
            )
        return value

    for run in early.run(paths=500), put(dates=5).run(paths=500, greeks=True):
        for at in range(len(run.regressions)):
            review = run.inspection.review(at, run.inspection.values_near(at)[0])
            np.testing.assert_allclose(review.overlay.clip(0), (40 - review.regressors[0]).clip(0))
    view = tab(run.explore(), "Regressions")
    view.overlay.index = 1
    for _ in range(3):
        view.press(1, False)
        assert ">payoff<" in html(view)


def test_the_payoff_is_found_beside_a_fit_in_units_of_a_numeraire():
    def model():
        s = np.exp(cx.normal())
        pay, numeraire = np.maximum(1 - s, 0), np.exp(0.1 * s)
        hold = cx.expect(s * cx.uniform(), [s])
        return np.where(pay > hold * numeraire, pay, 0)

    inspection = cx.model(model).run(paths=50, device="numpy").inspection
    assert inspection.names[inspection.values_near(0)[0]] == "pay"


def test_a_regressor_called_spread_or_share_is_a_plain_number():
    def model(spread, share):
        return cx.expect(0.002 * spread + 0.25 * share, [spread, share], order=1)

    data = map(cx.pathwise, np.random.default_rng(0).normal(size=(2, 50)))
    text = html(tab(cx.model(model)(*data).run().explore(), "Regressions"))
    assert "<b>spread</b>" in text and "<td>0.002</td><td>0.25</td>" in text


def test_a_long_table_has_pages():
    run = cx.model(lambda: {"list": np.arange(100.0) + 0 * cx.normal(), "price": 7.5}).run(paths=2)
    view = tab(run.explore(), "Result")
    assert html(view).index("price") < html(view).index("list[0]")
    view.choices[1].value = 9
    assert "list[99]" in html(view)


def test_a_burst_of_moves_runs_only_the_last_and_builds_nothing(device, monkeypatch):
    monkeypatch.setattr(parameters, "_PAUSE_SECONDS", 1.0)
    first, reruns, rerun = put.run(paths=3000, seed=5), [], Inspection.rerun
    monkeypatch.setattr(Inspection, "rerun", lambda *given: reruns.append(1) or rerun(*given))
    explorer = first.explore()
    controls = tab(explorer, "Parameters").controls
    cx.use("numpy")
    latest = put(spot=1).run(paths=5)
    for spot in (37, 38, 39):
        controls["spot"].value = spot
    assert "still show the run with the first values" in html(explorer)
    assert wait_until(lambda: explorer.run is not first)
    assert (len(reruns), builds(explorer.run), cx.last()) == (1, 0, latest)
    assert price(explorer.run) == price(put(spot=39).run(paths=3000, seed=5, device=device))


def test_a_move_keeps_the_step_in_each_tab_and_leaves_no_closed_widget_in_use():
    explorer = put(dates=6).run(paths=500).explore()
    tab(explorer, "Parts").part.value = 3
    tab(explorer, "Regressions").regression.value = 2
    tab(explorer, "Path").path.value = 77
    move(explorer, spot=37.25)
    move(explorer, vol=0.3)
    assert "With spot = 37.25, vol = 0.3" in html(explorer)
    assert price(explorer.run) == price(put(dates=6, spot=37.25, vol=0.3).run(paths=500))
    assert tab(explorer, "Parts").part.value == 3
    assert tab(explorer, "Regressions").regression.value == 2
    assert tab(explorer, "Path").path.value == 77
    assert widgets.Widget.get_manager_state(drop_defaults=False)["state"]


SCALE, WEIGHTS = 2.0, np.array([1.0])


def scaled(x):
    return SCALE * x


def test_a_move_picks_up_nothing_that_has_changed_since(monkeypatch):
    def model(level=1, steps=2, table=np.array([10.0, 20.0])):
        return sum(scaled(level) for _ in range(steps)) * WEIGHTS[0] + table.sum()

    explorer = cx.model(model).run(paths=1, device="numpy").explore()
    monkeypatch.setitem(globals(), "SCALE", 1000.0)
    model.__defaults__[2][0] = 5000
    move(explorer, level=1.5, steps=3)
    assert explorer.run.summary["mean"].item() == 2 * 1.5 * 3 + 30
    WEIGHTS[0] = 7
    try:
        move(explorer, level=4, steps=2)
        assert explorer.run.summary["mean"].item() == 2 * 4 * 2 + 30
        move(explorer, steps=5)
    finally:
        WEIGHTS[0] = 1
    assert "has changed since its run" in html(explorer)
    assert "The tabs still show the run with level = 4.0." in html(explorer)


class Desk:
    __slots__ = ("limit",)

    def scale(self):
        return SCALE

    @property
    def scaled(self):
        return scaled(1)


@pytest.mark.parametrize("change", range(6))
def test_a_change_that_only_the_new_trace_would_read_is_refused(monkeypatch, change):
    desk, table, frame, cache = Desk(), np.ones(3), pd.DataFrame({"a": [1.0]}), {}
    frame["when"] = pd.date_range("2020", periods=1, tz="UTC")
    frame["month"] = pd.period_range("2020", periods=1, freq="M")
    desk.limit, terms = 1.0, SimpleNamespace(fee=1.0)

    def model(steps=2):
        total = sum(cache.setdefault(at, 1.0) for at in range(steps))
        if steps > 2:
            total += desk.scale() + desk.scaled + desk.limit + table[2] + frame["a"][0] + terms.fee
        return total

    inspection = cx.model(model).run(paths=1, device="numpy").inspection
    assert [inspection.rerun({"steps": n}).summary["mean"].item() for n in (3, 4)] == [11, 12]
    [
        lambda: monkeypatch.setitem(globals(), "SCALE", 5.0),
        lambda: monkeypatch.setattr(Desk, "scale", lambda _: 5.0),
        lambda: setattr(desk, "limit", 5.0),
        lambda: table.fill(5),
        lambda: frame.replace(1.0, 5.0, inplace=True),
        lambda: setattr(terms, "fee", 5.0),
    ][change]()
    with pytest.raises(cx.Error, match="has changed since its run"):
        inspection.rerun({"steps": 5})


def test_a_table_of_indices_stays_whole_when_it_moves():
    model = cx.model(lambda at=np.array([0, 1]): np.array([1.0, 10, 100])[at].sum())
    explorer = model.run(paths=1, device="numpy").explore()
    move(explorer, at=1)
    assert explorer.run.summary["mean"].item() == 110


def test_an_error_in_a_callback_appears_in_the_widget_as_text():
    @cx.model
    def hostile(level=1.0):
        if level > 1:
            raise ValueError("<b>too high</b>")
        return level

    view = tab(hostile.run(paths=1, device="numpy").explore(), "Parameters")
    view.controls["level"].value = 2
    assert wait_until(lambda: "ValueError: &lt;b&gt;too high" in view.problem.value)


def statuses(explorer):
    """Collects each status line with the Parameters tab as it stood at that moment."""
    seen, view, status = [], tab(explorer, "Parameters"), explorer.children[-2]
    status.observe(lambda change: seen.append((change.new, html(view))), "value")
    return seen


def fussy(level=1.0):
    if level > 100:
        raise ValueError("too high")
    return 1000 + level


@pytest.mark.parametrize(
    ("level", "status", "shown"), [(200, "failed", "too high"), (7, "With level = 7", "1007")]
)
def test_the_status_line_tells_of_nothing_before_it_is_shown(level, status, shown):
    explorer = cx.model(fussy).run(paths=1, device="numpy").explore()
    seen = statuses(explorer)
    move(explorer, level=level)
    assert wait_until(lambda: len(seen) == 2)
    assert status in seen[1][0]
    assert shown in seen[1][1].replace(",", "")


@pytest.mark.parametrize(
    ("level", "owner", "method"),
    [(200, Inspection, "rerun"), (7, Inspection, "rerun"), (7, Explorer, "_replace")],
)
def test_a_run_that_a_move_overtakes_does_not_end_the_wait(monkeypatch, level, owner, method):
    original = getattr(owner, method)

    def overtaken(*given):
        control.value = 3
        return original(*given)

    monkeypatch.setattr(owner, method, overtaken)
    explorer = cx.model(fussy).run(paths=1, device="numpy").explore()
    seen, control = statuses(explorer), tab(explorer, "Parameters").controls["level"]
    move(explorer, level=level)
    assert wait_until(lambda: "With level = 3" in seen[-1][0])
    assert all("Running again" in status for status, _ in seen[:-1])
    assert explorer.run.summary["mean"].item() == 1003
    assert "too high" not in html(explorer)


def test_names_and_source_text_are_escaped():
    @cx.model
    def hostile():
        z = cx.normal()
        return {"<script>$_{": cx.expect(z, [z], name="<script>$^$")}  # <script>

    explorer = hostile.run(paths=99, device="numpy").explore()
    for title in explorer.tabs.titles:
        view = tab(explorer, title)
        panes = view.listings.panes if hasattr(view, "listings") else []
        assert "<script>" not in html(view) + "".join(panes)
    assert "&lt;script&gt;$^$" in html(explorer)


def test_a_displayed_run_is_small_whatever_the_graph():
    run = asian(steps=34_000).run(paths=16)
    assert len(run.ssa) > 200_000
    assert len(run._repr_html_() + repr(run)) < 200_000
    many = cx.model(lambda: cx.normal(5000)).run(paths=2, device="numpy")
    assert len(many._repr_html_() + repr(many) + html(many.explore())) < 200_000


def test_every_plot_draws_on_the_axes_that_it_is_given():
    run = swap_cva.run(paths=2000, greeks=True)
    arguments = {"histogram": [run, 100], "comparison": [cx.compare(swap_cva, paths=[10, 20])]}
    arguments |= dict.fromkeys(("pairs", "quantiles"), (cx.random.Philox(), 1000))
    arguments["sweep"] = [swap_cva.sweep({"vol": [0.01, 0.02], "hazard": [0.1]}, paths=99)]
    for name in set(cx.plot.__all__) - {"effects", "heat_map"}:  # These are with the tuner.
        ax = Figure().subplots()
        assert getattr(cx.plot, name)(*arguments.get(name, [run]), ax=ax) is ax
        assert ax.has_data() and ax.get_xlabel()
    x, y = cx.plot.convergence(run, ax=Figure().subplots()).lines[0].get_data()
    np.testing.assert_allclose(y[5], run.values("cva")[: x[5]].mean())


def test_convergence_lays_runs_over_each_other_with_the_errors_of_their_methods():
    methods = {}, {"rng": "sobol"}, {"antithetic": True}, {"controls": {"stock": 100}}
    runs = [options.call.run(4096, device="numpy", **each) for each in methods]
    ax = cx.plot.convergence(runs, ax=Figure().subplots())
    labels = [each.get_text() for each in ax.get_legend().get_texts()]
    assert labels == ["philox", "sobol", "philox, antithetic", "philox, controls"]
    for line, band, method in zip(ax.lines, ax.collections, methods, strict=True):
        (x, y), corners = line.get_data(), band.get_paths()[0].vertices
        short = options.call.run(x[-12], device="numpy", **method).summary.loc["price"]
        tolerance = 0.02 if "controls" in method else 1e-9  # Its weight is the whole run's.
        assert y[-12] == pytest.approx(short["mean"], rel=tolerance)
        width = np.ptp(corners[corners[:, 0] == x[-12], 1])
        assert width == pytest.approx(4 * short["stderr"], rel=tolerance)
    fitted = {"a $ sign": put(dates=3).run(999, rng="sobol", device="numpy"), "plain": runs[0]}
    ax = cx.plot.convergence(fitted, "price", Figure().subplots(), against="seconds")
    seconds = runs[0].timings["seconds"].sum()
    assert ax.get_xlabel() == "seconds" and ax.lines[1].get_xdata()[-1] == pytest.approx(seconds)
    with pytest.raises(cx.Error, match="'seconds'"):
        cx.plot.convergence(runs, against="second")


def test_the_explorer_opens_runs_in_sets_and_with_held_fits():
    fitted = put(dates=3).run(2000, rng="sobol", device="numpy")
    held = put(dates=3).run(2000, seed=1, antithetic=True, fits=fitted, device="numpy")
    for explorer in fitted.explore(), held.explore():
        assert all(html(tab(explorer, title)) for title in explorer.tabs.titles)


def test_compare():
    frame = cx.compare(asian, devices=[None, "numpy"], precisions=["double", "single"], paths=500)
    assert frame["precision"].tolist() == ["double", "single"] * 2
    assert frame["mean"][0] == price(asian.run(paths=500))
    assert abs(frame["difference"][2]) < 1e-12 < abs(frame["difference"][1]) < 1e-4
    assert not frame["build"].any()


def test_the_chrome_trace_holds_every_event(tmp_path):
    run = put(dates=3).run(paths=100)
    run.chrome_trace(tmp_path / "trace.json")
    spans = [
        row
        for row in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
        if row["ph"] == "X"
    ]
    assert [row["name"] for row in spans] == run.events["name"].tolist()
    np.testing.assert_allclose([row["dur"] for row in spans], 1e6 * run.events["seconds"])


def buttons(picker):
    return [each for each in descendants(picker) if isinstance(each, widgets.Button)]


def test_the_picker_and_use_follow_each_other(device):
    picker = cx.DevicePicker()
    own, interpreter = buttons(picker)[selection.all_devices().index(device)], buttons(picker)[-1]
    interpreter.click()
    assert (selection.resolve(), own.description, interpreter.description) == (
        "numpy",
        "Use",
        "Current",
    )
    cx.use(device.full_name)
    assert (own.description, interpreter.description) == ("Current", "Use")
    assert "device_sizeof(float)" in html(picker)
    picker.close()


def test_the_pickers_switch_and_use_follow_each_other():
    picker = cx.DevicePicker()
    (switch,) = (each for each in picker.children[-1].children if each.description == "Fast maths")
    assert not switch.value
    switch.value = True
    buttons(picker)[-1].click()
    assert cx.model(lambda: cx.normal()).run(paths=10).fast
    cx.use(fast=False)
    assert (switch.value, selection.resolve()) == (False, "numpy")
    picker.close()


def test_the_picker_chooses_the_precision():
    picker, model = cx.DevicePicker(), cx.model(lambda: cx.normal())
    (choice,) = (each for each in descendants(picker) if isinstance(each, widgets.Dropdown))
    choice.value = "single"
    cx.use("numpy")
    assert [model.run(9, precision=each).precision for each in (None, "double")] == [
        "single",
        "double",
    ]
    cx.use(None)
    assert (choice.index, model.run(9).precision) == (0, "double")
    with pytest.raises(cx.Error, match="Did you mean 'single'"):
        cx.use(precision="singel")
    picker.close()


def test_the_picker_with_no_usable_device(device, monkeypatch):
    broken = dataclasses.replace(device, health=Health("<i>no back end</i>", {}))
    for module in (selection, cx.runtime.inventory):
        monkeypatch.setattr(module, "all_devices", lambda: [broken])
    picker = cx.DevicePicker()
    assert buttons(picker)[0].disabled
    assert "&lt;i&gt;no back end" in html(picker)
    assert "pocl-cpu" in html(picker)
    picker.close()


def test_greeks_have_a_tab_with_ladders_and_adjoint_parts_are_marked(shell):
    cell = "%%clkernel --greeks a,b\ndef f(a=1.0, b=(1.0, 2.0), c=3):\n    return a * b.sum() * c"
    run = shell.run_cell(cell).result
    assert run.greeks["value"].tolist() == pytest.approx([9, 3, 3])
    assert "d value / d b[1]" in run._repr_html_()
    explorer = run.explore()
    assert "entry of b" in html(tab(explorer, "Greeks"))
    assert "adjoint, marked" in html(tab(explorer, "Parts"))
