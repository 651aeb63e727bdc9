"""Ordinary Python, NumPy and pandas on parameters give what they give outside a model."""

import copy

import numpy as np
import pandas as pd
import pytest

import clexplore as cx

ARGUMENTS = {
    "dates": [1.0, 2.0, 4.0],
    "vols": np.array([0.2, 0.0, 0.3]),
    "spots": pd.Series([100.0, 50, 80], list("CAB"), name="spot"),
    "weights": pd.Series([0.3, 0.2, np.nan], list("ABC")),
    "curve": pd.DataFrame({"t": [1, 2, 4], "r": [0.01, 0.02, 0.03]}),
    "shift": 0.25,
    "missing": np.nan,
}


def lists(dates, shift, **_):
    dates += [8.0]
    dates.append(shift)
    return [
        *np.diff([0.0] + dates),  # noqa: RUF005
        sum(dates[1:] + [4.0]),  # noqa: RUF005
        dates.index(2.0),
        isinstance(dates, list),
        bool(dates),
    ]


def updates_in_helpers_and_views(shift, **_):
    def pay(account):
        account += shift

    cash = np.zeros((2, 2))
    pay(cash)
    for row in cash:
        row *= shift
    return cash.ravel()


def numpy_in_place(vols, **_):
    matrix, inverse = np.outer(vols, vols), np.ones(3)
    np.fill_diagonal(matrix, 1)
    np.divide(1, vols, out=inverse, where=vols > 0)
    np.cumsum(vols, out=vols)
    np.add.at(vols, [0, 0], 1)
    return [*matrix.ravel(), *inverse, *vols, ((vols > 0.1) + (vols > 0.2)).sum()]


def pandas_in_place(curve, spots, weights, shift, **_):
    curve.r += shift
    curve["discount"] = np.exp(-curve.t * curve.r)
    spots.loc["A"] = shift
    weights.fillna(7, inplace=True)
    return [*curve.sum(), *spots, *weights]


def labels(spots, weights, **_):
    joined = pd.DataFrame({"s": spots, "w": weights})
    return [
        *(spots * weights.fillna(1)).to_numpy(),
        *(spots + weights).iloc[:2],
        joined.prod(axis=1).sum(),
        np.mean(weights),
        *spots.clip(upper=90),
        spots.mul(weights)["A"],
        len(pd.concat([spots, weights])),
        spots.name == "spot",
    ]


def selections(spots, curve, missing, **_):
    chosen = curve.loc[lambda frame: frame.r > 0.015, "t"]
    return [
        spots[lambda s: s > 60].sum(),
        chosen.sum(),
        *np.arange(5)[curve.t.values],
        np.sum(curve, axis=0)["t"],
        pd.isna(missing),
    ]


@pytest.mark.parametrize(
    "function",
    [lists, updates_in_helpers_and_views, numpy_in_place, pandas_in_place, labels, selections],
)
def test_it_means_the_same_inside_a_model(function):
    @cx.model
    def model(dates, vols, spots, weights, curve, shift, missing, function=function):
        return function(**locals())

    expected = np.array(function(**copy.deepcopy(ARGUMENTS)), float)
    for _ in range(2):
        np.testing.assert_allclose(
            model(**ARGUMENTS).run(paths=1, device="numpy").summary["mean"], expected
        )


def test_renamed_axes_are_seen():
    model = cx.model(lambda x: x.index.name == "a")
    runs = (
        model(ARGUMENTS["spots"].rename_axis(name)).run(paths=1, device="numpy") for name in "ab"
    )
    assert [run.summary["mean"].iloc[0] for run in runs] == [1, 0]
