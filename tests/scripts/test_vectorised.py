"""A script's seeds, halves and prints, and the model behind it."""

import pickle
from collections import namedtuple

import numpy as np
import pytest
from numpy.random import default_rng, randn
from scipy import stats
from scipy.stats import norm

import clexplore as cx
from clexplore.examples import scripts


def black_scholes(spot=100.0, strike=105.0, rate=0.05, vol=0.2):
    d = (np.log(spot / strike) + rate + vol**2 / 2) / vol
    return spot * norm.cdf(d) - strike * np.exp(-rate) * norm.cdf(d - vol), norm.cdf(d)


def quick(script, **settings):
    return cx.vectorised(script, device="numpy", **settings)


def test_a_script_with_no_seed_has_fresh_draws_at_each_call():
    for script in (lambda n=50: randn(n)), (lambda n=50: default_rng().random(n)):
        ours = quick(script)
        assert not np.isin(ours(), ours()).any()
        assert (quick(script, seed=4)() == quick(script, seed=4)()).all()


@pytest.mark.parametrize(
    "draw",
    [
        lambda seed, n: default_rng(seed).normal(size=n),
        lambda seed, n: np.random.RandomState(seed).rand(n),
        lambda seed, n: np.random.Generator(np.random.PCG64(seed)).random(n),
        lambda seed, n: (np.random.seed(seed), randn(n))[1],
        lambda seed, n: norm.rvs(size=n, random_state=seed),
    ],
)
def test_a_seed_in_the_script_seeds_the_run(draw):
    def script(seed, n=50):
        return draw(seed, n), draw(seed, n), draw(seed + 100, n)

    ours = quick(script)
    first, again, other = ours(1)
    assert (first == again).all() and not np.isin(first, other).any()
    assert (ours(1)[0] == first).all() and not np.isin(ours(2)[0], first).any()
    assert (quick(script, seed=9)(1)[0] == quick(script, seed=9)(2)[0]).all()


def test_a_generator_from_outside_moves_on_and_repeats_as_it_would():
    ours, rng = quick(lambda rng, n=50: rng.normal(size=n)), default_rng(1)
    first, second = ours(rng), ours(rng)
    assert not np.isin(first, second).any() and (ours(default_rng(1)) == first).all()


def test_numpy_makes_the_draws_that_have_no_paths():
    def script(seed=None, n=50):
        rng = default_rng(seed)
        weights = rng.random(3)
        return weights, (rng.normal(size=(n, 3)) @ weights).shape

    ours = quick(script)
    assert (ours(5)[0] == script(5)[0]).all() and ours(5)[1] == (50,)
    assert not np.isin(ours()[0], ours()[0]).any()


def test_seeding_twice_for_other_draws_is_refused():
    with pytest.raises(cx.Error, match="seeded twice alike"):
        quick(lambda n=50: default_rng(1).normal(size=n) + default_rng(1).random(n))()


DRAWS = {
    "lognormal": ((0.1, 0.5), stats.lognorm(0.5, scale=np.exp(0.1))),
    "uniform": ((-1, 3), stats.uniform(-1, 4)),
    "exponential": ((2,), stats.expon(scale=2)),
    "gamma": ((0.7, 2), stats.gamma(0.7, scale=2)),
    "beta": ((2, 3), stats.beta(2, 3)),
    "chisquare": ((3,), stats.chi2(3)),
    "noncentral_chisquare": ((3, 2), stats.ncx2(3, 2)),
    "standard_t": ((4,), stats.t(4)),
    "standard_cauchy": ((), stats.cauchy()),
    "triangular": ((1, 2, 5), stats.triang(0.25, 1, 4)),
    "laplace": ((1, 2), stats.laplace(1, 2)),
    "logistic": ((1, 2), stats.logistic(1, 2)),
    "gumbel": ((1, 2), stats.gumbel_r(1, 2)),
    "weibull": ((1.5,), stats.weibull_min(1.5)),
    "pareto": ((3,), stats.lomax(3)),
    "rayleigh": ((2,), stats.rayleigh(scale=2)),
    "poisson": ((3,), stats.poisson(3)),
    "binomial": ((10, 0.3), stats.binom(10, 0.3)),
    "negative_binomial": ((3, 0.4), stats.nbinom(3, 0.4)),
    "geometric": ((0.3,), stats.geom(0.3)),
    "integers": ((-2, 5), stats.randint(-2, 5)),
    "wald": ((2, 3), stats.invgauss(2 / 3, scale=3)),
    "f": ((4, 9), stats.f(4, 9)),
    "power": ((2.5,), stats.powerlaw(2.5)),
}
OF_SCIPY_ALONE = [
    stats.truncnorm(-1, 2, 5, 3),
    stats.truncnorm(9, np.inf),
    stats.skewnorm(-3, 1, 2),
    stats.pareto(2),
    *(family(c) for family in (stats.genpareto, stats.genextreme) for c in (-0.3, 0, 0.4)),
]


