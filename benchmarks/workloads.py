"""Whole warm calls of the workloads, to a number on the host, beside NumPy in the same run."""

import numpy as np
import pandas as pd

from benchmarks.measure import describe, timed
from benchmarks.peers import with_numpy
from clexplore.examples import asian, put


def compare(model, peer, paths: int) -> dict[str, object]:
    ours = timed(lambda seed: model.run(paths=paths, seed=seed, precision="double").summary.iloc[0])
    theirs = timed(lambda seed: peer(paths, seed, np.float64))
    summary = pd.DataFrame(ours.results)
    gap = abs(summary["mean"].mean() - np.mean(theirs.results))
    assert gap < 4 * summary["stderr"].mean() * (2 / len(summary)) ** 0.5, "the answers differ"
    return {
        "workload": model.__name__,
        "paths": paths,
        "clexplore ms": 1e3 * ours.median,
        "spread %": 100 * ours.spread,
        "NumPy ms": 1e3 * theirs.median,
        "ratio": theirs.median / ours.median,
        "first call s": ours.first,
        "device MB": model.run(paths=paths).memory / 1e6,
    }


if __name__ == "__main__":
    print(describe())
    rows = [compare(asian, with_numpy.asian, 131_072), compare(put, with_numpy.put, 262_144)]
    print(pd.DataFrame(rows).round(1).to_string(index=False))
    print(f"put at 1,000,000 paths uses {put.run(paths=1e6).memory / 1e6:.0f} MB of device memory")
