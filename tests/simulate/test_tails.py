"""Quantiles and shortfalls: their errors, and more values than are held at once."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import clexplore as cx
from clexplore.random import draws
from clexplore.simulate import tails

LEVELS = [0, 0.013, 0.3, 0.5, 0.975, 1]


@cx.model
def shapes():
    x = cx.normal()
    return {"signed": x * 1e-3, "ties": np.maximum(x, 0), "steps": np.floor(x), "same": 2.5}


@pytest.mark.parametrize("settings", [{}, {"precision": "single", "replicates": 2}])
def test_counting_gives_what_sorting_does(monkeypatch, settings):
    run = shapes.run(paths=5003, memory_limit="60kB", **settings)
    shortfall = run.expected_shortfall(LEVELS)
    expected = [np.quantile(run.values(name).astype(float), LEVELS) for name in run.summary.index]
    monkeypatch.setattr(tails, "_VALUES_AT_ONCE", 10)
    np.testing.assert_allclose(run.quantiles(LEVELS), expected, rtol=1e-14)
    pd.testing.assert_frame_equal(run.expected_shortfall(LEVELS), shortfall, rtol=1e-12)


def test_a_nan_spoils_a_counted_quantile(monkeypatch):
    monkeypatch.setattr(tails, "_VALUES_AT_ONCE", 10)
    with pytest.warns(cx.ModelWarning):
        run = cx.model(lambda: np.log(cx.normal() + 2)).run(paths=1000)
    assert run.quantiles().isna().all(axis=None)


def test_more_values_than_the_host_can_hold_are_refused():
    run = shapes.run(paths=1000)
    object.__setattr__(run._simulation.settings, "paths", 10**13)
    with pytest.raises(MemoryError, match=r"10,000,000,000,000 values takes 80 TB.*quantiles"):
        run.values("signed")


def test_a_sample_of_a_long_stream_is_taken_in_pieces(monkeypatch):
    run = shapes.run(paths=50_021, rng="mt19937")
    monkeypatch.setattr(draws, "_HOST_WORDS", 1000)
    value = run._simulation.graph.outputs[0][1]
    expected = run.values("signed")[:: run.inspection.sample.paths.step]
    np.testing.assert_allclose(run.inspection.sample.values([value])[0], expected, rtol=1e-12)


@pytest.fixture(params=["sorted", "counted"])
def route(request, monkeypatch):
    if request.param == "counted":
        monkeypatch.setattr(tails, "_VALUES_AT_ONCE", 1)


def test_standard_errors_are_those_of_a_normals_tails(route):
    run, levels = cx.model(lambda: cx.normal()).run(paths=200_000), np.array([0.05, 0.5, 0.99])
    share, z = np.minimum(levels, 1 - levels), abs(norm.ppf(levels))
    first, second = norm.pdf(z) - z * share, (1 + z**2) * share - z * norm.pdf(z)
    for measure, deviation, tolerance in [
        (run.quantiles, np.sqrt(share * (1 - share)) / norm.pdf(z), 0.25),
        (run.expected_shortfall, np.sqrt(second - first**2) / share, 0.06),
    ]:
        frame, plain = measure(levels, stderr=True), measure(levels)
        np.testing.assert_allclose(frame["stderr"], deviation / 200_000**0.5, rtol=tolerance)
        assert frame.index.names == ["output", "level"]
        assert (list(plain.index), list(plain.columns)) == (["value"], list(levels))
        np.testing.assert_array_equal(frame["value"], plain.iloc[0])


def test_the_ends_have_no_standard_error_and_a_constant_has_none_to_speak_of(route):
    run = shapes.run(paths=1000)
    for measure in run.quantiles, run.expected_shortfall:
        errors = measure([0, 0.9, 1], stderr=True)["stderr"]
        np.testing.assert_array_equal(errors["same"], [np.nan, 0, np.nan])


@pytest.mark.filterwarnings("ignore::clexplore.ModelWarning")
@pytest.mark.parametrize("precision", ["double", "single"])
def test_infinite_values_give_one_answer_by_every_route(either, route, precision):
    inf, levels = np.inf, [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]
    data = np.transpose([[3, -inf, 1, inf, 2], [inf] * 5, [1, 2, 3, inf, inf], [-inf] * 4 + [1]])
    run = cx.model(lambda x: x)(cx.pathwise(data)).run(precision=precision)
    quantiles = [[-inf, -inf, 1, 2, 3, inf, inf], [inf] * 7, [1, 1.4, 2, 3, inf, inf, inf]]
    shortfalls = [[-inf] * 3 + [inf] * 4, [inf] * 7, [1, 1, 1.2, inf, inf, inf, inf]]
    quantiles.append([-inf] * 6 + [1])
    shortfalls.append([-inf] * 5 + [1, 1])
    for measure, expected in (run.quantiles, quantiles), (run.expected_shortfall, shortfalls):
        np.testing.assert_allclose(measure(levels), expected)
        frame = measure(levels, stderr=True)
        assert frame["stderr"][np.isinf(frame["value"])].isna().all()


def test_stderr_is_true_or_false():
    with pytest.raises(cx.Error, match="stderr"):
        shapes.run(paths=10).quantiles(0.5, 0.95)
