"""Each function runs once as a model and once as plain NumPy on each path's row."""

import numpy as np
import pandas as pd
import pytest

import clexplore as cx

ROWS = np.random.default_rng(5).normal(size=(40, 6)).round(1)
ROWS[0, 2] = ROWS[1, 0] = ROWS[1, 4] = np.nan
MATRIX = np.arange(36.0).reshape(6, 6) / 10
GRID = np.linspace(-1.5, 1.5, 7)
FINE = np.linspace(-2, 2, 101)


def in_place(x):
    s = np.ones(6)
    s *= x
    alias = s
    s += 1
    s[1:3] -= x[0]
    return alias


FUNCTIONS = {
    "sums": lambda x: [x.sum(), np.prod(x), x.mean(), sum(x), np.std(x), np.var(x, ddof=1)],
    "extremes": lambda x: [x.min(), np.max(x), np.argmax(x), x.argmin(), *np.maximum.accumulate(x)],
    "flags": lambda x: [(x > 0).any(), np.all(x > -1), (x > 0).sum(), (x[0] > 0) + (x[1] > 0)],
    "logic": lambda x: ((x > 0) & (x < 1)) | ~(x > -1) ^ np.logical_or(np.isnan(x), x),
    "running": lambda x: np.concatenate(
        [np.cumsum(x), x.cumprod(), np.diff(x), np.diff(x, 2, prepend=1)]
    ),
    "axes": lambda x: (
        np.stack([x.reshape(2, 3).sum(axis=0), x.reshape(3, 2).max(axis=-1)]).cumsum(1).T
    ),
    "products": lambda x: [
        *(MATRIX @ x),
        *(x @ MATRIX),
        x @ x,
        np.dot(x, GRID[:6]),
        *np.outer(x, x)[2],
    ],
    "matrices": lambda x: x.reshape(2, 3) @ x.reshape(3, 2),
    "sort": lambda x: [*np.sort(x), *np.sort(x[:5]), *np.sort(x.reshape(2, 3), axis=0).ravel()],
    "indexing": lambda x: [x[-1], *x[::2], *x[[4, 1]], *x[GRID[:6] > 0], *(x[:, None] * x[:2])[3]],
    "choices": lambda x: (
        np.select([x > 1, x > 0], [x, -x], 7) + np.where(x > 0, 1, x).clip(-1, 0.5)
    ),
    "arithmetic": lambda x: (
        x // 0.3 + x % -0.7 + 2**x + x**3 + abs(x) ** 0.5 + np.round(x * 3) + 1 / (4 + x)
    ),
    "interp": lambda x: [
        *np.interp(x, GRID, GRID**2),
        *np.interp(x, FINE, np.sin(FINE), left=9, right=8),
    ],
    "interp by path": lambda x: np.interp([0.2, -9, 9], GRID[:6], np.where(np.isnan(x), 0, x)),
    "search": lambda x: [
        *np.searchsorted(GRID, x),
        *np.searchsorted(FINE.round(2), x, side="right"),
    ],
    "in place": in_place,
}


@pytest.mark.filterwarnings("ignore")
def test_array_functions_have_numpys_meaning(either):
    model = cx.model(lambda x: {name: function(x) for name, function in FUNCTIONS.items()})
    run = model(cx.pathwise(ROWS)).run()
    everything = run._on_paths([value for _, value in run._simulation.graph.outputs])
    names = run.summary.index.str.partition("[").get_level_values(0)
    for name, function in FUNCTIONS.items():
        expected = [np.ravel(np.asarray(function(row), dtype=float)) for row in ROWS]
        np.testing.assert_allclose(everything[names == name].T, expected, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("size", range(1, 20))
def test_sort_of_any_length(size):
    rows = np.random.default_rng(size).normal(size=(50, size))
    run = cx.model(lambda x: np.sort(x))(cx.pathwise(rows)).run(device="numpy")
    np.testing.assert_array_equal(run.values("value"), np.sort(rows))


def test_zeros_take_item_assignment():
    @cx.model
    def walk(steps=3):
        s = cx.zeros((steps + 1, 2))
        for k in range(steps):
            s[k + 1] = s[k] + cx.normal(2)
        return s[-1]

    draws = cx.model(lambda: cx.normal((3, 2)).sum(axis=0)).run(paths=9, device="numpy")
    np.testing.assert_array_equal(
        walk.run(paths=9, device="numpy").values("value"), draws.values("value")
    )


@pytest.mark.filterwarnings("ignore")
def test_take(either):
    @cx.model
    def lookups(i, table=((1, 2), (3, 4), (5, 6))):
        return [*cx.take(table, i), cx.take(np.stack([i + 10, i + 20, i + 30]), i)]

    found = lookups(cx.pathwise([0, 2, -1, 3, 0.5, np.nan])).run().values("value")
    np.testing.assert_array_equal(found[:3], [[1, 2, 10], [5, 6, 32], [5, 6, 29]])
    assert np.isnan(found[3:]).all()


def test_tables_keep_pandas_indexing():
    curve = pd.Series([0.01, 0.02, 0.04], index=[1.0, 2.0, 5.0])
    loads = pd.DataFrame([[1.0, 2.0], [3.0, 4.0]], index=["a", "b"], columns=["x", "y"])

    def function(curve=curve, loads=loads, weights=pd.Series({"y": 10.0, "x": 100.0})):
        assert isinstance(curve, pd.Series) and isinstance(loads, pd.DataFrame)
        return [
            curve[2.0],
            curve.iloc[-1],
            curve.loc[1.0:2.0].sum(),
            loads["y"]["a"],
            loads.loc["b", "x"],
            loads.iloc[0, 1],
            loads.x.mean(),
            loads.sum()["y"],
            (loads @ weights)["b"],
            (loads * weights).loc["a", "x"],
            np.interp(3.0, curve.index, curve.to_numpy()),
            np.exp(-curve).iloc[0],
            curve.std(),
            np.linalg.det(loads),
            sum(curve),
            len(loads),
        ]

    model = cx.model(function)
    for changes in ({}, {"curve": curve * 2, "loads": loads + 1}):
        found = model(**changes).run(paths=1, device="numpy").summary["mean"]
        np.testing.assert_allclose(found, function(**changes), rtol=1e-14)


def test_tables_with_other_labels_are_refused():
    model = cx.model(lambda a=pd.Series({"x": 1.0}), b=pd.Series({"y": 1.0}): a * b)
    with pytest.raises(cx.Error, match="different labels"):
        model.run()


@pytest.mark.parametrize(
    "make",
    [
        np.copy,
        np.zeros_like,
        lambda counts: np.ones_like(cx.uniform(2), int),
    ],
)
def test_a_fraction_stored_among_integers_draws_a_warning(make):
    @cx.model
    def stored(counts=np.array([990, 500]), whole=True):
        array = make(counts)
        array[0] = np.minimum(cx.poisson(3), counts[1]) - 1 if whole else cx.uniform()
        return np.count_nonzero(array)

    assert 0 < stored.run(paths=100).summary["mean"].iloc[0] <= 2
    with pytest.warns(cx.ModelWarning, match="would drop the fraction"):
        stored(whole=False).run(paths=100)
