"""All Greeks by adjoints, as a multiple of the price alone, beside central bumps."""

import numpy as np
import pandas as pd

import clexplore as cx
from benchmarks.measure import describe, timed
from clexplore.examples import asian, heston, max_call, put, swap_cva


def compare(name: str, model, paths: int) -> dict[str, object]:
    price = timed(lambda seed: model.run(paths=paths, seed=seed).summary, 3).median
    greeks = timed(lambda seed: model.run(paths=paths, seed=seed, greeks=True), 3)
    run = greeks.results[-1]
    first = run.greeks.index[0][1]
    one_bump = model.check_greeks([first], paths=paths)["bump_seconds"].iloc[0]
    return {
        "workload": name,
        "Greeks": len(run.greeks),
        "price ms": 1e3 * price,
        "with Greeks ms": 1e3 * greeks.median,
        "ratio": greeks.median / price,
        "bumps ms": 1e3 * one_bump * len(run.greeks),
        "first call s": greeks.first,
        "device MB": run.memory / 1e6,
    }


if __name__ == "__main__":
    print(describe())
    on_gpu = cx.device_info().loc["type", "value"] == "gpu"
    long, short = (4_194_304,) * 2 if on_gpu else (131_072, 262_144)
    cases = [("asian", asian, long), ("heston", heston, long), ("put", put, short)]
    cases += [("max_call, 5 assets", max_call(assets=5), short)]
    for rates in (10, 40, 120):
        model = swap_cva(zero_rates=np.full(rates, 0.03), accrual=10 / rates)
        cases += [(f"swap_cva, {rates} rates", model, short // (1 + rates // 120))]
    print(pd.DataFrame([compare(*case) for case in cases]).round(1).to_string(index=False))
    print("The time of bumps is that of one central bump, times the number of Greeks.")
    print(
        "asian with Greeks at 1,000,000 paths: "
        f"{asian.run(paths=1e6, greeks=True).memory / 1e6:.0f} MB"
    )
