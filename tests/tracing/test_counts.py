"""A parameter that also acts through a count is listed with its line, and keeps its Greek."""

import bisect
import math
import pickle

import numpy as np
import pandas as pd
import pytest

import clexplore as cx
from clexplore import examples

DATES = np.arange(1, 9) / 4
DAYS = np.arange(1, 731) / 365


def stepped(model):
    trace = model.trace()
    return {trace.graph.parameters[at]: line for at, line in trace.stepped}


def by_while(expiry):
    t, count = 0.0, 0
    while t < expiry and count < 100:
        t, count = t + 0.25, count + 1
    return count


def by_break(expiry):
    for count, t in enumerate(DATES):
        if t > expiry:
            return count
    return len(DATES)


COUNTS = [
    lambda t: round(t * 52),
    lambda t: int(t * 52),
    lambda t: math.floor(t * 52),
    lambda t: math.ceil(t * 52),
    lambda t: math.trunc(t * 52),
    lambda t: t // 0.25,
    lambda t: t * 4,
    lambda t: np.ceil(t * 52),
    lambda t: np.round(t * 52).astype(int),
    lambda t: len(np.arange(0, t, 0.25)),
    lambda t: len(np.linspace(0, t, np.ceil(t * 4).astype(int))),
    lambda t: np.searchsorted(DATES, t),
    lambda t: DATES.searchsorted(t),
    lambda t: np.digitize(t, DATES),
    lambda t: bisect.bisect(list(DATES), t),
    lambda t: np.sum(t >= DATES),
    lambda t: len(DATES[t >= DATES]),
    lambda t: len((DAYS * 1)[t >= DAYS]),
    lambda t: len([date for date in DATES if date <= t]),
    lambda t: sum(1 for date in DATES if date <= t),
    lambda t: {1.0: 4, 2.0: 8}[t],
    lambda t: int(cx.take([2, 4, 8], np.floor(t))),
    by_while,
    by_break,
]


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("loop", [range, cx.range])
def test_an_expiry_that_sets_the_number_of_steps(count, loop):
    @cx.model
    def walk(vol=0.2, expiry=1.0):
        x = expiry
        for _ in loop(count(expiry)):
            x += vol * cx.normal()
        return x

    assert list(stepped(walk)) == ["expiry"]
    assert not walk.trace().counts


@pytest.mark.filterwarnings("ignore::clexplore.ModelWarning")
@pytest.mark.parametrize("expiry", [1, 1.0])
def test_it_has_its_line_and_its_greek_and_survives_a_pickle(expiry):
    @cx.model
    def walk(expiry=expiry):
        steps = round(expiry * 52)
        return 3 * expiry + 0 * cx.normal(steps).sum()

    assert "`steps = round(expiry * 52)`" in stepped(walk)["expiry"]
    assert pickle.loads(pickle.dumps(walk.trace())).stepped == walk.trace().stepped
    assert walk.run(256, greeks=True, device="numpy").greeks["value"].tolist() == [3]


def test_a_count_for_each_row():
    @cx.model
    def book(trades=pd.DataFrame({"size": [1.0, 2.0], "expiry": [1.0, 2.0]})):
        x = 0.0
        for trade in cx.rows(trades):
            for _ in cx.range(round(trade.expiry * 4)):
                x += trade.size * cx.normal()
        return x

    assert list(stepped(book)) == ["trades[0, expiry]", "trades[1, expiry]"]


def test_a_while_that_some_paths_leave_early():
    @cx.model
    def walk(expiry=1.0, level=1.0):
        t, x = 0.0, 0.0
        while t < expiry:
            t, x = t + 0.25, x + cx.normal()
            if x > level:
                break
        return x

    assert list(stepped(walk)) == ["expiry"]


@pytest.mark.parametrize("steps", [12, 12.0])
@pytest.mark.parametrize("loop", [range, cx.range])
def test_a_real_count_stays_one(steps, loop):
    @cx.model
    def walk(expiry=1.0, steps=steps):
        x = 0.0
        for _ in loop(0, steps + 1, 2):
            x += np.sqrt(expiry / steps) * cx.normal()
        return x

    assert (walk.trace().counts, walk.trace().stepped) == ({1}, ())


def test_checks_messages_and_continuous_functions_count_nothing():
    @cx.model
    def smooth(vol=0.2, level=0.3, steps=3):
        if vol < 0:
            raise ValueError(f"vol is {round(vol * 100)}%")
        print(f"{vol:.2f}", round(vol * 100))
        root = 1.0
        while abs(root * root - vol) > 1e-12:
            root = (root + vol / root) / 2
        floors = sum(max(vol, each) for each in (0.1, 0.3)) + sorted([0.3, vol, 0.1])[1]
        z = cx.normal(int(steps))
        return root * floors + np.interp(vol, DATES, DATES) + np.quantile(z, level)

    assert stepped(smooth) == {}


@pytest.mark.parametrize("name", ["asian", "heston", "put", "swap_cva", "local_vol", "book_by_row"])
def test_the_examples_have_none(name):
    assert stepped(getattr(examples, name)) == {}
