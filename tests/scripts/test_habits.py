"""Whole scripts as they stand, judged by their own results in NumPy over many seeds."""

import dataclasses

import numpy as np
import pytest

import clexplore as cx
from clexplore.examples import scripts
from tests.scripts.habits import SCRIPTS


def numbers(value):
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict | tuple):
        return np.concatenate(
            list(map(numbers, value.values() if isinstance(value, dict) else value))
        )
    return np.ravel(value)


@pytest.mark.parametrize(
    "script",
    [scripts.european, scripts.barrier, scripts.american, *SCRIPTS],
    ids=lambda script: script.__name__,
)
def test_a_script_runs_as_it_stands(script):
    np.random.seed(0)
    expected = script(n=20_000)
    found = [cx.vectorised(script, seed=seed)(n=20_000) for seed in range(8)]
    assert isinstance(found[0], type(expected))
    # NumPy's result is one more draw from what the other seeds give.
    others = list(map(numbers, found))
    spread = np.std(others, axis=0, ddof=1) + 1e-12
    assert (abs(numbers(expected) - np.mean(others, axis=0)) < 7 * spread).all()
    assert (spread < 0.1 * abs(numbers(expected))).all()
