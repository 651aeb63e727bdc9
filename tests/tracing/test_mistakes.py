import functools
import random
import types

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import clexplore as cx
from clexplore.examples import put

TABLE = np.arange(5.0)


def assign(s):
    plain = np.zeros(3)
    plain[1] = s


def assign_slice(s):
    plain = np.zeros(3)
    plain[:] = s


def add_to_a_series(s):
    plain = pd.Series([1.0, 2.0])
    plain += s


def stale_alias(s):
    plain = alias = np.ones(3)
    plain *= s
    return alias.sum()


def stale_view(s):
    for row in np.ones((2, 3)):
        row *= s
    return 1


MISUSES = [
    (lambda s: [x for x in (s, s) if x > 0], "np.where"),
    (lambda s: sorted([s, -s]), "np.sort"),
    (lambda s: range(s), "cx.range"),
    (lambda s: "a" if s > 0 else "b", "only between numbers"),
    (lambda s: ["a", "b"][s], "only among numbers"),
    (lambda s: cx.normal(3)[cx.normal(3) > s], "np.where"),
    (lambda s: np.mean(s), "cx.mean"),
    (lambda s: s.mean(), "cx.mean"),
    (lambda s: np.exp([s, s + 1]), "np.stack"),
    (lambda s: norm.logcdf(s), "docs/models.md"),
    (lambda s: np.arange(2)[s > 0], "is a mask"),
    (lambda s: np.sinc(s), "sinc"),
    (lambda s: s > 0 & s, "in brackets"),
    (lambda s: np.exp(s, out=np.zeros(())), "cx.zeros"),
    (lambda s: np.interp(s, [2, 1], [0, 1]), "increasing"),
    (lambda s: cx.normal(2) + cx.normal(3), "broadcast"),
    (lambda s: cx.normal(2.5), "whole number"),
    (lambda s: cx.poisson(-1), "rate"),
    (lambda s: cx.expect(np.ones(9), given=[s]), "cx.pathwise"),
    (add_to_a_series, "a = a . x"),
    (assign, "cx.zeros"),
    (assign_slice, "cx.zeros"),
]


@pytest.mark.parametrize(("misuse", "remedy"), MISUSES)
def test_a_misuse_names_the_line_and_the_remedy(misuse, remedy):
    with pytest.raises(cx.Error, match=remedy) as caught:
        cx.model(lambda: misuse(cx.normal())).run()
    last_line = max(line or 0 for *_, line in misuse.__code__.co_lines())
    assert str(caught.value).startswith(f"line {last_line} (`")
    assert isinstance(caught.value, TypeError | ValueError)


@pytest.mark.parametrize("misuse", [stale_alias, stale_view])
def test_an_update_that_another_name_would_miss_is_refused(misuse):
    with pytest.raises(cx.Error, match=r"\*= s.*cx\.zeros"):
        cx.model(lambda: misuse(cx.normal())).run()


GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: np.random.normal(),
        lambda: np.random.default_rng().normal(),
        lambda: GENERATOR.normal(),
        lambda: random.gauss(0, 1),
        lambda: norm.rvs(),
    ],
)
def test_other_generators_draw_a_warning(draw):
    with pytest.warns(cx.ModelWarning, match=r"line \d+.*cx\.normal"):
        cx.model(lambda: draw() + cx.normal()).run(paths=2, device="numpy")


def test_a_value_from_another_trace_is_refused():
    kept = []
    cx.model(lambda: kept.append(cx.normal()) or 1).run(paths=1, device="numpy")
    for use in (lambda: kept[0] + cx.normal(), lambda: kept[0], lambda: np.exp(kept[0])):
        with pytest.raises(cx.Error, match="another model"):
            cx.model(use).run()
    with pytest.raises(cx.Error, match="another model"):
        kept[0] + 1


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: put(spto=1), TypeError, "'spto'.*Did you mean 'spot'"),
        (lambda: put(paths=1), TypeError, r"put\.run\(paths="),
        (lambda: put.run(spot=1), TypeError, r"put\(spot="),
        (lambda: put.run(path=1), TypeError, "Did you mean 'paths'"),
        (lambda: put.run(paths=0), ValueError, "paths must be"),
        (lambda: put.run(paths=-1), ValueError, "paths must be"),
        (lambda: put.run(paths=2.5), ValueError, "paths must be"),
        (lambda: put.run(paths=np.nan), ValueError, "paths must be"),
        (lambda: put.run(paths="many"), TypeError, "paths must be"),
        (lambda: put.run(seed=2**64), ValueError, "seed must be"),
        (lambda: put.run(precision="doubel"), ValueError, "Did you mean 'double'"),
        (lambda: put.run(rng="filox"), ValueError, "Did you mean 'philox'"),
        (lambda: put.run(paths=1e13), MemoryError, "is needed for"),
        (lambda: put(dates=2.5).run(), ValueError, "dates is used as a count"),
        (lambda: put(order=2.5).run(), ValueError, "order is used as a count"),
        (lambda: cx.model(lambda: None).run(), TypeError, "returns nothing"),
        (lambda: cx.model(lambda: {"a": []}).run(), ValueError, "returns nothing"),
        (lambda: cx.model(lambda: {"a": "text"}).run(), TypeError, "str for 'a'"),
        (lambda: cx.model(lambda s: s).run(), TypeError, "needs a value for s"),
        (
            lambda: cx.model(lambda: cx.pathwise([1, 2]) + cx.pathwise([1])).run(),
            ValueError,
            "2 and 1",
        ),
        (lambda: cx.model(lambda: cx.pathwise([1, 2])).run(paths=3), ValueError, "has 2 rows"),
        (lambda: cx.pathwise(["a"]), ValueError, "real numbers"),
        (lambda: cx.normal(), TypeError, "only inside a model"),
    ],
)
def test_bad_input_is_named(call, kind, message):
    with pytest.raises(kind, match=message) as caught:
        call()
    assert isinstance(caught.value, cx.Error)


def endless_operations():
    s = cx.normal()
    while True:
        s * 2


def endless_python():
    while True:
        pass


@pytest.mark.parametrize(
    ("function", "limit"),
    [
        (endless_operations, "operations"),
        (lambda: cx.normal(10**12), "operations"),
        (endless_python, "idle_seconds"),
        (lambda: cx.expect(1, given=cx.normal(20), order=3), "basis_terms"),
    ],
)
def test_a_runaway_model_is_refused(function, limit, monkeypatch):
    monkeypatch.setattr(cx.limits, "operations", 10_000)
    monkeypatch.setattr(cx.limits, "idle_seconds", 0.5)
    with pytest.raises(cx.Error, match=rf"line \d+.*cx\.limits\.{limit} = "):
        cx.model(function).run()


DESK = types.SimpleNamespace(books={"rates": [np.random.default_rng(1), random.Random(1)]})
HIDDEN_DRAWS = [
    lambda: DESK.books["rates"][0].normal(),
    lambda: next(map(DESK.books["rates"][1].gauss, [0], [1])),
    lambda draw=functools.partial(GENERATOR.normal, 0): draw(),
    lambda: random.SystemRandom().random(),
    lambda: norm().rvs(),
    lambda: pd.Series([1.0, 2.0]).sample(1).iloc[0],
]


@pytest.mark.parametrize("draw", HIDDEN_DRAWS)
def test_a_hidden_generator_is_warned_about_at_every_run_and_beside_data(draw):
    model = cx.model(lambda: draw() + cx.pathwise(np.zeros(8)))
    for _ in range(2):
        with pytest.warns(cx.ModelWarning, match="same on every path"):
            model.run(device="numpy")
