"""Loops that go on while any path needs them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clexplore as cx
from tests.scripts.test_data import Z, check, function_of

START = ["x, y, rounds = 1 + abs(z[:, 0]), z[:, 1].copy(), 0"]
# `y` and `rounds` go on changing where a path has finished, so they show the length of the loop.
STEP = ["    x[x < 9] *= 1.3", "    y += x", "    rounds += 1"]
END = ["return x, y, rounds, y.mean()"]

TESTS = [
    "(x < 9).any()",
    "np.any(x < 9)",
    "any(x < 9)",
    "not np.all(x >= 9)",
    "(x < 9).sum() > 0",
    "0 < np.count_nonzero(x < 9)",
    "int(np.sum(x < 9))",
    "len(x[x < 9]) != 0",
    "y[x < 9].size >= 1",
    "x.min() < 9",
    "np.float64(-9) <= np.max(-x)",
    "not x.min() >= 9",
    "rounds < 4 and (x < 9).any()",
    "(x < 9).any() and rounds < 4",
    "(x < 9).any() and rounds < 40",
    "(np.stack([x, x + 1]) < 9).any()",
    "(x < 0).any()",
]


@pytest.mark.parametrize("test", TESTS)
def test_a_while_has_numpys_rounds(test):
    check(function_of([*START, f"while {test}:", *STEP, *END]), device="numpy")


@pytest.mark.parametrize("leaving", ["break", "return y, rounds"])
@pytest.mark.parametrize("test", ["(x >= 9).all()", "(x < 9).sum() == 0"])
def test_a_loop_may_be_left_from_its_body(test, leaving):
    check(
        function_of([*START, "while True:", *STEP, f"    if {test}: {leaving}", "return y, rounds"])
    )


def test_loops_may_follow_each_other_and_a_statistic():
    def script(z):
        x, total = abs(z[:, 0]), np.zeros(len(z))
        for level in np.median(x) + np.array([1, 2]):
            while (low := x < level).any():
                x = x + 0.3 * low
                total += 1
        if x.mean() > 0:
            while x.max() > 1:
                x /= 2
        return x, total, np.percentile(x, 5)

    check(script)
    check(script, memory_limit="40kB")


@settings(max_examples=25)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=9))
def test_any_starts_of_collatz_sequences(starts):
    def script(z):
        steps, rounds = np.zeros_like(z), 0
        while (z > 1).any():
            steps[z > 1] += 1
            z = np.where(z == 1, 1, np.where(z % 2, 3 * z + 1, z // 2))
            rounds += 1
        return steps, rounds

    check(script, np.array(starts), device="numpy")


def test_a_fraction_that_numpy_would_drop_in_some_rounds_gives_a_warning():
    start = [*START, "y = np.full(len(z), 100)", "while x.min() < 9:", "    x = 2 * x"]
    check(function_of([*start, "    y = y * 1.5", "    y[x > 5] = 0.5", *END]), device="numpy")
    script = function_of([*start, "    y[x > 5] = 0.5", "    y = y * 1.5", *END])
    with pytest.warns(cx.ModelWarning, match="line 6.* one type in all rounds"):
        cx.vectorised(script, paths={"z": 0}, device="numpy")(Z)


def ruin(start=3, n=20_000):
    wealth, games = np.full(n, start), np.zeros(n)
    playing, rounds = np.ones(n, bool), 0
    while playing.any():
        wealth[playing] += np.random.choice([-1, 1], playing.sum())
        games += playing
        playing = (wealth > 0) & (wealth < 8)
        rounds += 1
    return games.mean(), (wealth == 8).mean(), rounds - games.max()


@pytest.mark.parametrize(
    "given", [{}, {"precision": "single"}, {"rng": "sobol"}, {"antithetic": True}], ids=str
)
def test_a_gamblers_ruin_has_its_known_length_and_odds(given):
    games, wins, spare_rounds = cx.vectorised(ruin, seed=1, **given)()
    errors = cx.last().summary["stderr"]
    assert abs(games - 3 * 5) < 4 * errors.iloc[0] < 0.6
    assert abs(wins - 3 / 8) < 4 * errors.iloc[1] and spare_rounds == 0


def test_a_loop_of_rejections_has_greeks():
    def script(floor=0.5, n=40_000):
        x = np.random.exponential(1, n)
        while (x < floor).any():
            x[x < floor] = np.random.exponential(1, np.sum(x < floor))
        return x.mean()

    run = cx.vectorised(script, device="numpy").model.run(greeks=True)
    ((slope, error),) = run.greeks[["value", "stderr"]].to_numpy()
    assert run.summary["mean"].item() == pytest.approx(1.5, abs=0.02)
    assert abs(slope - 1) < 4 * error < 0.4


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            ["while (np.sin(y) > -0.5).any() and rounds < 99:", *STEP],
            "line 3.* wait for its last path",
        ),
        (["while x.min() < 9:", *STEP, "    if (x > 12).any(): y *= 2"], "wait for its last path"),
        (["while x.max() < 9:", "    x = x * (1 + y / 99)"], "line 3.* waits for the first"),
        (["while x.min() < 9:", "    y = x = 2 * x", "x[x > 12] = 0"], "line 5.* another name"),
        (["y = 0.0", "while x.min() < 9:", *STEP], "zeros of its shape"),
        (["while x.mean() < 9:", *STEP], "line 3.* take a statistic"),
        (["while (x < 9).sum() > 5:", *STEP], "line 3.* cannot count paths"),
        (["while x.max() - x.min() > 1:", *STEP], "line 3.* take a statistic"),
        (["while x.min() < 9:", *STEP, "    y += x.max()"], "line 7.* take a statistic"),
        (["while x.min() < 9:", *STEP, "    y *= (x < 9).sum()"], "line 7.* cannot count"),
        (["while x.min() < 9:", *STEP, "    while y.min() < 0: y += 1"], "line 7"),
        (["while x.min() < 9:", *STEP, "    print(rounds)"], "line 7.* cannot print"),
        (["while x.min() < 9:", *STEP, "    y += np.random.rand()"], "line 7.* in each round"),
        (["x[y > 2] = np.nan", "while x.min() < 9:", *STEP], "line 4.* NaN"),
    ],
)
def test_what_one_path_cannot_know_is_refused(lines, message):
    with pytest.raises(cx.Error, match=message):
        cx.vectorised(function_of([*START, *lines, *END]), paths={"z": 0}, device="numpy")(Z)