def assert_follows(law, sample):
    points = law.ppf(np.linspace(0.05, 0.95, 10))
    assert (sample[:, None] <= points).mean(axis=0) == pytest.approx(law.cdf(points), abs=0.015)


@pytest.mark.parametrize("name", DRAWS)
def test_numpys_draws_have_their_distribution(name):
    given, law = DRAWS[name]
    found = quick(lambda n=20_000: getattr(default_rng(1), name)(*given, n))()
    assert found.dtype == getattr(default_rng(), name)(*given, 2).dtype
    assert_follows(law, found)


@pytest.mark.parametrize(
    "law", [*(law for _, law in DRAWS.values()), *OF_SCIPY_ALONE], ids=lambda law: law.dist.name
)
def test_scipys_draws_have_their_distribution(law):
    assert_follows(law, quick(lambda n=20_000: law.rvs(n, random_state=2))())


def test_draws_of_several_variables_have_their_moments():
    shares, cov = np.array([0.2, 0, 0.3, 0.5]), [[2, -1], [-1, 3]]

    def script(n=40_000):
        frozen = stats.multivariate_normal([1, 2], cov).rvs(n)
        given = stats.multivariate_normal.rvs([1, 2], cov, size=n)
        return np.random.multinomial(10, shares, n), frozen, given

    counts, *normals = quick(script, seed=1)()
    assert counts.dtype == int and (counts.sum(axis=1) == 10).all()
    expected = 10 * (np.diag(shares) - np.outer(shares, shares))
    assert np.cov(counts.T) == pytest.approx(expected, abs=0.06)
    for each in normals:
        assert each.mean(axis=0) == pytest.approx([1, 2], abs=0.04)
        assert np.cov(each.T) == pytest.approx(np.array(cov), abs=0.08)


@pytest.mark.parametrize("steps", [1, 2, 6])
def test_one_long_draw_may_be_given_any_shape(steps):
    def script(steps, n=50):
        z, u = randn(n * steps), np.random.rand(steps * n * 4)
        return z, z.reshape(n, steps), u, u.reshape(steps, -1, 4), len(z), u.mean()

    z, by_path, u, by_step, length, mean = quick(script)(steps)
    assert (z.reshape(50, steps) == by_path).all() and (u.reshape(steps, 50, 4) == by_step).all()
    assert length == len(np.unique(z)) == 50 * steps and mean == pytest.approx(u.mean())


