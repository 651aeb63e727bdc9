"""What the tests of batches, devices and clusters share."""

import contextlib

import numpy as np
import pandas as pd

import clexplore as cx
from clexplore.examples import max_call, put, swap_cva

PRIME = 10_007
WORKLOADS = {"put": put(dates=12), "max_call": max_call(dates=4), "swap_cva": swap_cva}


@cx.model
def mixed(data=cx.pathwise(np.linspace(0, 1, PRIME)), level=1e6, table=(1.0, 2.0, 4.0)):
    """Sorted data, so that shards differ, through a mean, a refined fit and a listed basis."""
    x = level + data + 0.1 * cx.normal()
    y = np.sin(6 * data) * cx.take(table, np.floor(3 * cx.uniform())) + cx.normal()
    fine = cx.expect(y, given=[x], where=data > 0.6, order=5)
    listed = cx.expect(fine * y, basis=[data, data**2], where=data > 0.7)
    kept = np.where(data > 0.6, fine, 0)
    return {"centred": (y - cx.mean(y)) ** 2, "fits": kept**2 + listed * kept, "data": data}


def assert_same(run, other, tolerance=1e-9):
    close = {"rtol": tolerance, "atol": tolerance * 1e-3}
    pd.testing.assert_frame_equal(run.summary, other.summary, **close)
    if other._greeks:
        pd.testing.assert_frame_equal(run.greeks, other.greeks, **close)
    exact = ["name", "part", "kept", "terms", "rank"]
    pd.testing.assert_frame_equal(run.regressions[exact], other.regressions[exact])
    np.testing.assert_allclose(*(list(each.regressions["r2"]) for each in (run, other)), atol=1e-7)


@contextlib.contextmanager
def local_client():
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client
