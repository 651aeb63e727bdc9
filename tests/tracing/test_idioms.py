"""Everyday NumPy, pandas and Python that a stand-in could get wrong in silence."""

import numpy as np
import pytest
from scipy.stats import norm

import clexplore as cx
from tests.helpers import on_data
from tests.tracing.programs import ROWS, arguments, function_of, judged

PROGRAMS = [
    # Types
    "a = np.zeros_like(z); a[:2] = z[0] > 0, z[1] > 0; r = a[0] + a[1]",
    "a = z > 0; a[0] = z[1]; r = a",
    "r = np.diff(z > 0), np.diff(z > 0, prepend=0)",
    "r = (n + 1) ** 50 % 11, 7 ** (n * 20) // 7 ** (n * 19)",
    "r = np.full_like(k, 2.9), (z * 1.9).astype(int), np.full(2, z[0])",
    "a = w * 1; a[n > 0] *= 2; r = a, k[n > 5].size",
    "r = dates[bool(z[0] > 0)], np.take(w, z.argmax() - 4)",
    "r = np.max([z[0], z[1], x]), np.median(list(z)), np.array([z[0], 1])",
    # Aliases
    "np.split(z, 2)[1][0] = 9; np.einsum('ii->i', z.reshape(2, 2))[0] = 7",
    "np.split(w, 2)[0][1] = 5",
    "a = z.reshape(2, 2); a @= np.array([[0.0, 1], [2, 3]]); r = a",
    "a = np.asarray(w); a[0] = 9; r = a",
    "a = np.asarray(w); w[0] = z[0]; r = a",
    "a = np.asarray(w); a *= z; r = a",
    "a = b = curve * 1; b *= 3; b += z[0]; r = a",
    "a = b = curve > 0; b ^= curve > 1; r = a",
    "z[...] = z[1]",
    # Lists and labels
    "a = dates[:]; a[0] = 9.0; b = list(dates); b.append(z[0]); r = a, b, dates * n, dates + dates",
    "rows[0], rows[1] = rows[1], rows[0]; r = dates == dates[:], dates == n",
    "r = np.transpose(frame)['x'], np.exp(curve * z)['b'], rows @ frame, frame[frame > 0].sum()",
    "r = np.clip(curve * z, -1, curve.iloc[::-1]), np.clip(w, 0, curve), (curve * z).std()",
    "r = type(x) is float, type(n) is int, type(dates) is list, type(w) is np.ndarray",
    # Python's truth values add up to 2, and NumPy's to True
    "c = 0\nfor i in cx.range(4): c += 1 if z[i] > 0 else 0\nr = (c >= 1) + (c >= 2)",
    "s = 1.0 if z[0] > 0 else 3.0; r = (s > 0) + (s > 2), (not z[0] > 0) + (z[2] < 0)",
    "a, b = z.tolist()[:2]; r = (a > 0) + (b > 0)",
    "i = int(z[0] > 0); r = (w[i] > -2) + (w[i + 1] > -2), (dates[i] > 0) + (dates[i + 1] > 0)",
    "r = (int(z[0] * 3) > 0) + (round(z[1] * 3) > 0)",
    "r = 0\nfor i in cx.range(4): r += (w[i] > 0) + (w[i] > 1)",
    "r = sum(x > 0 for x in z if x < 1), 1 * (z[0] > 0 if z[1] > 0 else 0) + (z[2] > 0)",
    "r = False\nfor i in cx.range(4): r += z[i] > 0",
    # What a loop carries keeps its kind
    "y = np.zeros(4, int)\nfor i in cx.range(3): y = y + (z > i - 1)\nr = np.full_like(y, 1.5)",
    "y = np.zeros(200, int)\nfor i in cx.range(3): y = y + (z[i] > 0)\nr = np.full_like(y, 1.5)[0]",
    # Masks
    "p = q = z[z > 0]; p *= 2; r = q.sum()",
    "z[z < 0] = 0; z[z > 1] *= 2; r = z[z > 0].sum(), w[z > 0].size, (z[z >= 0] ** 2).mean()",
]


@pytest.mark.parametrize("text", PROGRAMS)
def test_it_means_what_it_does_on_plain_values(text, either):
    function = function_of(["r = 0", *text.splitlines()], ["r", "z", *arguments()])
    run = cx.model(function)(cx.pathwise(ROWS), **arguments()).run()
    np.testing.assert_allclose(run.values("value"), judged(function), 1e-12, 1e-14)


@pytest.mark.parametrize(
    "text",
    [
        "r = (max(z[0], 0.0) == 0) + (max(z[1], 0.0) == 0)",
        "r = (z[0] > 0 if z[1] > 0 else 0) + (z[2] > 0)",
        "r = z > 0\nfor i in cx.range(3): r = (r + (z > -1)) * 1",
        "r = (curve if z[0] > 0 else w).std()",
        "r = curve * z\nfor i in cx.range(2): r = np.where(r > 0, r, 0) + z",
    ],
)
def test_a_value_whose_type_would_change_the_answer_by_path_is_refused(text):
    function = function_of(text.splitlines(), ["r"])
    with pytest.raises(cx.Error, match=r"^line \d"):
        cx.model(function)(cx.pathwise(ROWS), **arguments()).run()


def test_a_list_acts_as_an_array_where_python_would_raise():
    run = cx.model(lambda weights=(1.0, 3.0): np.sum(weights * 0.5 - 1) + weights @ weights).run(1)
    assert run.values("value") == [10]


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize(
    ("function", "given", "expected"),
    [
        (lambda x: np.floor(np.log10(x)), 10.0 ** np.arange(10), np.arange(10)),
        (np.log2, 2.0 ** np.arange(-30, 30), np.arange(-30, 30)),
        (lambda x: x % 1, np.arange(-3.0, 3), np.zeros(6)),
        (lambda x: np.round(x, -5), np.array([123456.0, 250000, 1e7]), [1e5, 2e5, 1e7]),
    ],
)
def test_exact_cases_stay_exact(function, given, expected, precision):
    np.testing.assert_array_equal(on_data(function, given, precision=precision), expected)


@pytest.mark.parametrize("function", [np.sin, np.cos, np.tan])
def test_a_huge_angle_does_not_disturb_the_paths_beside_it(function):
    angles = np.tile([1e30, 0.5, 1.0, 2.0], 8).astype(np.float32).astype(float)
    assert on_data(function, angles, precision="single") == pytest.approx(function(angles), 1e-6)


def test_scipys_normal_distribution(either):
    def parts(x):
        return norm.cdf(x, 1, 2) + norm(0.5, scale=3).pdf(x) + norm.ppf(norm.sf(x) / 2)

    assert on_data(parts, ROWS[:, 0]) == pytest.approx(parts(ROWS[:, 0]), rel=1e-12)


def test_a_masked_sum_has_its_greek():
    def positive(z, scale=2.0):
        y = z * scale
        y[y < 0] = 0
        return y.sum()

    run = cx.model(positive)(cx.pathwise(ROWS + 0.1)).run(greeks=True)
    expected = np.maximum(ROWS + 0.1, 0).sum(axis=1).mean()
    assert run.greeks.iloc[0, 0] == pytest.approx(expected)
