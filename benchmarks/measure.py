"""What every benchmark shares: the timer, and the description of the machine."""

import os
import platform
import statistics
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import clexplore as cx


class Timing(NamedTuple):
    first: float
    median: float
    spread: float
    """Half the range of the warm calls, as a share of their median."""
    results: list[Any]


def timed(call: Callable[[int], Any], repeats: int = 5) -> Timing:
    """`call` is given a new seed each time."""
    seconds, results = [], []
    for seed in range(repeats + 1):
        start = time.perf_counter()
        results.append(call(seed))
        seconds.append(time.perf_counter() - start)
    first, *warm = seconds
    median = statistics.median(warm)
    return Timing(first, median, (max(warm) - min(warm)) / 2 / median, results)


def describe(*packages: str) -> str:
    info = cx.device_info()["value"]
    cpuinfo = Path("/proc/cpuinfo")
    flags = cpuinfo.read_text() if cpuinfo.exists() else ""
    vectors = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else platform.machine()
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "pyopencl", *packages))
    host = f"host: {os.cpu_count()} cores, {vectors}"
    return f"{info['ore_name']}, driver {info['driver']}; {host}; {versions}"
