"""The heat map of Greeks, and what the ladder and the card make of many or nested names."""

import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import clexplore as cx
from clexplore.display import cards
from clexplore.display.names import keys_of, table_of
from clexplore.notebook.explorer.views import greeks_tab
from clexplore.notebook.plot.matrix import height_for
from clexplore.notebook.plot.sensitivities import table_names
from tests.notebook.test_explorer import html, move, tab


def with_greeks(values, outputs, parameters, errors=0.0):
    """Stands in for a run. `values` has a row for each parameter, as the heat map has."""
    index = pd.MultiIndex.from_product([outputs, parameters], names=["output", "parameter"])
    values = np.array(values, float)
    columns = {"value": values.T.ravel(), "stderr": np.broadcast_to(errors, values.shape).T.ravel()}
    greeks = pd.DataFrame({**columns, "method": "any"}, index)
    return SimpleNamespace(greeks=greeks, inspection=SimpleNamespace(notes=[]))


def items(name, count):
    return [f"{name}[{at}]" for at in range(count)]


def drawn(run, scale="own"):
    figure = Figure((8.2, height_for(run)), layout="constrained")
    FigureCanvasAgg(figure)
    return cx.plot.risk_matrix(run, scale, figure.subplots())


def shares(ax):
    return ax.images[0].get_array().filled(np.nan)


def texts(artists):
    return [each.get_text() for each in artists]


def limits(ax):
    return [text for side in ax.child_axes for text in texts(side.get_yticklabels())]


def marked(ax, marker):
    (line,) = (each for each in ax.lines if each.get_marker() == marker)
    return {(round(y), round(x)) for x, y in line.get_xydata()}


@cx.model
def linear(a=200.0, b=-0.5, rates=pd.Series([4.0, 0.0], ["1Y", "1Y"])):
    first, second = rates.to_numpy()
    return {"x": 0.001 * a + 5 * b + first, "y": -0.004 * a + 2 * b + 2 * second}


def test_each_parameter_or_table_has_its_own_scale():
    ax = drawn(linear.run(4, greeks=True, device="numpy"))
    np.testing.assert_allclose(shares(ax), [[0.25, -1], [1, 0.4], [0.5, 0], [0, 1]])
    assert limits(ax) == ["±0.004", "±5", "±2"]
    assert texts(ax.texts)[:4] == ["0.001", "\N{MINUS SIGN}0.004", "5", "2"]
    low, zero, high = ax.images[0].to_rgba(np.array([-1.0, 0.0, 1.0]))
    assert zero[3] == 0 and low[2] > low[0] and high[0] > high[2]


def test_a_rise_of_one_percent_has_one_scale():
    ax = drawn(linear.run(4, greeks=True, device="numpy"), "percent")
    changes = np.array([[0.002, -0.008], [0.025, 0.01], [0.04, 0], [0, 0]])
    np.testing.assert_allclose(shares(ax), changes / 0.04)
    assert texts(ax.images[0].colorbar.ax.get_xticklabels())[2:] == ["0", "0.02", "0.04"]


def test_a_frames_columns_and_the_fields_of_a_list_are_units():
    labels = ["m[A, spot]", "m[A, vol]", "m[B, spot]", "m[B, vol]"]
    labels += ["t[0].strike", "t[0].size", "t[1].strike", "t[1].size"]
    ax = drawn(with_greeks([[1], [40], [2], [10], [3], [500], [6], [100]], ["x"], labels))
    assert texts(ax.get_yticklabels()) == [labels[at] for at in (0, 2, 1, 3, 4, 6, 5, 7)]
    assert limits(ax) == ["±2", "±40", "±6", "±500"]


def test_what_is_not_finite_or_is_noise_is_marked():
    values = [[np.nan, np.nan], [np.inf, 2], [0.1, 0], [0, 0]]
    ax = drawn(with_greeks(values, ["x", "y"], list("abcd"), errors=0.1))
    assert marked(ax, "x") == {(0, 0), (0, 1), (1, 0)}
    assert marked(ax, ".") == {(2, 0)}
    np.testing.assert_array_equal(shares(ax)[1:], [[np.nan, 1], [1, 0], [0, 0]])
    assert "NaN" in ax.get_title("left")


def test_a_large_matrix_loses_no_lone_entry_and_no_single_name():
    values = np.zeros((1000, 200))
    values[1, 1], values[2, 1], values[500, 100], values[998, 198], values[0] = -8, 7, np.nan, 2, 1
    ax = drawn(with_greeks(values, [*items("epe", 199), "cva"], ["vol", *items("curve", 999)]))
    assert sorted(shares(ax)[1:][shares(ax)[1:] != 0]) == [-1, 0.25]
    assert len(marked(ax, "x")) == 1
    assert texts(ax.get_yticklabels())[0] == "vol" and texts(ax.get_xticklabels())[-1] == "cva"
    assert "largest of" in ax.get_title("left")


