"""Scripts on the user's own draws, whose results must equal NumPy's to rounding."""

import linecache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial import Polynomial, laguerre
from scipy import optimize, special, stats

import clexplore as cx

Z = np.random.default_rng(3).standard_normal((400, 4))


def same(found, expected, tolerance=1e-9):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = tuple(found.values()), tuple(expected.values())
    if isinstance(expected, tuple | list):
        for ours, numpys in zip(found, expected, strict=True):
            same(ours, numpys, tolerance)
        return
    assert np.shape(found) == np.shape(expected)
    assert np.asarray(found).dtype.kind == np.asarray(expected).dtype.kind
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def check(script, z=Z, axis=0, **settings):
    same(cx.vectorised(script, paths={"z": axis}, **settings)(z), script(z.copy()))


def script_of(text):
    """`x` and `y` are columns, and `up` a mask. The last statement is returned."""
    *statements, last = ["x, y = z[:, 0], z[:, 1]", "up = x > 0", *text.split("; ")]
    return function_of([*statements, f"return {last}"])


def function_of(statements):
    lines = ["def script(z):\n", *(f"    {each}\n" for each in statements)]
    file = f"<script {hash(source := ''.join(lines))}>"
    linecache.cache[file] = len(source), None, lines, file
    names = {"np": np, "stats": stats, "special": special, "pd": pd, "laguerre": laguerre}
    names |= {"Polynomial": Polynomial, "optimize": optimize}
    exec(compile(source, file, "exec"), names)
    return names["script"]


