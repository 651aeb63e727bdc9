"""Whole warm calls of the five workloads, to numbers on the host, beside the peers.

Each library runs in a process of its own, with empty build caches, and they take turns. Arguments
choose among the workloads and the peers by name.
"""

import importlib
import multiprocessing
import os
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib.metadata import version

import numpy as np
import pandas as pd

TURNS, CALLS = 3, 3
LONGEST_SECONDS = 1.5
"""A peer whose call takes longer gets one warm call."""
COLD = {
    "POCL_KERNEL_CACHE": "0",
    "PYOPENCL_NO_CACHE": "1",
    "CUDA_CACHE_DISABLE": "1",
    "CUPY_CACHE_IN_MEMORY": "1",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
CASES = [
    ("asian", np.float32, 131_072),
    ("asian", np.float64, 131_072),
    ("heston", np.float32, 131_072),
    ("heston", np.float64, 131_072),
    ("put", np.float64, 262_144),
    ("max_call", np.float64, 262_144),
    ("swap_cva", np.float64, 262_144),
]
GPU_PATHS = 4_194_304


def _library(name: str):
    return importlib.import_module(f"benchmarks.peers.with_{name}")


def _machine() -> tuple[bool, str]:
    import clexplore as cx
    from benchmarks.measure import describe

    return cx.device_info().loc["type", "value"] == "gpu", describe()


def _calls(library: str, name: str, dtype: type, paths: int, seeds: range) -> list[tuple]:
    function, found = getattr(_library(library), name), []
    for seed in seeds:
        start = time.perf_counter()
        result = function(paths, seed, dtype)
        found.append((time.perf_counter() - start, np.atleast_1d(result)))
    return found


def _peak_bytes(library: str, on_gpu: bool) -> int:
    if on_gpu:
        return _library(library).device_memory()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _errors() -> list[float]:
    return _library("clexplore").errors()


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def compare(libraries: list[str], on_gpu: bool, *case) -> pd.DataFrame:
    with ExitStack() as stack:
        processes = {library: stack.enter_context(_process()) for library in libraries}
        calls = {
            library: process.submit(_calls, library, *case, range(1)).result()
            for library, process in processes.items()
        }
        for _ in range(TURNS):
            for library, process in processes.items():
                done = calls[library]
                for _ in range(CALLS):
                    if len(done) == 1 or done[1][0] < LONGEST_SECONDS:
                        seeds = range(len(done), len(done) + (5 if done[-1][0] < 0.05 else 1))
                        done += process.submit(_calls, library, *case, seeds).result()
                time.sleep(0.15)  # Idle threads spin for a while.
        errors = processes["clexplore"].submit(_errors).result()
        peaks = [
            each.submit(_peak_bytes, name, on_gpu).result() for name, each in processes.items()
        ]
    _check(calls, np.array(errors))
    rows = [_row(*each) for each in zip(libraries, calls.values(), peaks, strict=True)]
    frame = pd.DataFrame(rows).assign(workload=f"{case[0]}, {np.dtype(case[1])}")
    return frame.assign(ratio=frame["ms"] / frame["ms"][0])


def _check(calls: dict[str, list[tuple]], errors) -> None:
    """`stderr` treats fits as fixed, so the spread over seeds counts where it is larger."""
    ours = np.array([result for _, result in calls["clexplore"]])
    errors = np.maximum(errors, ours.std(axis=0))
    for library, found in calls.items():
        theirs = np.mean([result for _, result in found], axis=0)
        room = 5 * errors * (1 / len(ours) + 1 / len(found)) ** 0.5 + 1e-4 * np.abs(theirs)
        assert (np.abs(theirs - ours.mean(axis=0)) <= room).all(), f"{library} disagrees"


def _row(library: str, calls: list[tuple], peak: int) -> dict[str, object]:
    first, *warm = (seconds for seconds, _ in calls)
    median = statistics.median(warm)
    return {
        "library": library,
        "ms": 1e3 * median,
        "spread %": 100 * np.subtract(*np.quantile(warm, [0.75, 0.25])) / median,
        "first call s": first,
        "peak MB": peak / 1e6,
        "result": np.mean([result[0] for _, result in calls]),
    }


def main(chosen: list[str]) -> None:
    os.environ |= COLD
    with _process() as process:
        on_gpu, machine = process.submit(_machine).result()
    peers = ["jax", "cupy"] if on_gpu else ["numpy", "numba", "jax"]
    peers = [peer for peer in peers if peer in chosen] or peers
    print(
        machine,
        *(f"{peer} {version(peer)}" for peer in peers if peer in ("jax", "numba")),
        sep=", ",
    )
    frames = []
    for name, dtype, paths in [case for case in CASES if case[0] in chosen] or CASES:
        frames.append(
            compare(["clexplore", *peers], on_gpu, name, dtype, GPU_PATHS if on_gpu else paths)
        )
        shown = frames[-1].set_index(["workload", "library"])
        print(shown.to_string(float_format="{:.4g}".format), flush=True)
    table = pd.concat(frames).set_index(["workload", "library"])
    print("\nAs a multiple of the fastest peer:")
    print(
        table["ratio"]
        .drop("clexplore", level=1)
        .groupby("workload", sort=False)
        .min()
        .round(1)
        .to_string()
    )


if __name__ == "__main__":
    main(sys.argv[1:])
