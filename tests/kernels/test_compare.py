import dataclasses

import numpy as np
import pytest

import clexplore as cx
from clexplore.kernels import oclgrind
from clexplore.kernels.agreement import largest_difference
from tests.helpers import HAS_OCLGRIND, needs_oclgrind

SOURCE = """
typedef struct { int count; float mean; } Bin;
kernel void saxpy(float a, global const float *x, global float *y, global const float *none) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}
kernel void fickle(global int *same, global Bin *bins) {
    same[0] = 7;
#ifndef PLAIN
    bins[5].mean = 0.25f;
#endif
}
kernel void wild(global float *y) { y[get_global_id(0) + 1] = 1; }
"""


def test_sound_kernels_agree_and_nothing_is_changed():
    x, y = np.arange(8.0), cx.Buffer(np.ones(8, "f4"))
    frame = cx.program(SOURCE).saxpy.compare(0.1, x, y, None)
    usable = cx.devices().query("usable and type != 'simulator'")
    assert frame["optimised"].tolist() == [True, False] * len(usable) + [False] * HAS_OCLGRIND
    assert frame["agrees"].all() and (frame["difference"] < 1e-6).all()
    assert frame["agrees_with"][0] == list(range(1, len(frame)))
    assert (frame["seconds"] > 0).all() and (y.numpy() == 1).all()


def test_a_difference_is_found_with_its_member_and_index(monkeypatch):
    def unoptimised(spec):
        return dataclasses.replace(spec, options=(*spec.options, "-DPLAIN"))

    monkeypatch.setattr(oclgrind, "unoptimised", unoptimised)
    bins = np.zeros((2, 4), [("count", "i4"), ("mean", "f4")])
    frame = cx.program(SOURCE).fickle.compare(np.zeros(1, "i4"), bins)
    assert frame["agrees_with"][0] == list(np.flatnonzero(frame["optimised"])[1:])
    odd = frame[frame["difference"] > 0]
    assert set(odd[["difference", "parameter", "index"]].itertuples(False)) == {
        (0.25, "bins.mean", (1, 1))
    }
    assert not odd["agrees"].any()


@needs_oclgrind
def test_a_failure_is_a_row_with_a_note():
    frame = cx.program(SOURCE).wild.compare(np.zeros(4, "f4"))
    assert not frame["agrees"][:-1].any() and frame["note"][:-1].str.contains("past the end").all()
    assert "Invalid write" in frame["note"].iloc[-1]


@pytest.mark.parametrize(
    ("got", "expected", "found"),
    [
        ([1.0, np.nan, np.inf], [1.0, np.nan, np.inf], (0, None)),
        ([9.0, np.nan], [1.0, 2.0], (np.inf, 1)),
        (np.array([3, 2**63], "u8"), np.array([3, 2**63 + 1], "u8"), (1, 1)),
    ],
)
def test_the_largest_difference(got, expected, found):
    assert largest_difference(np.asarray(got), np.asarray(expected)) == found
