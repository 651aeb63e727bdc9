"""What the peers' `swap_cva` share: the arithmetic that does not depend on the path."""

import numpy as np

RATES = 40
ACCRUAL = 0.25
PARAMETERS = np.array([*[0.03] * RATES, 0.03, ACCRUAL, 0.03, 0.01, 0.02, 0.4])


def curves(parameters, xp=np):
    """By date: the bond, Hull-White's h and zeta, and the exposure's weight. Then the coupon."""
    fixed, accrual, reversion, vol, hazard, recovery = parameters[RATES:]
    t = xp.arange(RATES + 1) * accrual
    bond = xp.exp(-xp.concatenate([xp.zeros(1), parameters[:RATES]]) * t)
    h = (1 - xp.exp(-reversion * t)) / reversion
    zeta = vol**2 * (xp.exp(2 * reversion * t) - 1) / (2 * reversion)
    weight = (1 - recovery) * (xp.exp(-hazard * (t - accrual)) - xp.exp(-hazard * t))
    return bond, h, zeta, weight, fixed * accrual


def by_bumps(price):
    """Without automatic differentiation: one more valuation for each Greek, on the same draws."""
    base, steps = price(PARAMETERS), 1e-6 * np.eye(len(PARAMETERS))
    return [base, *((price(PARAMETERS + step) - base) / 1e-6 for step in steps)]