STATISTICS = [
    "z.mean(), z.mean(0), z.mean(1), np.mean(z, axis=(0, 1)), z.mean(axis=0, keepdims=True)",
    "z.sum(), z.sum(-2), up.sum(), sum(x), np.add.reduce(z), np.count_nonzero(z > 0, axis=0)",
    "z.std(), z.std(0, ddof=1), z.var(1), x.var(), np.ptp(x), stats.sem(x), stats.skew(y)",
    "z.min(), z.max(0), max(x), np.maximum.reduce(x), up.any(), up.all(), (z > 9).any(0)",
    "np.percentile(x, [1, 50, 99.5]), np.quantile(z, [0.1, 0.9], axis=0), np.median(y)",
    "np.cov(x, y), np.cov(z.T), np.cov(z, rowvar=False, ddof=0), np.corrcoef(z.T), np.cov(x)",
    "np.average(x, weights=y**2), np.average(z, axis=0, weights=y**2), x @ y, z.T @ z, x @ z",
    "w = (z - z.mean(0)) / z.std(0); (w**3).mean(0), w",
    "b = np.cov(x, y)[0, 1] / y.var(ddof=1); float((x - b * y).std() / np.sqrt(len(x)))",
    "w = np.where(up, np.nan, y); np.nanmean(w), np.nansum(w), np.nanstd(w), np.nanmax(w)",
    "np.histogram(x, 5), np.histogram(x, [-1, 0, 2], density=True)",
    "s = np.sort(x); s[3], s[-1], s[int(0.9 * len(s)) :].mean(), s[:20].sum(), s, s[5:9]",
    "len(z), z.shape, z.size, z.ndim, np.shape(z.T), len(x[up]), z[z > 0].size, x[up].shape",
    "round(x.mean(), 3), z.mean(0).round(1), np.round(x.max(), -1), np.dot(up, y > 0)",
    "w = np.concatenate([z, -z]); w, np.exp(w).mean(), w.std(0), len(w), z.sum(), z",
    "w = y.copy(); w *= 2; np.append(w, 1 - x).var(), np.percentile(np.r_[x, y], 90)",
    "x[: len(x) // 2].mean(), y[len(x) // 2 :], y.mean()",
    "k = z.argmax(1); np.bincount(k[up], minlength=5), np.bincount(k, y, 4), stats.zscore(z)",
    "np.linalg.norm(z, axis=1).mean(), z.mean(where=z > 0), x.sum() / x.size",
    "{'a': x.mean() > 0, 'b': round(x.mean(), 2), 'c': int(up.sum()), 'd': [1.5, y.max()]}",
    "[np.quantile(x, [0, 0.05, 0.5, 0.9], method=m) for m in ('lower', 'higher', 'nearest')]",
    "[np.percentile(z, [0, 5, 99], 0, method=m) for m in ('midpoint', 'inverted_cdf')]",
    "s = np.sort(x)[::-1]; s[0], s[-2], s[:20].mean(), s[3:9], s[5:50][::-1][2], np.sort(s)[1]",
    "np.partition(x, 7)[7], np.partition(x, 7)[:7].sum(), np.partition(x, -9)[-9:].mean()",
    "s = np.sort(np.where(y > 2, -np.inf, 1e18 * np.trunc(x / 2) + x)); s[50:-50].mean()",
    "s = np.sort(np.where(y > 2, -1e18, x)); s[-50:].mean(), s[::-1][:9].sum(), s[7:7].sum()",
    "s = np.sort(np.round(x)); s[100:300].sum(), s[390:].sum(), s[:1].sum(), s[:].mean()",
    "edges = np.histogram(x, [-1, 0, 2])[1]; edges[1:] + edges[:-1]",
    "z.reshape(len(z), 2, 2, order='F'), z.reshape(-1, 2, 2, order='C')",
    "special.logsumexp(800 * x), special.logsumexp(z, axis=1), stats.gmean(abs(z), axis=1)",
    "f = stats.linregress(x, y); f.slope, f.intercept, f[2], f.stderr, stats.pearsonr(x, y)[0]",
    "stats.t.interval(0.9, len(x) - 1, loc=x.mean(), scale=stats.sem(x))",
    "stats.norm.interval(0.95, z.mean(0), 2), stats.t.ppf(0.9, len(x) - 1) * x.std()",
    "up.any() + (y > 0).any(), (x.mean() < 9) + (y.std() < 9), (up.sum() > 1) + (z.max() > 1)",
    "(len(x[up]) > 1) + (y[up].size > 2), (float(x.mean()) < 9) + bool(up.any()), sum([up.any()])",
]
MASKS = [
    "y[up].mean(), y[up].std(ddof=1), y[up].max(), y[~up].min(), z[up].sum(0), y[up]",
    "y[y > np.percentile(y, 95)].mean(), y[up][x[up] < 1].sum(), z[z > 1].mean(), z[z > 1]",
    "w = y.copy(); w[up] = 0; w[x < -1] += x[x < -1]; w",
    "w = z.copy(); w[up, 2] = y[up]; w[~up] *= 2; w[w > 1] = 1; w[w < -1] -= 1; w",
    "at = np.where(up)[0]; w = y * 1; w[at] = x[at] ** 2; w, at, len(at), z[at, 3].mean()",
    "at = np.flatnonzero(up); w = y * 1; w[at[y[at] > 0]] = 7; w, y[np.where(up)].mean()",
    "w = y[up]; w[w > 0] = 0; w.mean(), y.mean()",
    "w = z.copy(); v = w[:, 1]; v[up] = 5; v += 1; w.T[0] -= 1; w",
    "w = np.zeros(len(x), int); w[up] = 3 * x[up]; w += up; w, w.sum(), w.max()",
    "w = np.ones_like(z, bool); w[up, 1:] = False; w, w.sum(0), w.mean()",
    "w = y.copy(); np.putmask(w, up, x); np.maximum(w, 0, out=w); np.exp(x, out=w, where=~up); w",
    "w = z.copy(); r = w[:, 0].ravel(); r *= 2; v = x * 1; v.ravel()[up] = 0; w, v",
    "np.select([x > 1, up], [y, -y], 0), np.clip(x, y, None), np.isclose(x, y, atol=1)",
    "np.median(y[up]), np.percentile(z[x > 2], [0, 10, 100], axis=0), np.median(y[x == x.max()])",
    "w = np.where(z > 1, np.nan, z); np.nanmedian(w, 0), np.nanpercentile(w[:, 0], [1, 100])",
    "w = y[up]; w[w > np.quantile(w, 0.9)].mean(), np.nanquantile(y[up], 0.2)",
    "h = x[: len(x) // 2]; np.median(h), np.percentile(h, 1)",
]
AXES = [
    "np.cumsum(z, axis=1), np.maximum.accumulate(z, axis=1), np.diff(z), z[:, ::-1], z.prod(1)",
    "z @ np.tri(4), np.tri(4) @ z.T, np.ones(4).dot(z.T), np.einsum('ij,ij->i', z, z)",
    "np.column_stack([x, y]), np.vstack([x, y]), np.array([x, y]), np.stack([z, z], 1)",
    "np.hstack([np.ones((len(z), 1)), z]), np.insert(z, 0, 1, axis=1), np.c_[x, y]",
    "z.reshape(-1, 2, 2), z.reshape(len(z), 2, -1).T, x[:, None], x[None].squeeze(), x.ravel()",
    "z.ravel(), len(z.T.flatten()), z.T.reshape(-1), z.ravel().std(), (z.ravel() > 1).sum()",
    "w = z.copy(); r = w.ravel(); r *= 2; t = w.T.ravel(); t += 1; w, t, z[up].ravel().mean()",
    "np.exp(z.ravel()).reshape(len(z), 2, -1), z.ravel().reshape(-1, 4)",
    "np.ones(3 * len(z)).reshape(3, len(z)) * x, z.T.ravel().reshape(4, -1)",
    "np.sort(z, axis=1), z.argmax(1), np.roll(z, 1, axis=1), np.median(z, axis=1)",
    "k = z.argmin(1); z[np.arange(len(z)), k], np.take_along_axis(z, k[:, None], 1)",
    "k = z.argmin(1); w = z.copy(); w[np.arange(len(z)), k] = 0; w, np.arange(4)[k], np.eye(4)[k]",
    "np.interp(x, [-1, 0, 2], [3, 1, 2]), np.searchsorted([-1, 0, 1], x), np.digitize(x, [0, 1])",
    "stats.norm.cdf(z), stats.norm.ppf(special.expit(x)), special.erf(y), np.polyval([1, 2, 3], x)",
    "stats.expon(scale=1 + x * x).ppf(0.3), stats.norm(x, 2).cdf(y), stats.t(4).sf(z)",
    "d = stats.norm(x.mean(), x.std()); d.cdf(y), d.ppf(0.01), d.interval(0.9), d.rvs(len(x)).ndim",
    "np.outer(x, [1, 2]), np.tile(x, (3, 1)), np.repeat(x[:, None], 2, 1), np.full_like(x, 2)",
    "[each.sum() for each in z.T], sum(z.T), np.mean([x, y]), np.max([x, y], axis=0)",
]
FITS = [
    "p = np.polyfit(x, y, 3); p, np.polyval(p, x), np.polyval(p, 0.5), np.poly1d(p)(y)",
    "p = np.polyfit(x[up], y[up], 2); w = y * 0; w[up] = np.polyval(p, x[up]); w, p[0] * x",
    "p = np.polyfit(100 + x, y, 2); np.polyval(p, 100 + x), np.polyval(2 * p, [99, 101])",
    "f = Polynomial.fit(x[up], y[up], 2); f(x), f.convert().coef",
    "c = laguerre.lagfit(x, y, 2); c, laguerre.lagval(x, c), laguerre.lagvander(x, 2) @ c",
    "a = np.column_stack([x, x * y]); b = np.linalg.lstsq(a, z[:, 2], rcond=None)[0]; b, a @ b",
    "a = np.vander(x[up], 3); b = np.linalg.lstsq(a, y[up], rcond=None)[0]; a.dot(b).std()",
    "a = np.vander(x, 2); np.linalg.solve(a.T @ a, a.T @ y), np.linalg.inv(a.T @ a) @ a.T @ y",
    "a = np.vander(x[up], 3); b = np.linalg.pinv(a) @ y[up]; b, a @ b",
    "np.polyfit(np.arange(4), z.var(0), deg=1), np.linalg.eigvalsh(np.cov(z.T))",
    "stats.t.sf(np.float64(x.mean()), len(x) - 1), stats.beta(2, 3).ppf(up.mean())",
    "np.linalg.solve(np.cov(z.T)[::-1], z.T @ z), z @ np.linalg.inv(np.linalg.cholesky(z.T @ z))",
]


