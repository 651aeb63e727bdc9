import copy

import numpy as np
import pyopencl as cl
import pytest

import clexplore as cx

SOURCE = (
    "kernel void add(global float *y, global const float *x) "
    "{ y[get_global_id(0)] += x[get_global_id(0)]; }"
)


@pytest.mark.parametrize("start", [0, 1, 1024])
def test_a_slice_is_the_same_memory_aligned_or_not(build, start):
    expected = np.arange(3000, dtype="f4")
    whole = cx.Buffer(expected)
    build(SOURCE).add(whole[start:][:5], whole[-5:])
    expected[start : start + 5] += expected[-5:]
    whole[2000:2002].write([-1, -2])
    expected[2000:2002] = -1, -2
    np.testing.assert_array_equal(whole, expected)
    np.testing.assert_array_equal(whole[1:4].numpy(), expected[1:4])


def test_overlapping_slices_that_cannot_be_aligned_say_which_offsets_would():
    whole = cx.Buffer(np.zeros(9, "f4"))
    with pytest.raises(cx.Error, match=r"multiple of \d+ bytes"):
        cx.program(SOURCE).add(whole[1:], whole[1:])


def test_a_buffer_follows_the_kernels_that_need_it(device):
    y = cx.Buffer(np.zeros(2, "f4"))
    places = [{}, {"isolate": True}, {"device": cl.Context([device.handle])}, {}]
    for place in places:
        cx.program(SOURCE, **place).add(y, [1, 2])
    assert y.numpy().tolist() == [4, 8]


def test_a_buffer_of_another_type_is_converted_and_never_reinterpreted(build):
    y = cx.Buffer(np.ones(2))
    build(SOURCE).add(y, cx.Buffer(np.arange(2)))
    assert (y.dtype, y.numpy().tolist()) == (np.float64, [1, 2])


def test_a_buffer_is_a_copy_and_refuses_what_does_not_fit():
    array = np.zeros(2, "i1")
    buffer = cx.Buffer(array)
    array[0] = buffer.numpy()[1] = 5
    for wrong, message in (([1], "shape"), ([0.5, 1], "float64"), ([1, 999], "do not fit")):
        with pytest.raises(cx.Error, match=message):
            buffer.write(wrong)
    with pytest.raises(cx.Error, match="no step"):
        buffer[::2]
    assert buffer.numpy().tolist() == [0, 0]


def test_converted_slices_of_one_buffer_both_come_back():
    two = cx.program(
        "kernel void two(global float *a, global float *b) { a[0] = 1; b[0] = 2; }"
    ).two
    whole = cx.Buffer(np.zeros(3))
    snapshot = copy.copy(whole)
    two(whole[1:], whole, global_size=1)
    whole[2:] = 5
    assert (list(whole), list(snapshot)) == ([2, 1, 5], [0, 0, 0])


def test_overlapping_slices_in_one_launch(build):
    add, whole = build(SOURCE).add, cx.Buffer(np.ones(4096, "f4"))
    for _ in range(10):
        add(whole[1024:], whole[2048:], global_size=1)
        add(whole[2048:], whole[1024:3072], global_size=1)
    assert whole.numpy()[[1024, 2048]].tolist() == [10946, 17711]
