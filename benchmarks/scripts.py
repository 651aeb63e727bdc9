"""NumPy scripts through `cx.vectorised`, beside themselves and the same models for one path.

./run bench scripts memory speed
"""

import resource
import sys

import numpy as np
import pandas as pd

import clexplore as cx
from benchmarks.measure import describe, in_turn, on_gpu
from benchmarks.peers.process import LibraryProcess, settings
from clexplore.examples import put, scripts

PATHS = 262_144


@cx.model
def barrier(spot=100.0, strike=100.0, level=85.0, rate=0.03, vol=0.25, steps=252):
    drift, spread = (rate - vol**2 / 2) / steps, vol / np.sqrt(steps)
    log_move, lowest = 0.0, spot
    for _ in range(steps):
        log_move += drift + spread * cx.normal()
        s = spot * np.exp(log_move)
        lowest = min(lowest, s)
    return np.exp(-rate) * max(s - strike, 0) * (lowest > level)


def _compared(script, model):
    ours = cx.vectorised(script)
    (numpys,) = in_turn([lambda _: script(n=PATHS)], 3)
    calls = [lambda _: ours(n=PATHS), lambda seed: model.run(PATHS, seed).summary["mean"].iloc[0]]
    found, by_hand = in_turn(calls, 21)
    error = cx.last().summary["stderr"].iloc[0]
    assert np.ptp([each.results[0] for each in (numpys, found, by_hand)]) < 6 * error
    return {
        "script": script.__name__,
        "NumPy ms": 1e3 * numpys.median,
        "vectorised ms": 1e3 * found.median,
        "one path ms": 1e3 * by_hand.median,
        "faster than NumPy by": numpys.median / found.median,
        "of the model's time": found.median / by_hand.median,
        "first call s": found.first,
    }


def speed():
    return [_compared(scripts.barrier, barrier), _compared(scripts.american, put)]


def _peak_after(paths):
    cx.vectorised(scripts.barrier)(n=paths)
    device = cx.vectorised(scripts.barrier).model.plan(paths=paths)["memory"].sum()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3, device / 1e6


def memory():
    """In one new process, the smaller run first."""
    with LibraryProcess(settings(on_gpu())) as process:
        for paths in 100_000, 100_000_000:
            peak, device = process.call(_peak_after, paths)
            yield {"paths": paths, "peak of the process, MB": peak, "on the device, MB": device}


if __name__ == "__main__":
    print(describe())
    for part in memory, speed:  # A new process inherits the peak of its parent.
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            print(pd.DataFrame(part()).to_string(index=False, float_format="{:.4g}".format), "\n")
