"""The example models on a device that is made to look like Apple's GPUs.

It has OpenCL C 1.2, no double and 32 kB of local memory. Its kernels allow smaller work groups
than the device itself reports.
"""

import numpy as np
import pyopencl as cl
import pytest

import clexplore as cx
from clexplore import examples
from clexplore.runtime import programs
from tests.helpers import as_gpu

LARGEST_GROUP = 64
SHORTENED = {
    "asian": {"steps": 30},
    "heston": {"steps": 30},
    "put": {"dates": 6},
    "max_call": {"dates": 3},
    "put_gap": {"dates": 3, "inner": 10},
    "max_call_gap": {"dates": 3, "inner": 10},
    "nested": {"inner": 20, "steps": 3},
}
NAMES = [name for name in examples.__all__ if isinstance(getattr(examples, name), cx.Model)]
WITHOUT_DOUBLE = "".join(f"#define double{lanes} no_double\n" for lanes in ("", 2, 3, 4, 8, 16))


@pytest.fixture(scope="module")
def small_gpu(device):
    twin = as_gpu(device, group=2 * LARGEST_GROUP)
    twin.double, twin.skips_header = False, False
    twin.capacity = twin.capacity._replace(double=False)
    compiled, local_size = programs.compiled, cl.kernel_work_group_info.LOCAL_MEM_SIZE

    def strictly(device, name, source, options):
        if device is not twin:
            return compiled(device, name, source, options)
        flags = [*options, "-cl-std=CL1.2", "-cl-single-precision-constant"]
        program = compiled(device, name, f"#undef cl_khr_fp64\n{WITHOUT_DOUBLE}{source}", flags)
        for kernel in program.all_kernels():
            assert kernel.get_work_group_info(local_size, device.handle) <= 32 << 10
        return program

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(programs, "compiled", strictly)
        patch.setattr(programs.BuiltProgram, "largest_group", LARGEST_GROUP)
        yield twin


@pytest.mark.parametrize("name", NAMES)
def test_prices_equal_the_interpreters(name, small_gpu):
    model = getattr(examples, name)(**SHORTENED.get(name, {}))
    found, expected = (
        model.run(500, device=each, precision="single").summary for each in (small_gpu, "numpy")
    )
    assert (
        abs(found["mean"] - expected["mean"])
        <= 1e-5 * abs(expected["mean"]) + expected["stderr"] / 5
    ).all()


@pytest.mark.parametrize("name", ["asian", "put"])
def test_greeks_equal_the_interpreters(name, small_gpu):
    model = getattr(examples, name)(**SHORTENED[name])
    found, expected = (model.run(2000, device=each, greeks=True) for each in (small_gpu, "numpy"))
    np.testing.assert_allclose(found.greeks["value"], expected.greeks["value"], rtol=0.02)


def test_the_device_has_no_double(small_gpu):
    with pytest.raises(cx.Error, match="has no double"):
        cx.program("kernel void k(global float *x) { double y = x[0]; }", device=small_gpu)