def test_halves_are_mirrored_in_the_scripts_own_order():
    def script(n=100):
        z, u = randn(n // 2, 2), np.random.rand(n // 2)
        both = np.concatenate([z, -z])
        return z, both, np.hstack([u, 1 - u]), z.sum(), (both**2).sum(), both[: n // 2]

    z, both, u, total, squares, first = quick(script)()
    assert (both == np.vstack([z, -z])).all() and (first == z).all() and len(np.unique(z)) == 100
    assert u[:50] + u[50:] == pytest.approx(1)
    assert (total, squares) == pytest.approx((z.sum(), 2 * (z**2).sum()))
    with pytest.raises(cx.Error, match="even"):
        quick(script)(101)


@pytest.mark.parametrize("is_first", [True, False])
def test_other_draws_stay_independent_beside_halves(is_first):
    def script(n=2000):
        whole = randn(n) if is_first else None
        half = randn(n // 2)
        return (whole if is_first else randn(n)).reshape(n), half

    whole, half = quick(script, seed=1)()
    assert abs(np.corrcoef([*whole.reshape(2, -1), half]) - np.eye(3)).max() < 0.12
    assert len(np.unique(abs(whole))) == 2000


def test_the_second_half_may_be_filled_from_the_first():
    def script(n=100):
        z, half = np.empty((2, n)), n // 2
        z[:, :half] = randn(2, half)
        z[:, half:] = 1 - z[:, :half]
        return z

    z = quick(script)()
    assert (z[:, 50:] == 1 - z[:, :50]).all() and len(np.unique(z)) == 200


def test_a_call_changes_outer_objects_once_and_leaves_numbers_in_them():
    class Fund:
        def __init__(self):
            self.age, self.history = 60, []

        def next_year(self, n=100):
            self.age += 1
            x = self.age + randn(n)
            x = np.concatenate([x, x])  # The trace starts again here.
            self.value, self.text = x.mean(), f"{x.max():.1f}"
            self.history.append({"age": self.age, "spread": x.std()})
            return x

    fund = Fund()
    for age in 61, 62:
        x = quick(fund.next_year)()
        assert (fund.age, fund.text, len(fund.history)) == (age, f"{x.max():.1f}", age - 60)
        assert fund.value == pytest.approx(x.mean()) == pytest.approx(age, abs=0.5)
        assert fund.history[-1] == pytest.approx({"age": age, "spread": x.std()})


def test_a_list_that_was_emptied_is_filled_again():
    found = []
    ours = quick(lambda n=100: found.append(m := randn(n).mean()) or m)
    for _ in range(2):
        assert [ours()] == found
        found.clear()


def test_lists_may_be_the_parameters_of_draws_and_rows_may_be_permuted():
    def script(n=2000):
        rows = default_rng(1).permuted(np.tile(np.arange(3), (n, 1)), axis=1)
        return (
            np.random.uniform([0, 10], [1, 30], (n, 2)),
            np.random.randint([2, 9], size=(n, 2)),
            rows,
        )

    u, whole, rows = quick(script, seed=1)()
    assert u.mean(axis=0) == pytest.approx([0.5, 20], rel=0.05)
    assert whole.max(axis=0).tolist() == [1, 8] and (np.sort(rows) == np.arange(3)).all()
    assert np.unique(rows, axis=0, return_counts=True)[1] == pytest.approx([333] * 6, abs=70)


def test_a_trace_that_starts_again_has_fresh_arguments():
    def script(weights, n=10):
        weights *= 2
        z = randn(n)
        return weights, np.append(z, -z).shape

    weights, shape = quick(script)(np.ones(2))
    assert weights.tolist() == [2, 2] and shape == (20,)


def test_a_compound_poisson_sum_by_a_loop_to_the_largest_count():
    def script(n=20_000, is_counted=False):
        claims, total = np.random.poisson(3, n), np.zeros(n)
        for k in range(claims.max()):
            has_more = claims > k
            total[has_more] += np.random.exponential(2, has_more.sum())
            total += has_more.sum() if is_counted else 0
        return total.mean(), total.var()

    assert quick(script, seed=1)() == pytest.approx((6, 24), rel=0.05)
    with pytest.raises(cx.Error, match="cannot count paths"):
        quick(script)(is_counted=True)


def test_a_rounded_result_keeps_its_greeks_and_its_error():
    ours = quick(lambda scale=2.0, n=1000: round(float((scale * np.random.rand(n)).mean()), 2))
    found = ours()
    assert found == round(found, 2) and cx.last().summary["stderr"].iloc[0] > 0.01
    assert ours.model.run(greeks=True).greeks["value"].tolist() == pytest.approx([0.5], abs=0.04)


def test_an_exercise_rule_under_a_mask_has_a_steady_delta():
    model = quick(scripts.american).model(n=20_000)
    ((delta, error),) = model.run(greeks=["spot"]).greeks[["value", "stderr"]].to_numpy()
    assert error < 0.03 and delta == pytest.approx(-0.6959, abs=0.05)


def test_prints_and_texts_get_the_runs_numbers(capsys):
    def script(n=1000):
        x = randn(n)
        print(f"mean {x.mean():.3f} of {n} paths", x.max())
        if x.mean() > 5:
            print("never")
        return x, f"{x.std():.2f}"

    ours = quick(script)
    for _ in range(2):
        x, text = ours()
        *words, largest = capsys.readouterr().out.split()
        assert " ".join(words) == f"mean {x.mean():.3f} of 1000 paths" and text == f"{x.std():.2f}"
        assert float(largest) == pytest.approx(x.max())


Statistics = namedtuple("Statistics", "mean ratio beyond shortfall worst loss part median")


def test_the_summary_has_the_true_errors():
    def script(n=4000):
        x = np.exp(randn(n))
        tails = x[x > 2], x[x < np.percentile(x, 10)], np.sort(x)[: n // 20]
        z, var = np.log(x), -np.percentile(np.log(x), 5)
        tails += (-z)[z <= -var], (z + 0.2 * randn(n))[-z > var]
        ratio, median = x.std() / np.sum(x) * n, np.median(tails[0])
        return Statistics(float(x.mean()), ratio, *map(np.mean, tails), median)

    model = quick(script).model
    summaries = [model.run(seed=seed).summary for seed in range(60)]
    assert list(summaries[0].index) == list(Statistics._fields)
    means, errors = ([each[column] for each in summaries] for column in ("mean", "stderr"))
    assert np.std(means, axis=0) == pytest.approx(np.sqrt(np.mean(np.square(errors), 0)), rel=0.22)


def test_a_maximum_or_a_coefficient_claims_no_error_until_replicates_measure_it():
    def script(scale=1.0, n=400):
        x = randn(n)
        y = scale * randn(n)
        return y.max(), np.polyfit(x, y, 1)[0], y.std(), 3 * scale

    model = quick(script).model
    for frame in model.run().summary, cx.diff(model.run(), model(scale=2).run()):
        assert frame["stderr"].isna().tolist() == [True, True, False, False]
    errors = model.run(replicates=40).summary["stderr"]
    assert errors.iloc[1] == pytest.approx(1 / np.sqrt(400 * 40), rel=0.3)


def test_integers_takes_its_endpoint_by_position():
    assert set(quick(lambda n=200: default_rng(1).integers(1, 3, n, int, True))()) == {1, 2, 3}


def test_only_a_mean_or_an_array_has_quantiles():
    def script(n=1000):
        x = randn(n)
        return {"x": x, "mean": 2 * x.mean(), "tail": x[x > 1].mean(), "edge": np.median(x)}

    x, found = quick(script)()["x"], cx.last().quantiles([0.1])[0.1]
    assert list(found[["x", "mean"]]) == pytest.approx(np.quantile([x, 2 * x], 0.1, axis=1))
    assert found[["tail", "edge"]].isna().all()


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"precision": "single"},
        {"rng": "sobol", "paths": 2**16},
        {"stderr": {"value_0": 0.03}},
        {"memory_limit": "200kB"},
        {"device": "numpy", "antithetic": True},
    ],
    ids=str,
)
def test_the_model_has_greeks_by_any_route(given):
    run = cx.vectorised(scripts.european).model.run(greeks=["spot"], greeks_of="value_0", **given)
    (price, delta), row = black_scholes(), run.summary.iloc[0]
    assert 0 < row["stderr"] < 0.05 and abs(row["mean"] - price) < 4 * row["stderr"]
    assert run.greeks["value"].iloc[0] == pytest.approx(delta, abs=0.01)
    # The script's own error shows that its `n` is the run's path count.
    assert run.summary["mean"].iloc[1] == pytest.approx(row["std"] / run.paths**0.5, rel=1e-3)


def test_a_call_is_the_last_run_and_the_model_sweeps():
    ours = cx.vectorised(scripts.european)
    price, error = ours(110, n=50_000)
    assert cx.last().paths == 50_000
    assert tuple(cx.last().summary.iloc[0][["mean", "stderr"]]) == pytest.approx((price, error))
    table = ours.model.sweep({"spot": [90, 110]}).query("output == 'value_0'")
    assert list(table["mean"]) == pytest.approx(black_scholes(np.array([90, 110]))[0], abs=0.2)


def test_a_mean_needs_no_memory_for_each_path():
    model = cx.vectorised(scripts.barrier).model
    plan, larger = (model(n=n).plan().iloc[0] for n in (10**8, 10**9))
    assert larger["paths"] == 10**9 and larger["memory"] == plan["memory"] and plan["parts"] == 1


def test_passes_fuse_behind_a_first_column_and_all_lines_are_the_scripts(gpu_form):
    def script(spot=100.0, steps=200, n=10_000):
        s = spot * np.exp(np.hstack([np.zeros((n, 1)), (0.1 * randn(n, steps)).cumsum(axis=1)]))
        return (s[:, -1] * s.min(axis=1)).sum() / n

    model = cx.vectorised(script).model
    short, long = (model(steps=x).plan(device=gpu_form)["memory"][0] for x in (200, 800))
    assert long < 2 * short
    assert {line.file for line in model.trace().graph.lines} == {__file__}


def test_a_script_can_be_pickled_and_called_by_another():
    ours = quick(scripts.european)
    assert pickle.loads(pickle.dumps(ours))(n=100) == ours(n=100)
    assert quick(lambda n: 2 * ours(n=n)[0])(100) == pytest.approx(2 * ours(n=100)[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cx.vectorised(lambda sims: 0), "no argument 'n'"),
        (lambda: cx.vectorised(scripts.european, paths=1000), "name of the function's path count"),
        (lambda: cx.vectorised(scripts.european, sed=1), "seed"),
        (lambda: quick(scripts.european)(n=0), "n "),
        (lambda: quick(lambda n: randn(n + 10).mean())(10), "axis of their own"),
        (lambda: quick(lambda n: [randn() for _ in range(n)])(10), "cx.model"),
        (lambda: quick(eval("lambda n: randn(n)"))(10), "in a file or a cell"),
        (lambda: quick(lambda n: np.random.zipf(2, n))(10), "zipf"),
        (lambda: quick(lambda n: default_rng().choice(np.eye(2), n, axis=1))(10), "line .*axis"),
        (lambda: quick(lambda z: z, paths={"z": 0})(np.ma.ones(3)), "plain NumPy array"),
        (lambda: quick(lambda n: np.linalg.lstsq(randn(n, 2), randn(n)))(9), "coefficients"),
        (lambda: quick(lambda z: z, paths={"z": 2})(np.ones(3)), "no axis 2"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(cx.Error, match=message):
        call()
