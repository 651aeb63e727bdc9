"""Exposure dates against parameters, as a multiple of the price, beside reverse mode and JAX."""

from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.measure import describe, on_gpu, timed
from benchmarks.peers import swap
from benchmarks.peers.process import LibraryError, LibraryProcess, settings
from clexplore.examples import book_by_row, book_by_table, swap_cva
from clexplore.examples.books import periods_of, swaps
from clexplore.simulate import pathwise

SWAP = swap_cva(zero_rates=np.full(swap.RATES, 0.03), accrual=swap.ACCRUAL)
RATES = [f"zero_rates[{at}]" for at in range(swap.RATES)]
NAMES = [*RATES, "fixed_rate", "accrual", "reversion", "vol", "hazard", "recovery"]
"""In the order of `swap.PARAMETERS`."""
SETS = {
    "credit": ["fixed_rate", "reversion", "vol", "hazard", "recovery"],
    "market": ["fixed_rate", "reversion", "vol", "accrual", RATES[20]],
    "rates": RATES[::8],
    "all": NAMES,
}
"""No exposure depends on `hazard` or `recovery`, so the first has only three directions."""


def in_jax(names: list[str], paths: int) -> float:
    from benchmarks.peers import with_jax

    matrix = with_jax.exposure_matrix([NAMES.index(name) for name in names])
    return timed(lambda seed: matrix(paths, seed, np.float64), 2).median


def jax_seconds(names: list[str], paths: int) -> float:
    with LibraryProcess(settings(on_gpu())) as process:
        try:
            return process.call(in_jax, names, paths)
        except LibraryError:
            return np.nan


def compare(name: str, model, names: list[str], paths: int) -> dict[str, object]:
    def matrix(seed: int):
        return model.run(paths, seed, greeks=names, greeks_of="epe")

    price, chosen = timed(lambda seed: model.run(paths, seed).summary), timed(matrix)
    with mock.patch.object(pathwise, "forward_groups", return_value=None):
        reverse = timed(matrix, 1)
    ours, theirs = (each.results[1] for each in (chosen, reverse))
    np.testing.assert_allclose(ours.greeks["value"], theirs.greeks["value"], atol=1e-8)
    has_peer = model is SWAP and len(names) == 5
    return {
        "workload": name,
        "matrix": f"{len(ours.greeks) // len(names)} x {len(names)}",
        "price ms": 1e3 * price.median,
        "matrix ms": 1e3 * chosen.median,
        "prices": chosen.median / price.median,
        "in reverse mode": reverse.median / price.median,
        "jacfwd ms": 1e3 * jax_seconds(names, paths) if has_peer else np.nan,
        "first call s": chosen.first,
        "device MB": ours.memory / 1e6,
        "in reverse MB": theirs.memory / 1e6,
    }


if __name__ == "__main__":
    print(describe("jax"))
    paths, book_paths = (2_097_152, 262_144) if on_gpu() else (131_072, 2048)
    cases = [(f"swap_cva, {name}", SWAP, names, paths) for name, names in SETS.items()]
    trades, names = swaps(50), ["vol", *RATES[1:8:2]]
    cases += [("book_by_row", book_by_row(trades=trades), names, book_paths)]
    cases += [("book_by_table", book_by_table(periods=periods_of(trades)), names, book_paths)]
    print(pd.DataFrame([compare(*case) for case in cases]).round(1).to_string(index=False))