@pytest.mark.parametrize("text", STATISTICS + MASKS + AXES + FITS)
def test_a_result_equals_numpys(text):
    check(script_of(text), device="numpy")


@pytest.mark.parametrize("text", [STATISTICS[4], STATISTICS[11], MASKS[1], MASKS[3], *FITS[:6:5]])
def test_a_result_on_the_device_equals_numpys(text):
    check(script_of(text))


@pytest.mark.parametrize(
    "text",
    [
        "x[5]",
        "x[1:] - x[:-1]",
        "x[::-1] * y",
        "x[:100].mean()",
        "np.roll(x, 1) * y",
        "np.roll(z, 1)",
        "np.cumsum(x)",
        "z.cumsum()",
        "np.diff(z, axis=0)",
        "np.sort(x) * y",
        "np.sort(z, axis=0)",
        "y[np.argsort(x)]",
        "x.argmax()",
        "np.bincount(z.argmax(1), minlength=3)",
        "np.outer(x, y)",
        "x[:, None] - y",
        "z.reshape(4, -1)",
        "z.ravel()[:4]",
        "z.ravel().reshape(4, -1)",
        "z.ravel().reshape(-1, 2)",
        "z[z > 0].reshape(-1, 1)",
        "np.percentile(z, 5)",
        "np.quantile(y[up], 0.5, method='lower')",
        "np.zeros((len(x), up.sum()))",
        "np.zeros((len(x), x.astype(int).max()))",
        "stats.linregress(x, y).pvalue < 0.05",
        "np.vectorize(abs)(x)",
        "stats.t.ppf(x, 4)",
        "np.polyfit(np.arange(4), z.var(0), 1)[0] * x",
        "np.linalg.pinv(z)",
        "f = pd.DataFrame({'a': z.mean(0)}); f.index = list('abcd'); f",
        "w = x.copy(); w[len(x) // 2 :] = y[: len(x) // 2]; w",
        "np.random.rand(z.astype(int).sum())",
        "np.random.default_rng().permuted(z, axis=0)",
        "np.unique(up)",
        "len(np.repeat(x, 2))",
        "z.reshape(-1, 2).shape",
        "np.convolve(x, [1, 1], 'same')",
        "np.gradient(x)",
        "np.interp(0.5, x, y)",
        "stats.rankdata(x)",
        "x * np.arange(len(x))",
        "x[up] + y[~up]",
        "[each for each in x]",
        "[x[at] for at in range(len(x))]",
        "pd.Series(x).mean()",
        "w = x.copy(); w[0] = 1; w",
        "np.random.shuffle(x)",
        "np.random.choice(x, len(x))",
    ],
)
def test_mixing_paths_is_refused_at_its_line(text):
    with pytest.raises(cx.Error, match=r"line [45]"):
        cx.vectorised(script_of(text), paths={"z": 0}, device="numpy")(Z)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("stats.ttest_ind(z, z + 1, axis=1)", "cannot run on the device"),
        ("optimize.brentq(lambda k: (x - k).mean(), -1, 1)", "known only after the run"),
    ],
)
def test_a_refusal_names_its_cause(text, words):
    with pytest.raises(cx.Error, match=words):
        cx.vectorised(script_of(text), paths={"z": 0}, device="numpy")(Z)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("np.zeros(len(x), np.uint8) - 1", "uint8 wraps round outside 0 to 255"),
        ("up.astype('i2') * 200 * 200", "int16 wraps round outside -32,768 to 32,767"),
        ("np.arange(2, dtype=np.uint32)[1 * up] - 1", "uint32 wraps"),
        ("np.random.randint(0, 9, len(x), np.int8)", "int8 wraps"),
        ("np.random.default_rng().integers(9, size=len(x), dtype='u1')", "uint8 wraps"),
        ("np.polyfit(x, y, 3, 0.5)", "ignores rcond"),
        ("Polynomial.fit(x, y, 3, rcond=0.5)(x)", "ignores rcond"),
        ("np.linalg.lstsq(z, y, rcond=0.9)[0]", "ignores rcond"),
    ],
)
def test_what_numpy_may_do_otherwise_gets_a_warning_at_its_line(text, words):
    with pytest.warns(cx.ModelWarning, match=f"line 4.*{words}"):
        cx.vectorised(script_of(text), paths={"z": 0}, device="numpy")(Z)


