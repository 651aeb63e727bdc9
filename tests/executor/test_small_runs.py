"""Standard errors of runs with few paths."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import clexplore as cx
from clexplore.examples import put
from clexplore.executor.schedule import most_groups, most_sections, tile_schedule
from clexplore.executor.statistics import even_edges, section_edges
from tests.helpers import as_gpu, builds

pytestmark = pytest.mark.xdist_group("cluster")


@cx.model
def linear(rows=cx.pathwise(np.zeros((1, 2))), a=1.0, bumped=2.0, table=(1.0, 2.0, 4.0)):
    """Each way to a Greek: a sum, a bump, an index by path, and an index by round."""
    x, index = rows
    total = a * x + float(bumped) * x**2 + cx.take(table, index) * x
    for k in cx.range(3):
        total = total + table[k] * np.sin(x * k)
    return total


def data_and_slopes(paths):
    rng = np.random.default_rng(paths)
    x, index = rng.normal(size=paths), rng.integers(3, size=paths)
    slopes = [x, x**2, *((index == k) * x + np.sin(x * k) for k in range(3))]
    return cx.pathwise(np.stack([x, index], axis=1)), np.array(slopes)


def error_of(slopes):
    """From the mean square between groups, as in an analysis of variance."""
    count = min(len(slopes), 32)
    groups = np.split(slopes, np.arange(1, count) * len(slopes) // count)
    between = sum(len(each) * (each.mean() - slopes.mean()) ** 2 for each in groups) / (count - 1)
    return np.sqrt(between / len(slopes))


@pytest.fixture(scope="module")
def routes(device, second, gpu_form, device_without_double):
    return {
        "interpreter": {"device": "numpy"},
        "vectors": {},
        "single": {"precision": "single"},
        "no double": {"device": device_without_double},
        "gpu": {"device": gpu_form},
        "gpu of 128": {"device": as_gpu(device, 128)},
        "devices": {"device": [device, second, gpu_form]},
    }


@pytest.fixture(
    params=[
        *("interpreter", "vectors", "single", "no double", "gpu", "gpu of 128"),
        *("devices", "cluster"),
    ]
)
def route(request, routes):
    if request.param == "cluster":
        return {"client": request.getfixturevalue("client")}
    return routes[request.param]


def assert_right(run, slopes):
    tolerance = 1e-7 if run.precision == "double" else 2e-3
    assert list(run.greeks["method"]) == ["adjoint", "bump", *["adjoint"] * 3]
    np.testing.assert_allclose(run.greeks["value"], slopes.mean(axis=1), atol=tolerance / 10)
    np.testing.assert_allclose(run.greeks["stderr"], list(map(error_of, slopes)), rtol=tolerance)
    values = np.array([1, 2, 1, 2, 4]) @ slopes
    expected = values.mean(), values.std(ddof=1) / np.sqrt(len(values))
    np.testing.assert_allclose(run.summary.iloc[0, :2].astype(float), expected, rtol=tolerance)


def test_every_route_gives_the_error_of_the_paths_slopes(route):
    for paths in (2, 3, 17, 32, 33, 100, 128, 129, 256, 515, 1000, 4096, 4097, 9999):
        rows, slopes = data_and_slopes(paths)
        assert_right(linear(rows).run(greeks=True, **route), slopes)


@pytest.mark.parametrize("name", ["vectors", "gpu"])
@pytest.mark.parametrize("paths", [700, 9999])
def test_batches_give_the_same_error(routes, name, paths):
    rows, slopes = data_and_slopes(paths)
    model, where = linear(rows), {"greeks": True, **routes[name]}
    limit = int(model.plan(**where)["memory"][0] * 0.4)
    assert model.plan(memory_limit=limit, **where)["batches"][0] > 1
    run = model.run(memory_limit=limit, **where)
    assert run.memory <= limit
    assert_right(run, slopes)


def test_regressions_give_one_error_on_every_route(route):
    for paths in (50, 777):
        found = put(dates=4).run(paths, greeks=True, **route)
        expected = put(dates=4).run(paths, greeks=True, device="numpy", precision=found.precision)
        assert (found.greeks["stderr"] > 0).all()
        tolerance = 1e-8 if found.precision == "double" else 1e-3
        pd.testing.assert_frame_equal(found.greeks, expected.greeks, rtol=tolerance)


def test_a_fractional_index_adds_to_no_entry(either):
    @cx.model
    def lookup(index=cx.pathwise([0, -0.5, 1.5, -1]), first=(1.0, 2.0), second=(3.0, 4.0)):
        return cx.take(first, index) + 2 * cx.take(second, index)

    with pytest.warns(cx.ModelWarning, match="NaN"):
        greeks = lookup.run(greeks=True).greeks
    assert greeks["value"].tolist() == [0.25, 0.25, 0.5, 0.5]


def test_one_path_has_no_error(either):
    run = linear(data_and_slopes(1)[0]).run(greeks=True)
    assert run.greeks["stderr"].isna().all() and run.summary["stderr"].isna().all()


def test_a_bump_of_a_bump_has_an_error(either):
    x = np.random.default_rng(0).normal(size=20)
    model = cx.model(lambda x=cx.pathwise(x), b=1.0: float(b) ** 2 * x)
    error = model.second_order_greeks()["stderr"].iloc[0]
    assert error == pytest.approx(2 * x.std(ddof=1) / np.sqrt(20), rel=1e-6)


@cx.model
def call(spot=1.0, vol=0.2):
    return max(spot * np.exp(vol * cx.normal() - vol**2 / 2) - 1, 0)


@pytest.mark.parametrize("paths", [100, 256, 4097])
def test_two_errors_cover_black_and_scholes_greeks(paths):
    exact = [norm.cdf(0.1), norm.pdf(0.1)]
    frames = (call.run(paths, seed=seed, greeks=True).greeks for seed in range(400))
    covered = np.mean([abs(each["value"] - exact) < 2 * each["stderr"] for each in frames], axis=0)
    assert ((covered > 0.9) & (covered < 0.98)).all()


def test_small_and_large_runs_share_a_build():
    call.run(50_000, greeks=True)
    assert not any(builds(call.run(paths, greeks=True)) for paths in (2, 100, 5000))


def test_a_run_has_25_sections_or_more_if_it_has_the_paths():
    for paths in [*range(1, 300), *range(300, 40_000, 127), 12_289, 10**11]:
        sizes = np.diff(section_edges(paths))
        assert min(paths, 25) <= len(sizes) <= 32
        assert sizes.min() > 0 and sizes.sum() == paths


@settings(max_examples=500)
@given(st.data(), st.integers(1, 20_000), st.sampled_from([1, 8, 16, 128]), st.integers(1, 200))
def test_no_lane_mixes_sections_and_the_buffers_hold_any_batch(data, total, tile, groups):
    start = 128 * data.draw(st.integers(0, (total - 1) // 128))
    size = 128 * data.draw(st.integers(1, -(-total // 128)))
    paths = range(total)[start : start + size]
    kinds = section_edges(total), section_edges(total, 2), even_edges(total, 16), (0, total)
    edges = data.draw(st.sampled_from(kinds))
    schedule = tile_schedule(paths, edges, tile, groups)
    assert schedule.groups <= most_groups(size, edges, tile, groups)
    assert schedule.sections.stop - schedule.sections.start <= most_sections(size, edges)
    sections = np.searchsorted(edges, paths, "right")
    for first, end in pairwise(schedule.edges[: schedule.groups + 1].tolist()):
        is_mixed = len(set(sections[first * tile : end * tile])) > 1
        assert not is_mixed or (end - first == 1 and schedule.splits_tiles)
