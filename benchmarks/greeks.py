"""All Greeks, as a multiple of the price alone, beside central bumps."""

import numpy as np
import pandas as pd

import clexplore as cx
from benchmarks.measure import describe, on_gpu, timed
from clexplore.examples import asian, heston, max_call, put, swap_cva


@cx.model
def hard_barrier(spot=100.0, strike=100.0, level=90.0, rate=0.03, vol=0.2, days=252):
    """A down-and-out call, watched daily."""
    s, touched = spot, False
    for z in cx.normal(days):
        s *= np.exp((rate - vol**2 / 2) / days + vol * z / np.sqrt(days))
        touched |= s <= level
    return 0.0 if touched else np.exp(-rate) * max(s - strike, 0)


@cx.model
def hard_autocallable(spot=100.0, trigger=100.0, protection=70.0, rate=0.03, vol=0.25):
    """Two years with quarterly calls, and a coupon of 8% a year."""
    years = np.arange(1, 9) / 4
    s = spot * np.exp((rate - vol**2 / 2) * years + vol * np.cumsum(cx.normal(8)) / 2)
    running, price = True, 0.0
    for level, amount in zip(s, (100 + 8 * years) * np.exp(-rate * years), strict=True):
        price += amount * (running & (level >= trigger))
        running &= level < trigger
    return price + running * (100 if s[-1] >= protection else s[-1]) * np.exp(-rate * years[-1])


@cx.model
def returning_early(spot=100.0, trigger=100.0, protection=70.0, rate=0.03, vol=0.25):
    """The same note."""
    s = spot
    for years in np.arange(1, 9) / 4:
        s *= np.exp((rate - vol**2 / 2) / 4 + vol * cx.normal() / 2)
        if s >= trigger:
            return (100 + 8 * years) * np.exp(-rate * years)
    return (100 if s >= protection else s) * np.exp(-rate * years)


def compare(name: str, model, paths: int) -> dict[str, object]:
    # Not in turn, or the price would pay for fresh memory after each run of the Greeks.
    price = timed(lambda seed: model.run(paths, seed).summary)
    greeks = timed(lambda seed: model.run(paths, seed, greeks=True))
    run = greeks.results[-1]
    first = run.greeks.index[0][1]
    one_bump = model.check_greeks([first], bump=0.01, paths=paths)["bump_seconds"].iloc[0]
    return {
        "workload": name,
        "Greeks": len(run.greeks),
        "method": "/".join(run.greeks["method"].unique()),
        "price ms": 1e3 * price.median,
        "with Greeks ms": 1e3 * greeks.median,
        "ratio": greeks.median / price.median,
        "bumps ms": 1e3 * one_bump * len(run.greeks),
        "first call s": greeks.first,
        "device MB": run.memory / 1e6,
    }


if __name__ == "__main__":
    print(describe())
    long, short = (4_194_304,) * 2 if on_gpu() else (131_072, 262_144)
    cases = [("asian", asian, long), ("heston", heston, long), ("put", put, short)]
    cases += [("max_call, 5 assets", max_call(assets=5), short)]
    cases += [("hard barrier", hard_barrier, long)]
    cases += [("hard autocallable", hard_autocallable, 4 * short)]
    cases += [("the same, returning early", returning_early, 4 * short)]
    for rates in (10, 40, 120):
        model = swap_cva(zero_rates=np.full(rates, 0.03), accrual=10 / rates)
        cases += [(f"swap_cva, {rates} rates", model, short // (1 + rates // 120))]
    print(pd.DataFrame([compare(*case) for case in cases]).round(1).to_string(index=False))
    print("The time of bumps is that of one central bump, times the number of Greeks.")
    print(
        "asian with Greeks at 1,000,000 paths: "
        f"{asian.run(paths=1e6, greeks=True).memory / 1e6:.0f} MB"
    )
