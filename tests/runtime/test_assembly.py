import re

import numpy as np
import pytest

import clexplore as cx
from clexplore.examples import put

ROOTS = "kernel void roots(global double *x) { x[get_global_id(0)] = sqrt(x[get_global_id(0)]); }"
PLAIN = "kernel void plain(global double *x) { x[get_global_id(0)] += 1; }"


@pytest.mark.parametrize("isolate", [False, True])
def test_a_kernels_code_has_its_instructions(isolate):
    program = cx.program(ROOTS, isolate=isolate)
    before, launch = program.assembly, program.roots(np.ones(64))
    assert all("sqrt" in each and "roots" in each for each in (before, launch.assembly))
    assert "sqrt" not in cx.program(PLAIN, isolate=isolate).assembly


def test_a_saved_binary_has_code_too():
    assert "sqrt" in cx.program(cx.program(ROOTS).binary).assembly


def test_a_runs_code_is_of_every_kernel_once_and_leaves_the_latest_run(device):
    run = put(dates=5).run(paths=1000, device=[device, device])
    assert all(name in run.assembly for name in run.parts["kernel"])
    assert (run.assembly.count(device.name), cx.last()) == (1, run)
    registers = re.findall(r"// kernel_\d: .*spill.* \d+ registers", run.assembly)
    assert len(registers) == 3 * device.is_nvidia


def test_a_kernel_called_assembly_keeps_its_name():
    x = np.ones(2)
    launch = cx.program(PLAIN.replace("plain", "assembly")).assembly(x)
    assert x.tolist() == [2, 2] and "assembly" in launch.assembly


def test_the_interpreter_has_none():
    with pytest.raises(cx.Error, match="compiles nothing"):
        _ = put(dates=2).run(paths=10, device="numpy").assembly
