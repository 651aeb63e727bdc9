"""The error that each method leaves, the time to a given error, and whether errors are honest.

./run bench errors gains time coverage bounds
"""

import importlib
import sys
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.stats import norm

import clexplore as cx
from benchmarks.measure import describe, in_turn, on_gpu, timed
from benchmarks.peers import with_sobol
from benchmarks.peers.process import LibraryError, LibraryProcess, settings
from clexplore.examples import asian, european, heston, max_call, max_call_gap, put, put_gap

PATHS, TARGET, SEEDS = 131_072, 0.001, 200
POWERS = [1 << power for power in range(8, 24)]


@cx.model
def two_averages(spot=100.0, strike=100.0, rate=0.05, vol=0.2, steps=252):
    """`asian`, with the call on the geometric average beside it."""
    log_s, total, logs = np.log(spot), 0.0, 0.0
    for _ in range(steps):
        log_s += (rate - vol**2 / 2) / steps + vol / np.sqrt(steps) * cx.normal()
        total, logs = total + np.exp(log_s), logs + log_s
    averages = {"price": total / steps, "geometric": np.exp(logs / steps)}
    return {name: np.exp(-rate) * max(each - strike, 0) for name, each in averages.items()}


def geometric(n=252):
    mean, spread = 0.03 * (n + 1) / (2 * n), 0.2 * np.sqrt((n + 1) * (2 * n + 1) / 6) / n
    forward, d = np.exp(mean + spread**2 / 2), mean / spread
    return 100 * np.exp(-0.05) * (forward * norm.cdf(d + spread) - norm.cdf(d))


CONTROLS = {"controls": {"geometric": geometric()}}
SOBOL = {"rng": "sobol"}


def estimate(model, seed, **given):
    return tuple(model.run(seed=seed, **given).summary.iloc[0][["mean", "stderr"]])


def exact_asian():
    return estimate(two_averages, 1 << 40, paths=1 << 22, **SOBOL, **CONTROLS)[0]


def gains():
    """The true error is the spread over seeds. The two generators take turns."""
    for model in asian, heston:
        calls = [partial(estimate, model, paths=PATHS, rng=rng) for rng in ("philox", "sobol")]
        plain, sobol = in_turn(calls, SEEDS)
        errors = [np.std([mean for mean, _ in each.results], ddof=1) for each in (plain, sobol)]
        yield {
            "model": model.__name__,
            "Philox error": errors[0],
            "Sobol error": errors[1],
            "smaller by": errors[0] / errors[1],
            "Philox ms": 1e3 * plain.median,
            "Sobol ms": 1e3 * sobol.median,
            "time ratio": sobol.median / plain.median,
        }


def _scipy():
    """It is told its path count, which clexplore must find."""

    def error(paths):
        return np.median([with_sobol.scipy_asian(paths, seed)[1] for seed in range(5)])

    paths = next(paths for paths in POWERS if error(paths) <= TARGET)
    return paths, timed(partial(with_sobol.scipy_asian, paths)).median


def _quantlib(has_control, exact):
    """The fewest paths from which its true error stays under the target, for two doublings more."""
    is_close = cache(lambda n: abs(with_sobol.quantlib_asian(n, has_control) - exact) <= TARGET)
    paths = next(n for n in POWERS if all(is_close(n << more) for more in range(3)))
    return paths, timed(lambda _: with_sobol.quantlib_asian(paths, has_control), 3).median


def _plain(library, needed):
    """Its time for the paths that it needs, from its time for fewer."""
    paths = 32 * PATHS if on_gpu() else PATHS
    with LibraryProcess(settings(on_gpu())) as process:
        return needed, process.call(_seconds_of, library, paths) * needed / paths


def _seconds_of(library, paths):
    peer = importlib.import_module(f"benchmarks.peers.with_{library}")
    return timed(lambda seed: peer.asian(paths, seed, np.float64), 3).median


def _ours(model, **given):
    timing = timed(lambda seed: model.run(seed=seed, stderr=TARGET, **given), 20)
    return np.median([run.paths for run in timing.results]), timing.median


