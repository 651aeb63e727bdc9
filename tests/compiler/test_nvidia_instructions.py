"""Which of NVIDIA's own instructions a card gets. The local compiler serves as the preprocessor."""

import re

import pyopencl as cl
import pytest

from clexplore.compiler.library import text_of
from clexplore.target import Target, types


def instructions(device, target, is_nvidia):
    """Each line of `part.cl` with PTX becomes a kernel, whose name says that it was kept."""
    lines = ["#undef __NV_CL_C_VERSION", *["#define __NV_CL_C_VERSION 120"] * is_nvidia]
    lines += [types(target), "kernel void always() {}"]
    for number, line in enumerate(text_of("part").splitlines()):
        if found := re.search(r"asm .*\b(vote|shfl|red)\.", line):
            lines.append(f"kernel void {found[1]}_{number}() {{}}")
        elif re.match(r"#(if|elif|else|endif|define WARP_SM)", line):
            lines.append(line)
    program = cl.Program(device.context, "\n".join(lines)).build(["-w"])
    return {name.partition("_")[0] for name in program.kernel_names.split(";")} - {"always"}


@pytest.mark.parametrize(
    ("capability", "group", "is_nvidia", "expected"),
    [
        (21, 128, True, set()),
        (30, 128, True, {"vote", "shfl"}),
        (52, 128, True, {"vote", "shfl"}),
        (60, 128, True, {"vote", "shfl", "red"}),
        (90, 16, True, set()),
        (90, 128, False, set()),
    ],
)
def test_a_card_gets_only_the_instructions_it_has(device, capability, group, is_nvidia, expected):
    target = Target(group=group, compute_capability=capability)
    assert instructions(device, target, is_nvidia) == expected


def test_other_devices_get_no_define():
    assert "#define COMPUTE_CAPABILITY" not in types(Target())
