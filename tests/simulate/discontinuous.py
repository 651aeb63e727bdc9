"""Products that jump, each with its mean in closed form as a function of the same parameters."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import integrate, interpolate, optimize, stats

import clexplore as cx

cdf, pdf, sf = stats.norm.cdf, stats.norm.pdf, stats.norm.sf


class Product(NamedTuple):
    model: cx.Model
    mean: Callable[..., float]
    method: str
    """That of its first parameter."""

    def greeks(self):
        return [self._slope(name, at) for name, at in self.model.parameters.items()]

    def _slope(self, name, at):
        step = 1e-5 * (abs(at) or 1)
        up, down = (self.mean(**self.model.parameters | {name: at + x}) for x in (step, -step))
        return (up - down) / (2 * step)


PRODUCTS = {}


def product(method, mean):
    def add(function):
        PRODUCTS[function.__name__] = Product(cx.model(function), mean, method)

    return add


def grown(spot, vol):
    return spot * np.exp(vol * cx.normal() - vol**2 / 2)


def above(spot, strike, vol, numeraire=-1):
    return cdf(math.log(spot / strike) / vol + numeraire * vol / 2)


@product("boundary", lambda spot, strike, vol, cash: cash * above(spot, strike, vol))
def digital(spot=100.0, strike=105.0, vol=0.2, cash=3.0):
    return np.where(grown(spot, vol) > strike, cash, 0.0)


@product("boundary", lambda spot, vol: above(spot, 100.1, vol))
def digital_on_its_last_day(spot=100.0, vol=0.002):
    return grown(spot, vol) > 100.1


@product("boundary", lambda spot, vol: above(spot, 170, vol))
def far_digital(spot=100.0, vol=0.2):
    return 1.0 if grown(spot, vol) >= 170 else 0.0


@product("boundary", lambda spot, vol: spot * above(spot, 95, vol, 1))
def asset_or_nothing(spot=100.0, vol=0.3):
    s = grown(spot, vol)
    if s > 95:
        return np.exp(np.log(s))
    return 0.0


@product("boundary", lambda low, high: cdf(high) - cdf(low))
def corridor(low=0.3, high=0.5):
    return low < cx.normal() < high


@product("boundary", lambda k: sf(k))
def one_boundary_in_three_spellings(k=0.4):
    x = cx.normal()
    return (x > k) & (np.exp(x) > np.exp(k)) & (2 * x - 2 * k > 0)


@product("boundary", lambda k: sf(k))
def one_boundary_in_three_factors(k=0.4):
    x = cx.normal()
    return 1.0 * (x > k) * (np.exp(x) > np.exp(k)) * (2 * x - 2 * k > 0)


@product("boundary", lambda k: 1 - cdf(k) ** 6)
def knock_in_on_a_running_maximum(k=1.2):
    highest, is_in = -np.inf, False
    for _ in range(6):
        highest = max(highest, cx.normal())
        if highest > k:
            is_in = True
    return is_in


@product("boundary", lambda k: cdf(k) ** 20)
def no_touch_in_a_traced_loop(k=1.8):
    alive = True
    for _ in cx.range(20):
        alive = alive & (cx.normal() < k)
    return alive


@product("boundary", lambda k: cdf(k) ** 200)
def no_touch_on_a_long_array(k=2.5):
    return np.all(cx.normal(200) < k)


@product("boundary", lambda k: 4 * sf(k))
def trades_of_all_sizes(k=0.5):
    total = 0.0
    for size in cx.rows(np.array([1e-3, 1.0, 50.0, 1e6])):
        total += size * cx.normal() > size * k
    return total


@product("bump", lambda k: sum(cdf(k) ** n for n in range(1, 6)))
def dates_before_a_break(k=0.8):
    dates = 0
    for _ in cx.range(5):
        if cx.normal() > k:
            break
        dates += 1
    return dates


@product("boundary", lambda k, b: math.exp(2) * sf(k) + math.exp(b) * cdf(k))
def curved_in_what_is_chosen(k=0.7, b=-1.0):
    return np.exp(np.where(cx.normal() > k, 2.0, b))


@product("bump", lambda k: 4 * sf(k) * cdf(k) + 16 * sf(k) ** 2)
def square_of_a_count(k=0.6):
    return (cx.normal(4) > k).sum() ** 2


@product("bump", lambda k: stats.binom.sf(2, 5, sf(k)))
def third_to_default(k=0.5):
    return (cx.normal(5) > k).sum() >= 3


@product("bump", lambda k: 4 * sf(k))
def count_of_flags(k=1.0):
    return np.count_nonzero(cx.normal(4) > k)


@product("boundary", lambda k: sf(k))
def not_equal_to_a_floor(k=0.3):
    return np.maximum(cx.normal() - k, 0) != 0


@product("bump", lambda k: sf(k))
def positive_payoff(k=0.3):
    return 2 * np.maximum(cx.normal() - k, 0) > 0


@product("bump", lambda k: sf(k))
def payoff_that_is_not_zero(k=0.3):
    return 1.0 if 2 * np.maximum(cx.normal() - k, 0) else 0.0


@product(
    "bump", lambda a: sum(n * (cdf((n + 1 - a) / 0.4) - cdf((n - a) / 0.4)) for n in range(-9, 9))
)
def floor(a=0.2):
    return np.floor(a + 0.4 * cx.normal())


@product("bump", lambda a: 2 * cdf(a) - 1)
def sign(a=0.0):
    return np.sign(a + cx.normal())


@product("boundary", lambda a: sf(a / 2**0.5))
def argmax(a=0.3):
    return np.argmax(np.stack([a + cx.normal(), cx.normal()]))


@product("bump", lambda a: 5 + 2 * sf(a / 2**0.5))
def table_at_an_argmax(a=0.3):
    return cx.take([5.0, 7.0], np.argmax(np.stack([a + cx.normal(), cx.normal()])))


@product("bump", lambda a: cdf(a) + cdf(a - 1))
def bucket(a=0.2):
    return np.searchsorted([0.0, 1.0], a + cx.normal())


@product("boundary", lambda shift: cdf(shift) + 2 * cdf(shift - 1))
def table_with_edges(shift=0.0):
    return np.interp(cx.normal() + shift, [0.0, 1.0], [1.0, 1.0], left=0.0, right=3.0)


@product("bump", lambda shift: cdf(shift))
def repeated_knot(shift=0.2):
    return np.interp(cx.normal() + shift, [-1.0, 0.0, 0.0, 1.0], [0.0, 0.0, 1.0, 1.0])


@product("bump", lambda shift: cdf(shift))
def repeated_knot_of_a_long_table(shift=0.2):
    grid = np.concatenate([np.linspace(-1, 0, 600), np.linspace(0, 1, 600)])
    return np.interp(cx.normal() + shift, grid, np.repeat([0.0, 1.0], 600))


STEPS = interpolate.PPoly([[1.0, 3.0]], [-1.0, 0.0, 1.0])


@product("bump", lambda shift: 1 + 2 * cdf(shift))
def piecewise_constant(shift=0.2):
    return STEPS(cx.normal() + shift)


@product("bump", lambda a: 2 * sf(a) + pdf(a) + a * cdf(a))
def nan_replaced(a=0.4):
    return np.nan_to_num(np.sqrt(a + cx.normal()) ** 2, nan=2.0)


@product("bump", lambda a: cdf(a) + pdf(a) + a * cdf(a))
def nan_across_the_boundary(a=0.4):
    x = a + cx.normal()
    return 1 + np.sqrt(x) ** 2 if x > 0 else 0.0


@product("bump", lambda rate, size: size * (rate + rate**2))
def poisson(rate=1.5, size=2.0):
    return size * cx.poisson(rate) ** 2


@product("bump", lambda rate: stats.poisson.sf(10_050, rate))
def poisson_of_many(rate=1e4):
    return cx.poisson(rate) > 10_050


@product("bump", lambda chance: 100 * chance)
def rare_defaults(chance=0.002):
    return cx.binomial(100, chance)


@product("bump", lambda p: 1 + 4 * p)
def choice(p=0.3):
    return cx.choice([1.0, 5.0], p=np.stack([1 - p, p]))


@product("bump", lambda rate, horizon: rate * horizon)
def arrivals(rate=3.0, horizon=1.0):
    count, time = 0, cx.exponential(1 / rate)
    while time < horizon:
        count, time = count + 1, time + cx.exponential(1 / rate)
    return count


@product("bump", lambda spot: above(spot, 100.1, 0.002))
def through_python(spot=100.0):
    return grown(float(spot), 0.002) > 100.1


@product("boundary", lambda limit, beta: sf(limit / beta))
def trigger_on_a_fit(limit=0.5, beta=1.5):
    x = cx.normal()
    return cx.expect(beta * x + cx.normal(), given=[x], order=1) > limit


@product("boundary", lambda k: sf(k) ** 2 + pdf(k) ** 2 / 2)
def digital_in_a_regressand(k=0.5):
    x = cx.normal()
    return cx.expect(1.0 * ((x + cx.normal()) / 2**0.5 > k), given=[x], order=1) ** 2


@product("boundary", lambda k: pdf(k) / sf(k))
def filter_of_a_fit(k=0.3):
    x = cx.normal()
    return cx.expect(x, given=[cx.normal()], where=x > k, order=1)


@product("boundary", lambda a: a * pdf(stats.norm.ppf(0.9)))
def shortfall(a=2.0):
    x = a * cx.normal()
    return x * (x > cx.quantile(x, 0.9))


def median_of_mixture(k):
    return optimize.brentq(lambda q: cdf(k) * cdf(q) + sf(k) * cdf(q - 1) - 0.5, -3, 3, xtol=1e-14)


@product("bump", median_of_mixture)
def quantile_of_a_mixture(k=0.2):
    return cx.quantile(cx.normal() + (cx.normal() > k), 0.5)


@product(
    "bump", lambda k: integrate.quad(lambda z: pdf(z) * sf(k - z - (z > k)), -9, 9, points=[k])[0]
)
def regime_switch(k=0.3):
    x = cx.normal()
    return x + (x > k) + cx.normal() > k