def test_data_of_a_narrow_type_gets_a_warning():
    with pytest.warns(cx.ModelWarning, match="uint8 wraps"):
        check(lambda z: z.mean(), np.arange(9, dtype=np.uint8), device="numpy")


def test_a_frame_of_statistics_is_made_after_the_run():
    def script(z, first=1):
        means = z.mean(axis=0)
        frame = pd.DataFrame({"mean": means, "top": z.max(axis=0)}, index=np.arange(4) + first)
        means += 1
        return frame, pd.Series({"a": z.std(), "b": 2.0}, name="both")

    (frame, series), expected = cx.vectorised(script, paths={"z": 0}, device="numpy")(Z), script(Z)
    pd.testing.assert_frame_equal(frame, expected[0])
    pd.testing.assert_series_equal(series, expected[1])


def test_an_axis_that_only_equals_the_path_count_is_not_taken_for_it():
    def script(z):
        weights = np.ones(4) + np.arange(4)
        return (z * weights).sum(axis=1), z.mean(axis=0), np.zeros((4, 4)).sum(axis=0)

    check(script, Z[:4])
    with pytest.raises(cx.Error, match="only equals the path count"):
        cx.vectorised(lambda z: z[:, 0] * np.ones(4), paths={"z": 0})(Z[:4])