def time():
    exact, needed = exact_asian(), (asian.run().summary["std"].iloc[0] / TARGET) ** 2
    entrants = {
        "clexplore, Sobol": partial(_ours, asian, **SOBOL),
        "clexplore, Sobol and control": partial(_ours, two_averages, **SOBOL, **CONTROLS),
        "SciPy, Sobol": _scipy,
        "QuantLib, Sobol": partial(_quantlib, False, exact),
        "QuantLib, Sobol and control": partial(_quantlib, True, exact),
    }
    plain = ["drjit", "jax", "cupy"] if on_gpu() else ["drjit", "numba", "jax", "numpy"]
    entrants |= {f"{each}, plain": partial(_plain, each, needed) for each in plain}
    ours = None
    for name, measure in entrants.items():
        try:
            paths, seconds = measure()
        except (ImportError, LibraryError) as error:
            print(f"{name} is left out: {error}")
            continue
        ours = ours or seconds
        yield {"entrant": name, "paths": int(paths), "seconds": seconds, "ratio": seconds / ours}


def coverage():
    """The put's truth is that of its estimator: the mean of all the seeds."""
    exact, few = exact_asian(), {"paths": 16_384}
    cases = {
        "asian, Sobol": (asian, exact, few | SOBOL),
        "asian, antithetic": (asian, exact, few | {"antithetic": True}),
        "asian, control": (two_averages, exact, few | CONTROLS),
        "asian, Sobol and control": (two_averages, exact, few | SOBOL | CONTROLS),
        "asian, stderr=0.02": (asian, exact, {"stderr": 0.02}),
        "asian, Sobol, stderr=0.001": (asian, exact, {"stderr": 0.001} | SOBOL),
        "european, Sobol": (european, 10.450583572185565, SOBOL),
        "european, Sobol, stderr=0.0001": (european, 10.450583572185565, {"stderr": 1e-4} | SOBOL),
        "put, Sobol": (put, None, SOBOL),
        "put, stderr=0.006": (put, None, {"stderr": 0.006}),
    }
    for name, (model, truth, given) in cases.items():
        means, errors = np.transpose([estimate(model, seed, **given) for seed in range(2 * SEEDS)])
        misses = np.abs(means - (truth or means.mean()))
        row = {"case": name, "mean": means.mean(), "true error": means.std(ddof=1)}
        yield row | {"stated": errors.mean(), "within two": np.mean(misses <= 2 * errors)}


def bounds():
    """The values are from finite differences, and from a convolution."""
    puts = [(36, 0.2, 4.477811), (36, 0.4, 7.101265), (38, 0.2, 3.250124), (38, 0.4, 6.147585)]
    puts += [(40, 0.2, 2.314068), (40, 0.4, 5.311966), (42, 0.2, 1.616977), (42, 0.4, 4.582468)]
    puts += [(44, 0.2, 1.109868), (44, 0.4, 3.947686)]
    calls = [(90, 0.2, 8.0728), (100, 0.2, 13.9017), (110, 0.2, 21.3438)]
    for model, gap, rows in (put, put_gap, puts), (max_call, max_call_gap, calls):
        for spot, vol, value in rows:
            fits = model(spot, vol=vol).run(1 << 20, seed=1)
            low, error = estimate(model(spot, vol=vol), 2, paths=1 << 22, fits=fits, **SOBOL)
            run = gap(spot, vol=vol).run(2048, seed=3, fits=fits)
            more, its_error = run.summary.iloc[0][["mean", "stderr"]]
            ends = low - 2 * error, low + more + 2 * np.hypot(error, its_error)
            yield {
                "model": f"{model.__name__}({spot}, vol={vol})",
                "lower": low,
                "value": value,
                "upper": low + more,
                "apart %": 100 * more / low,
                "brackets": ends[0] <= value <= ends[1],
                "gap seconds": run.timings["seconds"].drop("build").sum(),
            }


if __name__ == "__main__":
    print(describe("scipy"))
    for part in gains, time, coverage, bounds:
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            print(pd.DataFrame(part()).to_string(index=False, float_format="{:.5g}".format), "\n")
