"""JAX: one jitted function for each workload, with `scan` over time and `grad` for the Greeks."""

import os
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.peers import ON_GPU, swap
from benchmarks.peers.terms import STEPS

jax.config.update("jax_enable_x64", True)
FUSED = 4 if ON_GPU in os.environ else 1
"""Steps of `target_note` and `claims` in one pass. It spares a GPU's memory, and slows a CPU."""


def _workload(function):
    compiled = jax.jit(
        lambda seed, *shape: function(jax.random.key(seed), *shape), static_argnums=(1, 2)
    )
    return lambda paths, seed, dtype: np.asarray(compiled(seed, paths, dtype)).tolist()


@_workload
def asian(key, paths, dtype, steps=252):
    def step(carry, key):
        s = carry[0] * jnp.exp(
            0.03 / steps + 0.2 / steps**0.5 * jax.random.normal(key, paths, dtype)
        )
        return (s, carry[1] + s), None

    start = jnp.full(paths, 100, dtype), jnp.zeros(paths, dtype)
    (_, total), _ = jax.lax.scan(step, start, jax.random.split(key, steps), unroll=4)
    return np.exp(-0.05) * jnp.maximum(total / steps - 100, 0).mean(dtype=float)


@_workload
def heston(key, paths, dtype, steps=252):
    def step(carry, keys):
        (log_s, v), (z1, z2) = carry, (jax.random.normal(each, paths, dtype) for each in keys)
        variance = jnp.maximum(v, 0) / steps
        shock = jnp.sqrt(variance)
        v += 0.08 / steps - 2 * variance + shock * (0.3 * 0.51**0.5 * z2 - 0.21 * z1)
        return (log_s - variance / 2 + shock * z1, v), None

    start = jnp.full(paths, np.log(100) + 0.05, dtype), jnp.full(paths, 0.04, dtype)
    (log_s, _), _ = jax.lax.scan(step, start, jax.random.split(key, (steps, 2)))
    return np.exp(-0.05) * jnp.maximum(jnp.exp(log_s) - 100, 0).mean(dtype=float)


@_workload
def target_note(key, paths, dtype, fixings=24):
    def step(carry, key):
        s, left, paid = carry  # Nothing is left of the target of a note that has ended.
        s = s * jnp.exp(0.1 / 12**0.5 * jax.random.normal(key, paths, dtype) - 0.01 / 24)
        left = jnp.where(s < 0.85, 0, left)
        gain = jnp.clip(s - 1, 0, left)
        paid += jnp.where(left > 0, gain + 2 * jnp.minimum(s - 1, 0), 0)
        return (s, left - gain, paid), None

    start = jnp.ones(paths, dtype), jnp.full(paths, 0.1, dtype), jnp.zeros(paths, dtype)
    return jax.lax.scan(step, start, jax.random.split(key, fixings), unroll=FUSED)[0][2].mean()


@_workload
def claims(key, paths, dtype):
    """Every path goes on until the last has ended."""

    def exponential(key):
        return -jnp.log((jax.random.bits(key, (paths,), jnp.uint32) + dtype(0.5)) * 2.0**-32)

    def advance(carry):
        key, arrival, total = carry
        key, *keys = jax.random.split(key, 1 + 2 * FUSED)
        for wait, size in zip(keys[::2], keys[1::2], strict=True):
            arrival += exponential(wait) / 3
            total += jnp.where(arrival < 1, 2 * exponential(size), 0)
        return key, arrival, total

    start = key, jnp.zeros(paths, dtype), jnp.zeros(paths, dtype)
    return jax.lax.while_loop(lambda carry: carry[1].min() < 1, advance, start)[2].mean()


def _walk(key, dates, start, drift, vol):
    def step(s, key):
        s = s * jnp.exp(drift + vol * jax.random.normal(key, s.shape, s.dtype))
        return s, s

    return jax.lax.scan(step, start, jax.random.split(key, dates))[1]


