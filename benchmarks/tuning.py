"""The tuned scaling kernel beside a device copy and NumPy, and the tuner beside Kernel Tuner."""

import importlib.util
import time

import numpy as np

import clexplore as cx
from benchmarks.measure import describe, timed
from clexplore.examples import SCALE_SOURCE

SPACE = {"VW": [1, 4, 16], "WPT": [1, 2], "WGS": [64, 256]}


def tuned(x, repeats, nonce=0):
    def size(configuration):
        return len(x) // (configuration["VW"] * configuration["WPT"])

    args, expect, defines = {"alpha": 2, "beta": 1, "x": x}, {"x": 2 * x + 1}, {"NONCE": nonce}
    return cx.tune(
        SCALE_SOURCE,
        "scale_fast",
        args,
        SPACE,
        size,
        expect=expect,
        defines=defines,
        repeats=repeats,
        store=False,
    )


def with_kernel_tuner(x, nonce):
    import kernel_tuner

    source = f"#define NONCE {nonce}\n{SCALE_SOURCE.read_text()}"
    kernel_tuner.tune_kernel(
        "scale_fast",
        source,
        len(x),
        [np.float32(2), np.float32(1), x],
        SPACE,
        lang="OpenCL",
        quiet=True,
        iterations=5,
        block_size_names=["WGS"],
        grid_div_x=["WGS", "VW", "WPT"],
        answer=[None, None, 2 * x + 1],
    )


if __name__ == "__main__":
    print(describe())
    x = np.ones(1 << (26 if cx.device_info().loc["type", "value"] == "gpu" else 24), np.float32)
    result, buffer = tuned(x, repeats=3), cx.Buffer(x)
    calls = timed(lambda _: result.kernel(1, 0, buffer), 15)
    speed = (
        2e-9 * x.nbytes / np.median([each.timings.loc["calc", "seconds"] for each in calls.results])
    )
    numpy = timed(lambda _: np.add(np.multiply(x, 1, out=x), 0, out=x)).median
    print(f"{result.best}: {speed:.0f} GB/s, {speed / result.copy_bandwidth:.0%} of a copy")
    print(f"a call {1e3 * calls.median:.2f} ms, NumPy in place {1e3 * numpy:.2f} ms")
    tuners = {"clexplore": lambda x, nonce: tuned(x, 5, nonce)}
    if importlib.util.find_spec("kernel_tuner"):
        tuners["Kernel Tuner"] = with_kernel_tuner
    for name, tuner in tuners.items():
        start = time.perf_counter()
        tuner(x[: 1 << 16].copy(), time.time_ns())  # The nonce defeats the drivers' caches.
        print(f"{name}: {(time.perf_counter() - start) / 12:.2f} s for each configuration")