def test_longstaff_schwartz_on_given_draws():
    def script(z, strike=40.0):
        s = 36 * np.exp(np.cumsum(0.01 + 0.1 * z, axis=0))
        cash = np.maximum(strike - s[-1], 0)
        for row in s[-2::-1]:
            money = row < strike
            if money.sum() > 3:
                hold = np.polyval(np.polyfit(row[money], 0.98 * cash[money], 2), row)
                cash = np.where(money & (strike - row > hold), strike - row, 0.98 * cash)
        return cash.mean(), cash

    check(script, Z.T, axis=1)
    check(script, Z.T, axis=-1, memory_limit="40kB")


def test_a_statistic_may_count_the_rounds_of_a_loop():
    def script(z):
        jumps, total = (2 * abs(z[:, 0])).astype(int), np.zeros(len(z))
        last = z[:, 2]
        for k in range(jumps.max()):
            total[jumps > k] += np.sin(k * z[jumps > k, 1])
            last = 0.5 * last + total
        return total, last

    check(script)


def test_a_branch_on_a_statistic_keeps_views_and_names_apart():
    def script(z):
        x, seen = z[:, 0].copy(), []
        for level in -9, 9:
            other = x
            if z.mean() > level:
                x = x + 1
                other[z[:, 1] > 0] = 5
            seen.append(other.mean())
        return x, seen

    check(script)


def test_several_arguments_of_any_kind():
    def script(sizes, years, is_paid):
        return (sizes * is_paid).sum(), years.max(), sizes[:, is_paid].mean(1), years // 2

    given = abs(Z.T), np.arange(400) % 7, Z[:, 0] > 0
    ours = cx.vectorised(script, paths={"sizes": 1, "years": 0, "is_paid": 0})
    same(ours(*given), script(*given))
    with pytest.raises(cx.Error, match="400"):
        ours(given[0], given[1][:5], given[2])


STEPS = [
    "z = z - z.mean(axis={axis}, keepdims=True)",
    "z = z / (1 + z.std({axis}, keepdims=True))",
    "z = np.minimum(z, np.quantile(z, 0.7, axis={axis}, keepdims=True))",
    "z = z + z.max({axis}, keepdims=True) * (z > 0.1).mean()",
    "z = np.moveaxis(z, {axis}, 0)",
    "z = z.copy(); z[z > 0.3] *= -0.5",
    "z = z.T",
    "z = np.tanh(z) + z.sum() / z.size",
]


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from(STEPS), st.integers(-3, 2)), max_size=4),
    st.integers(0, 2),
    st.sampled_from([2, 3, 17]),
)
def test_any_chain_of_steps_follows_the_path_axis(steps, axis, paths):
    z = np.moveaxis(np.random.default_rng(paths).standard_normal((paths, 2, 3)), 0, axis)
    lines = [*(step.format(axis=at) for step, at in steps), "return z, z.mean(0), z.var(-1)"]
    check(function_of(lines), z, axis, device="numpy")