def test_many_single_numbers_keep_their_own_scales():
    values = np.outer(10.0 ** np.arange(-30, 30), [1, -0.5])
    ax = drawn(with_greeks(values, ["x", "y"], [f"market.p{at}" for at in range(60)]))
    np.testing.assert_allclose(shares(ax), [[1, -0.5]] * 30)
    assert not limits(ax)


@pytest.mark.parametrize("name", ["e", "a very long name, in $ and US$, of something at risk"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (7, 3), (9, 3), (40, 5), (40, 46), (200, 1000)])
def test_labels_fit_the_figure_and_do_not_overlap(shape, name):
    outputs, parameters = shape
    values = np.random.default_rng(0).normal(size=shape[::-1]) * 1e-5
    ax = drawn(with_greeks(values, items(name, outputs), items(name, parameters)))
    ax.figure.canvas.draw()
    for labels in ax.get_xticklabels(), ax.get_yticklabels(), ax.texts:
        boxes = [each.get_window_extent() for each in labels]
        assert not any(first.overlaps(second) for first, second in itertools.pairwise(boxes))
        assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert parameters > 50 or len(ax.get_yticklabels()) == parameters


def test_an_unknown_scale_is_refused():
    with pytest.raises(cx.Error, match="Did you mean 'percent'"):
        cx.plot.risk_matrix(linear.run(2, greeks=True), "percents")


def test_users_labels_stay_text():
    run = with_greeks(np.eye(2), [r"$\bad$", "<b>x</b>"], [r"c[$\worse{$]", "c[<i>]"])
    page = html(greeks_tab(run))
    assert all(text in page for text in (r">$\bad$<", r">c[$\worse{$]<", "&lt;b&gt;x"))
    assert "<b>x" not in page and "<i>" not in page


def test_the_tab_has_a_heat_map_only_for_a_matrix_and_keeps_its_scale():
    for one in {"greeks": ["a"]}, {"greeks": True, "greeks_of": "x"}:
        assert "share of the largest" not in html(greeks_tab(linear.run(4, **one)))
    explorer = linear.run(4, greeks=["a", "b"]).explore()
    greeks = tab(explorer, "Greeks")
    assert "share of the largest" in html(greeks)
    greeks.choices[-1].value = "percent"
    move(explorer, a=300.0)
    assert "\N{MINUS SIGN}0.012" in html(tab(explorer, "Greeks"))


@pytest.mark.parametrize(
    ("label", "table", "keys"),
    [
        ("market.vol", "", []),
        ("market.curve[3]", "market.curve", ["3"]),
        ("trades[2].strike", "trades[:].strike", ["2"]),
        ("trades[2].curve[0.5]", "trades[:].curve", ["2", "0.5"]),
        ("legs[1][2]", "legs", ["1", "2"]),
        ("corr[NKY, SPX]", "corr", ["NKY, SPX"]),
        ("b[(0, 1]]", "b", ["(0, 1]"]),
        ("b[x[1].y]", "b", ["x[1].y"]),
    ],
)
def test_a_label_names_its_table(label, table, keys):
    assert (table_of(label), keys_of(label)) == (table, keys)


def test_ladders_of_nested_names():
    labels = ["m.vol", *items("m.curve", 2), "t[0].strike", "t[0].c[0]", "t[1].strike", "t[1].c[0]"]
    run = with_greeks(np.arange(7)[:, None], ["x"], labels)
    assert table_names(run) == ["m.curve", "t[:].strike", "t[:].c"]
    for table, values in {"m.curve": [1, 2], "t[:].strike": [3, 5], "t[1].c": [6]}.items():
        ax = cx.plot.ladder(run, table, ax=Figure().subplots())
        assert ax.patches[0].get_data().values.tolist() == values
    with pytest.raises(cx.Error, match="No table 'm' has Greeks"):
        cx.plot.ladder(run, "m")


def test_a_card_of_a_matrix_is_short_and_has_the_single_numbers():
    parameters = [*(f"trades[{at}].strike" for at in range(45)), "market.vol"]
    greeks = with_greeks(np.ones((46, 40)), items("epe", 40), parameters).greeks
    summary = pd.DataFrame({"mean": 1.0, "stderr": 0.1, "fitted": False}, items("epe", 40))
    card = cards.Card("book", [], pd.DataFrame({"seconds": [1.0]}), [], summary, greeks)
    assert len(cards.text(card).splitlines()) < 30
    assert "d epe[0] / d market.vol" in cards.text(card)
    assert "1,828 more in greeks" in cards.text(card)