def _cubic(u, y, kept):
    """The eleven distinct sums fuse into one pass, which a product of matrices does not."""
    powers = [kept]
    for _ in range(6):
        powers.append(powers[-1] * u)
    moments = jnp.stack([power.sum() for power in powers])
    right = jnp.stack([(power * y).sum() for power in powers[:4]])
    fit = jnp.linalg.solve(moments[np.add.outer(range(4), range(4))], right)
    return fit[0] + u * (fit[1] + u * (fit[2] + u * fit[3]))


def _induction(history, payoff_of, hold_of, discount):
    def step(value, s):
        value, payoff = value * discount, payoff_of(s)
        hold = hold_of(s, value, (payoff > 0).astype(s.dtype))
        return jnp.where((payoff > 0) & (payoff > hold), payoff, value), None

    last = jnp.maximum(payoff_of(history[-1]), 0)
    return discount * jax.lax.scan(step, last, history[:-1], reverse=True)[0].mean()


@_workload
def put(key, paths, dtype, dates=50):
    history = _walk(key, dates, jnp.full(paths, 36, dtype), 0.04 / dates, 0.2 / dates**0.5)
    return _induction(
        history, lambda s: 40 - s, lambda s, *rest: _cubic(s / 5 - 7, *rest), np.exp(-0.06 / dates)
    )


@_workload
def max_call(key, paths, dtype, dates=9):
    def hold_of(s, value, kept):
        x = list(s - 1)  # A network of comparisons is much faster than `jnp.sort`.
        for at in (at for end in range(1, 5) for at in range(end, 0, -1)):
            x[at - 1], x[at] = jnp.minimum(x[at - 1], x[at]), jnp.maximum(x[at - 1], x[at])
        rows = [kept]
        for parent, which in STEPS:
            rows.append(rows[parent] * x[which])
        terms = jnp.stack(rows)
        return jnp.linalg.solve(terms @ terms.T, terms @ value) @ terms

    dt = 3 / dates
    history = _walk(key, dates, jnp.ones((5, paths), dtype), -0.07 * dt, 0.2 * dt**0.5)
    return 100 * _induction(history, lambda s: s.max(axis=0) - 1, hold_of, np.exp(-0.05 * dt))


def _exposures(z, parameters):
    bond, h, zeta, _, coupon = swap.curves(parameters, jnp)
    shocks = jnp.sqrt(jnp.diff(zeta))[:, None] * z
    x = jax.lax.scan(lambda x, shock: (x + shock,) * 2, jnp.zeros(z.shape[1]), shocks)[1]

    def deflated(x, now, maturity):
        return bond[maturity] * jnp.exp(-h[maturity] * x - h[maturity] ** 2 * zeta[now] / 2)

    def step(carry, date):
        (flows, later), (k, x) = carry, date
        deflator = deflated(x, k, k)
        flows += (deflator / deflated(x, k, k + 1) - 1 - coupon) * later
        fit = _cubic(x * jax.lax.stop_gradient(zeta[k] ** -0.5), flows / deflator, jnp.ones_like(x))
        return (flows, deflator), (deflator * jnp.maximum(fit, 0)).mean()

    start = jnp.zeros(z.shape[1]), deflated(x[-1], swap.RATES, swap.RATES)
    dates = jnp.arange(1, swap.RATES), x[:-1]
    return jax.lax.scan(jax.checkpoint(step), start, dates, reverse=True)[1]


def _cva(z, parameters):
    return swap.curves(parameters, jnp)[3][1:-1] @ _exposures(z, parameters)


@_workload
def swap_cva(key, paths, dtype):
    z = jax.random.normal(key, (swap.RATES, paths), dtype)
    cva, greeks = jax.value_and_grad(partial(_cva, z))(jnp.asarray(swap.PARAMETERS))
    return jnp.append(cva, greeks)


def exposure_matrix(positions):
    """The workload that gives each date's exposure by these entries of `swap.PARAMETERS`."""

    @_workload
    def matrix(key, paths, dtype):
        z, at = jax.random.normal(key, (swap.RATES, paths), dtype), np.array(positions)
        whole = jnp.asarray(swap.PARAMETERS)
        return jax.jacfwd(lambda own: _exposures(z, whole.at[at].set(own)))(whole[at])

    return matrix


def device_memory() -> int:
    return (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0)
