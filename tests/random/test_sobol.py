"""Sobol points, and the draws that a model makes of them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.stats import qmc

import clexplore as cx
from clexplore.errors import InputError
from clexplore.random import Philox, Sobol


@pytest.mark.parametrize(("dimensions", "points"), [(1, 1 << 18), (300, 4096), (21_201, 16)])
def test_unscrambled_points_are_scipys(dimensions, points, either):
    ours = Sobol(dimensions=dimensions, scramble=False)
    found = np.concatenate([ours.points(3), ours.points(points - 3)])
    np.testing.assert_array_equal(found, qmc.Sobol(dimensions, scramble=False).random(points))


def test_the_last_digits_of_all_dimensions_are_scipys():
    """The direction numbers past the initial ones come from the polynomials."""
    ours, theirs = Sobol(0, "numpy", 21_201, False), qmc.Sobol(21_201, scramble=False, bits=32)
    for digit in range(32):
        ours._position = ((2 << digit) - 1) * 21_201
        np.testing.assert_array_equal(ours.words(21_201), theirs._sv[:, digit])
    with pytest.raises(InputError, match="ends after"):
        ours.points(1)


@settings(max_examples=20)
@given(st.integers(0, 2**64 - 1), st.integers(0, 8))
def test_a_scramble_keeps_a_point_in_each_box(seed, split):
    points = Sobol(seed, dimensions=6).points(256)
    assert (np.sort(np.floor(points * 256), axis=0) == np.arange(256)[:, None]).all()
    assert len(np.unique(np.floor(points[:, :2] * [2**split, 2 ** (8 - split)]), axis=0)) == 256


def test_over_seeds_a_point_is_uniform_and_the_error_falls_as_owens_does():
    points = np.array([Sobol(seed, "numpy", 3).points(1024) for seed in range(400)])
    assert min(stats.kstest(each, "uniform").pvalue for each in points[:, 5].T) > 1e-3
    assert abs(np.corrcoef(points[:, 0].T)[np.triu_indices(3, 1)]).max() < 0.16
    # As for one independent point in each stratum. A mere shift of digits has 32 times as much.
    np.testing.assert_allclose(points.mean(axis=1).std(axis=0), (12 * 1024**3) ** -0.5, rtol=0.2)


def test_bad_uses_are_refused():
    with pytest.raises(InputError, match="21,201 dimensions"):
        Sobol(dimensions=21_202)
    generator = Sobol(dimensions=2)
    generator.uniform(3)
    with pytest.raises(InputError, match="middle of a point"):
        generator.points(1)


@cx.model
def walk(steps=32):
    draws = cx.zeros(600)
    for step in cx.range(steps):
        draws[step] = cx.normal()
    return draws


def by_brownian_bridge(normals):
    """The textbook's construction, on 2^k steps. Column 2^level + k halves the k-th interval."""
    steps = normals.shape[1]
    w = np.zeros((len(normals), steps + 1))
    w[:, -1] = np.sqrt(steps) * normals[:, 0]
    for node in range(1, steps):
        width = steps >> node.bit_length() - 1
        left = node * width - steps
        middle = (w[:, left] + w[:, left + width]) / 2
        w[:, left + width // 2] = middle + np.sqrt(width) / 2 * normals[:, node]
    return np.diff(w)


def test_a_stream_is_a_brownian_bridge_of_the_generators_points(either):
    normals = stats.norm.ppf(Sobol(7, dimensions=32).uniform(32 * 50).reshape(50, 32))
    short, long = (walk(n).run(16 * 50, 7, "sobol").values("value")[:50, :n] for n in (32, 256))
    np.testing.assert_allclose(short, by_brownian_bridge(normals), atol=1e-7)
    np.testing.assert_allclose(long.reshape(50, 32, 8).sum(axis=2), 8**0.5 * short, atol=1e-12)
    words = Philox(7).blocks([[block, 7, point, 0] for point in range(50) for block in range(64)])
    u = (words.reshape(50, -1, 2) + 0.5) / 2**32
    pairs = np.sqrt(-2 * np.log(u[..., 0])) * np.exp(2j * np.pi * u[..., 1])
    fill, blocks = pairs.view(float).reshape(50, 32, 8), long.reshape(50, 32, 8)
    np.testing.assert_allclose(np.diff(blocks), np.diff(fill), atol=1e-12)


@settings(max_examples=12)
@given(st.integers(1, 600), st.integers(3000, 4000))
def test_a_stream_of_any_length_is_independent_normals(steps, paths):
    found = walk(steps).run(paths, rng="sobol").values("value")[:, :steps]
    assert abs(found.T @ found / paths - np.eye(steps)).max() < 7 / np.sqrt(paths)
    assert abs(np.var(found.sum(axis=1)) / steps - 1) < 0.02


def test_the_device_agrees_with_the_interpreter_on_every_shape_of_bridge():
    @cx.model
    def weighted(steps=1):
        total = 0.0
        for step in cx.range(steps):
            total += (1 + step) * cx.normal()
        return total

    for steps in [*range(1, 70), 129, 255, 257, 1000]:
        runs = [weighted(steps).run(37, rng="sobol", device=each) for each in (None, "numpy")]
        np.testing.assert_allclose(*(run.summary[["mean", "std"]] for run in runs), atol=1e-9)


def step():
    return cx.normal()


def in_lists():
    draws = cx.zeros((40, 3))
    for date in range(40):
        draws[date] = [cx.normal() for _ in range(3)]
    return draws


def in_loops():
    draws = cx.zeros((40, 3))
    for date in range(40):
        for asset in range(3):
            draws[date, asset] = cx.normal()
    return draws


def assets_first():
    draws = cx.zeros((40, 3))
    for asset in cx.range(3):
        for date in cx.range(40):
            draws[date, asset] = cx.normal()
    return draws


def through_a_helper():
    draws = []
    for _ in range(40):
        draws.append([step(), step(), step()])
    return np.array(draws)


def by_vectors():
    draws = cx.zeros((40, 3))
    for date in cx.range(40):
        draws[date] = cx.normal(3)
    return draws


def after_an_exit():
    draws = cx.zeros((40, 3))
    for date in range(40):
        draws[date] = cx.normal(3)
        if draws[date, 0] > 100:
            break
    return draws


SPELLINGS = {
    **{each.__name__: each for each in (in_lists, in_loops, assets_first, through_a_helper)},
    **{each.__name__: each for each in (by_vectors, after_an_exit)},
    "vectors in a list": lambda: np.array([cx.normal(3) for _ in range(40)]),
    "one array": lambda: cx.normal((40, 3)),
    "a long array, transposed": lambda: cx.normal((3, 50)).T,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_asset_is_a_stream_however_it_is_written(spelling):
    """The sum of a bridged stream has one point of a scrambling in each stratum."""
    values = cx.model(SPELLINGS[spelling]).run(16 * 64, rng="sobol", device="numpy").values("value")
    draws = values.reshape(16, 64, -1, 3)
    strata = np.floor(64 * stats.norm.cdf(draws.sum(axis=2) / np.sqrt(draws.shape[2])))
    assert (np.sort(strata, axis=1) == np.arange(64)[:, None]).all()


@cx.model
def of_every_kind(rate=2.0):
    u, total, waited, count = cx.uniform(), 0.0, 0.0, 0
    if u > 0.5:
        total = cx.normal()
    while waited < 1:
        waited, count = waited + cx.exponential(1 / rate), count + 1
    many = cx.normal((40, 45))
    late = cx.normal(300_000)[-3:].sum()
    return {"u": u, "arm": total**2, "count": count, "many": many.sum() ** 2, "late": late**2}


def test_draws_in_branches_in_open_loops_and_past_all_dimensions(gpu_form):
    run = of_every_kind.run(20_000, rng="sobol")
    errors = run.summary["mean"] - [0.5, 0.5, 3, 1800, 3]
    assert (errors.abs() < 4 * run.summary["stderr"]).all()
    assert run.summary.loc["u", "stderr"] < 1e-4
    twin = of_every_kind.run(37, rng="sobol", device="numpy").summary
    for device in (None, gpu_form):
        found = of_every_kind.run(37, rng="sobol", device=device).summary
        np.testing.assert_allclose(found["mean"], twin["mean"], rtol=1e-10)


def test_draws_that_take_the_numbers_of_skipped_rounds_are_still_independent(either):
    def model(stop=3):
        total = 0.0
        for date in cx.range(20):
            if date == stop:
                break
            total += cx.normal()
        u, z = cx.uniform(), cx.normal()
        return [total**2, u, u * u, z * z, total * z, total * u]

    summary = cx.model(model).run(1 << 14, rng="sobol").summary
    assert ((summary["mean"] - [3, 1 / 2, 1 / 3, 1, 0, 0]).abs() < 4 * summary["stderr"]).all()
