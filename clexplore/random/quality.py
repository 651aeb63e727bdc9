"""Statistical tests of a generator. They find gross faults, and are no substitute for TestU01."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.quantities import whole_number

_LEVEL = 1e-4
_NORMAL_MOMENTS = {
    "mean": (1, 0, 1),
    "variance": (2, 1, 2),
    "skewness": (3, 0, 15),
    "kurtosis": (4, 3, 96),
}
"""The power, and that power's mean and variance."""


def report(generator: Any, n: int = 1_000_000) -> pd.DataFrame:
    """Run statistical tests on a generator's next numbers.

    The tests find gross faults only. To see a generator's numbers, use `cx.plot.pairs` and
    `cx.plot.quantiles`.

    Args:
        generator: One of `cx.random`'s generators, or any object with the methods `uniform(n)` and
            `normal(n)`.
        n: How many numbers each test uses, at least 10,000.

    Returns:
        A frame with a row for each test, and the columns `statistic`, `p_value` and `passed`. A
        test passes if its p-value is above 0.0001. The last row is the speed, in normals delivered
        to the host each second.

    Example:
        >>> cx.random.report(cx.random.Philox(1))
    """
    count = whole_number("n", n, least=10_000, bits=32)
    uniforms, normals = (
        np.asarray(draw(count), float) for draw in (generator.uniform, generator.normal)
    )
    start = time.perf_counter()
    generator.normal(count)
    throughput = count / (time.perf_counter() - start)
    with np.errstate(all="ignore"):
        tests = [*_of_normals(normals), *_of_uniforms(uniforms), *_of_streams(generator, count)]
    frame = pd.DataFrame(tests, columns=["test", "statistic", "p_value"]).set_index("test")
    frame["passed"] = frame["p_value"] > _LEVEL
    frame.loc["normals per second"] = throughput, np.nan, True
    return frame


def _standard(name: str, z: float) -> tuple[str, float, float]:
    from scipy import stats

    return name, z, 2 * stats.norm.sf(abs(z))


def _correlation(
    name: str, a: NDArray[np.float64], b: NDArray[np.float64]
) -> tuple[str, float, float]:
    return _standard(name, 12 * np.mean((a - 0.5) * (b - 0.5)) * len(a) ** 0.5)


def _of_normals(x: NDArray[np.float64]) -> Iterator[tuple[str, float, float]]:
    from scipy import stats

    for name, (power, mean, variance) in _NORMAL_MOMENTS.items():
        yield _standard(name, (np.mean(x**power) - mean) * (len(x) / variance) ** 0.5)
    for name, count in (("lower tail", int((x < -3).sum())), ("upper tail", int((x > 3).sum()))):
        yield name, count, stats.binomtest(count, len(x), stats.norm.sf(3)).pvalue


def _of_uniforms(u: NDArray[np.float64]) -> Iterator[tuple[str, float, float]]:
    from scipy import stats

    distance = stats.kstest(u, "uniform")
    yield "uniformity", distance.statistic, distance.pvalue
    for name, dimensions in (("uniformity of pairs", 2), ("uniformity of triples", 3)):
        points = u[: len(u) // dimensions * dimensions].reshape(-1, dimensions)
        side = min(int((len(points) / 20) ** (1 / dimensions)), 64)
        counts, _ = np.histogramdd(points, side, [(0, 1)] * dimensions)
        fit = stats.chisquare(counts.ravel())
        yield name, fit.statistic, fit.pvalue
    for lag in (1, 2, 55, 624):
        yield _correlation(f"serial correlation, lag {lag}", u[lag:], u[:-lag])


def _of_streams(generator: Any, count: int) -> Iterator[tuple[str, float, float]]:
    """Streams of neighbouring seeds, and the interleaved streams of one generator."""
    if not hasattr(generator, "_reseeded"):
        return
    own, other = (generator._reseeded(generator._seed ^ bit).uniform(count) for bit in (0, 1))
    yield _correlation("cross-stream correlation, next seed", own, other)
    if 1 < (streams := getattr(generator, "_streams", 1)) <= count // 4:
        rows = own[: count // streams * streams].reshape(-1, streams)
        yield _correlation(
            "cross-stream correlation, next stream", rows[:, 1:].ravel(), rows[:, :-1].ravel()
        )
        yield _correlation("serial correlation in a stream", rows[1:].ravel(), rows[:-1].ravel())
