"""Monte Carlo scripts in many habits. Each has a path count, and knows nothing of clexplore."""

import math
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import numpy.random as npr
from numpy.polynomial import Polynomial
from scipy import stats


def textbook_call(S0=100.0, K=105.0, T=1.0, r=0.05, sigma=0.2, M=20, n=20_000):
    npr.seed(1000)
    dt = T / M
    S = np.zeros((M + 1, n))
    S[0] = S0
    for t in range(1, M + 1):
        sn = npr.standard_normal(int(n / 2))
        sn = np.concatenate((sn, -sn))
        sn = (sn - sn.mean()) / sn.std()
        S[t] = S[t - 1] * np.exp((r - 0.5 * sigma**2) * dt + sigma * math.sqrt(dt) * sn)
    return math.exp(-r * T) * 1 / n * np.sum(np.maximum(S[-1] - K, 0))


def guarded_put(S0=40.0, K=40.0, r=0.06, sigma=0.2, steps=10, n=20_000, seed=7):
    rng = np.random.default_rng(seed)
    dt = 1.0 / steps
    z = rng.standard_normal((n, steps))
    paths = S0 * np.exp(np.cumsum((r - sigma**2 / 2) * dt + sigma * dt**0.5 * z, axis=1))
    cashflow = np.maximum(K - paths[:, -1], 0)
    when = np.full(n, steps - 1)
    for t in reversed(range(steps - 1)):
        itm = np.where(paths[:, t] < K)[0]
        if len(itm) < 5:
            continue
        x = paths[itm, t]
        y = cashflow[itm] * np.exp(-r * dt * (when[itm] - t))
        A = np.column_stack([np.ones_like(x), x, x**2])
        beta, *_ = np.linalg.lstsq(A, y, rcond=None)
        stop = itm[K - x > A @ beta]
        cashflow[stop] = K - paths[stop, t]
        when[stop] = t
    value = cashflow * np.exp(-r * dt * (when + 1))
    return value.mean(), np.mean(when < steps - 1)


def heston_smile(strikes=np.array([90.0, 100.0, 110.0]), rho=-0.7, steps=24, n=20_000):
    dt = 1 / steps
    Z = np.random.multivariate_normal([0, 0], [[1, rho], [rho, 1]], (steps, n))
    S = np.full(shape=(steps + 1, n), fill_value=100.0)
    v = np.full(shape=(steps + 1, n), fill_value=0.04)
    for i in range(1, steps + 1):
        S[i] = S[i - 1] * np.exp(-0.5 * v[i - 1] * dt + np.sqrt(v[i - 1] * dt) * Z[i - 1, :, 0])
        step = 2 * (0.04 - v[i - 1]) * dt + 0.3 * np.sqrt(v[i - 1] * dt) * Z[i - 1, :, 1]
        v[i] = np.maximum(v[i - 1] + step, 0)
    return np.array([np.mean(np.maximum(S[-1] - k, 0)) for k in strikes])


def retirement(start=1e6, spend=80_000.0, years=12, n=20_000):
    state = np.random.RandomState(3)
    wealth, alive = np.ones(n) * start, np.ones(n, dtype=bool)
    lasted = np.zeros(n, dtype=int)
    for _ in range(years):
        wealth[alive] *= state.lognormal(0.04, 0.15, size=alive.sum())
        wealth[alive] -= spend
        alive &= wealth > 0
        lasted += alive
        if not alive.any():
            break
    wealth[~alive] = 0
    return {"success": alive.mean(), "years": lasted.mean(), "median": np.median(wealth) / 1e6}


Risk = namedtuple("Risk", "expected var shortfall")


def loan_book(pds=np.linspace(0.02, 0.2, 5), correlation=0.2, n=20_000):
    factor = stats.norm.rvs(size=n, random_state=11)
    own = stats.norm.rvs(size=(n, len(pds)), random_state=12)
    assets = np.sqrt(correlation) * factor[:, np.newaxis] + np.sqrt(1 - correlation) * own
    severity = np.random.beta(2, 3, size=(n, 1))
    losses = np.sort(((assets < stats.norm.ppf(pds)) * severity).sum(axis=1))
    cut = int(0.95 * n)
    return Risk(losses.mean(), losses[cut], losses[cut:].mean())


