import dataclasses

import numpy as np
import pytest

import clexplore as cx
from clexplore.kernels.remedies import missing_functions
from tests.helpers import python

ADD = """kernel void add(global float *x, global const float *bias) {
    x[get_global_id(0)] += bias ? bias[get_global_id(0)] : 5; }"""


@pytest.mark.parametrize("hold", [np.array, cx.Buffer])
def test_none_is_a_null_pointer(build, hold):
    add, x = build(ADD).add, hold(np.ones(2, "f4"))
    for bias in (None, hold(np.ones(2, "f4")), None):
        add(x, bias)
    assert np.asarray(x).tolist() == [12, 12]


def test_too_much_static_local_memory(build, device):
    source = f"""kernel void tile(global int *x) {{ local int t[{device.handle.local_mem_size}];
        t[x[0]] = 1; barrier(CLK_LOCAL_MEM_FENCE); x[0] = t[x[1]]; }}"""
    with pytest.raises(cx.Error, match="local memory"):
        build(source).tile(np.zeros(2, "i4"))


def test_an_array_over_the_largest_allocation_is_refused_before_it_is_copied(build, device):
    huge = np.broadcast_to(np.float32(0), device.largest_allocation // 4 + 1)
    with pytest.raises(MemoryError, match=r"bias has .* largest allocation"):
        build(ADD).add(np.ones(1, "f4"), huge)


def test_a_buffer_over_the_largest_allocation(device):
    small = dataclasses.replace(device, programs={})
    small.largest_allocation = 100
    with pytest.raises(MemoryError, match="x has 400 bytes"):
        cx.program(ADD, device=small).add(cx.Buffer(np.ones(100, "f4"))[:4], None)


def test_a_missing_define(build):
    with pytest.raises(cx.Error, match=r"defines=\{'REAL': \.\.\., 'TILE': \.\.\.\}"):
        build("kernel void k(global REAL *x, global int *y) { y[0] = TILE; }")


def test_the_kernel_that_cannot_link_is_named(build):
    source = """float absent(float);
    #define VIA(x) absent(x)
    float middle(float x) { return VIA(x); }
    kernel void good(global float *x) { x[0] = 1; }
    kernel __attribute__((reqd_work_group_size(1, 1, 1))) void bad(global float *x) {
        if (x[1]) { x[0] = middle(x[1]); } }"""
    with pytest.raises(
        cx.Error, match=r"kernel bad cannot be linked: it calls absent.*never defined"
    ):
        build(source)


def test_the_feature_that_a_link_lacks_is_named():
    log = "Cannot find symbol _Z21_cl_sub_group_shufflefj in kernel library"
    (said,) = missing_functions(log, "kernel void mix() { sub_group_shuffle(1.f, 0); }", "Acme")
    assert "kernel mix" in said and "Acme does not have those sub-group functions" in said


def test_a_saved_binary_is_that_of_its_own_device_in_a_context_of_several(device):
    script = f"""
import numpy as np, pyopencl as cl, clexplore as cx
from clexplore.runtime.selection import resolve
devices = resolve().handle.platform.get_devices()
queue = cl.CommandQueue(context := cl.Context(devices), devices[-1])
binary = cx.program({ADD!r}, device=queue).binary
cx.program(binary, device=queue).add(x := np.ones(1, "f4"), None)
print(x[0])
"""
    done = python("-c", script, POCL_DEVICES="basic cpu")
    assert done.stdout == "6.0\n", done.stderr
