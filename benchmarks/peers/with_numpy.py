"""NumPy: vectors over the paths, updated in place, with normal equations for the regressions."""

import numpy as np


def asian(paths: int, seed: int, dtype: type, steps: int = 252) -> float:
    random, dt = np.random.default_rng(seed), 1 / steps
    s, total, growth = np.full(paths, 100, dtype), np.zeros(paths, dtype), np.empty(paths, dtype)
    for _ in range(steps):
        random.standard_normal(out=growth, dtype=dtype)
        growth *= 0.2 * dt**0.5
        growth += 0.03 * dt
        s *= np.exp(growth, out=growth)
        total += s
    return float(np.exp(-0.05) * np.maximum(total / steps - 100, 0).mean(dtype=float))


def put(paths: int, seed: int, dtype: type, dates: int = 50) -> float:
    random, dt = np.random.default_rng(seed), 1 / dates
    history, s = np.empty((dates, paths), dtype), 36.0
    for row in history:
        random.standard_normal(out=row, dtype=dtype)
        row *= 0.2 * dt**0.5
        row += 0.04 * dt
        s = np.multiply(np.exp(row, out=row), s, out=row)
    value, discount = np.maximum(40 - s, 0), np.exp(-0.06 * dt)
    for s in history[-2::-1]:
        value *= discount
        kept = np.flatnonzero(s < 40)
        payoff, held = 40 - s[kept], value[kept]
        terms = np.empty((4, len(kept)))
        terms[0], terms[1] = 1, payoff / 5 - 1
        np.multiply(terms[1], terms[1], out=terms[2])
        np.multiply(terms[2], terms[1], out=terms[3])
        hold = np.linalg.solve(terms @ terms.T, terms @ held) @ terms
        value[kept] = np.where(payoff > hold, payoff, held)
    return float(discount * value.mean())