def pi(n=20_000):
    points = np.random.rand(n, 2)
    inside = np.count_nonzero(np.linalg.norm(points, axis=1) <= 1)
    return 4 * inside / len(points)


def birthdays(people=23, n=20_000):
    days = np.random.default_rng().integers(0, 365, size=(n, people))
    days.sort(axis=1)
    return (np.diff(days, axis=1) == 0).any(axis=1).mean()


def project(n=20_000):
    rng = np.random.default_rng(5)
    tasks = {"design": (2, 4, 9), "build": (5, 7, 14), "tests": (1, 2, 6), "docs": (3, 6, 8)}
    days = {name: rng.triangular(*bounds, n) for name, bounds in tasks.items()}
    total = days["design"] + np.max([days["build"] + days["tests"], days["docs"]], axis=0)
    p10, p90 = np.percentile(total, [10, 90])
    drivers = {
        name: np.corrcoef(each, total)[0, 1] for name, each in days.items() if name != "docs"
    }
    return {"range": (p10, p90), "late": sum(total > 18) / n, "drivers": drivers}


def machine_states(days=15, n=20_000):
    moves = np.array([[0.9, 0.08, 0.02], [0.3, 0.6, 0.1], [0.5, 0.0, 0.5]]).cumsum(axis=1)
    state, down = np.random.choice(3, size=n, p=[0.8, 0.15, 0.05]), np.zeros(days)
    for day in range(days):
        state = (np.random.random(n)[:, None] > moves[state]).sum(axis=1)
        down[day] = (state == 2).mean()
    return down


@dataclass
class Quote:
    price: float
    delta: float


class Pricer:
    def __init__(self, paths, seed):
        self.paths, self.seed = paths, seed

    def price(self, spot):
        np.random.seed(self.seed)
        z = np.random.normal(0.0, 1.0, self.paths)
        jumps = np.random.poisson(0.5, self.paths)
        size = np.random.normal(-0.1 * jumps, 0.15 * np.sqrt(jumps))
        s = spot * np.exp(0.2 * np.append(z, -z) + np.append(size, size))
        return np.clip(s - 100, 0, None).mean()


def bumped_by_hand(spot=100.0, n=10_000):
    pricer = Pricer(n, seed=1)
    return Quote(pricer.price(spot), (pricer.price(spot + 0.01) - pricer.price(spot - 0.01)) / 0.02)


def first_passage(level=1.0, steps=40, n=20_000):
    walk = np.cumsum(np.random.choice([-0.25, 0.25], (n, steps)), axis=1)
    hit = walk >= level
    first = hit.argmax(axis=1)
    stopped = np.where(hit.any(axis=1), walk[np.arange(n), first], walk[:, -1])
    return np.mean(stopped**2), first[hit.any(axis=1)].mean()


def exposure(dates=8, n=20_000):
    rates = [np.zeros(n) + 0.03]
    for _ in range(dates):
        rates.append(rates[-1] + 0.2 * (0.03 - rates[-1]) + 0.01 * np.random.randn(n))
    rates = np.array(rates)
    flows = np.flip(np.cumsum(np.flip(rates - 0.03, 0), 0), 0)
    values = np.empty_like(rates[1:])
    for t, (rate, flow) in enumerate(zip(rates[1:], flows[1:], strict=True)):
        values[t] = Polynomial.fit(rate, flow, 2)(rate)
    return 100 * values.clip(min=0).mean(axis=1), 100 * np.quantile(values, 0.95, axis=1)


def value_at_risk(weights=np.array([0.5, 0.3, 0.2]), days=10, level=99, n=100_000):
    covariance = 1e-4 * np.array([[1.0, 0.3, 0.1], [0.3, 2.0, 0.4], [0.1, 0.4, 1.5]])
    returns = np.random.default_rng(2).multivariate_normal(np.zeros(3), covariance, (n, days))
    loss = 1 - np.prod(1 + returns @ weights, axis=1)
    var = np.percentile(loss, level)
    return {"var": var, "shortfall": loss[loss > var].mean()}


SCRIPTS = [
    value_at_risk,
    textbook_call,
    guarded_put,
    heston_smile,
    retirement,
    loan_book,
    pi,
    birthdays,
    project,
    machine_states,
    bumped_by_hand,
    first_passage,
    exposure,
]
