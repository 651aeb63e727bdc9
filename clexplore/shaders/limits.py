"""What wgpu and its drivers cannot do, checked before a launch and said in plain words."""

from clexplore.errors import InputError
from clexplore.kernels.call import KernelCall
from clexplore.kernels.signature import Signature
from clexplore.shaders.engine import ShaderDevice

LOOP_ROUNDS = 100_000
COUNTING = f"""#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer State {{ uint state[]; }};
void main() {{
    uint rounds = 0, mixed = state[0];
    for (; rounds < state[0] + {LOOP_ROUNDS}; rounds++) mixed = mixed * mixed + rounds;
    state[0] = rounds;
    state[1] = mixed;
}}"""
"""Counts the rounds that the driver lets a loop have. No compiler can work it out beforehand."""


def cut_loops(device: ShaderDevice, rounds: int) -> str:
    return (
        f"{device.name} ({device.driver}) silently ends a shader's loops after {rounds:,} rounds "
        "in all, so a longer loop gives a wrong result. Split the work among more invocations, or "
        "use another Vulkan driver."
    )


def check_launch(signature: Signature, call: KernelCall, device: ShaderDevice) -> None:
    whole, group, _ = call.geometry
    counts = [total // size for total, size in zip(whole, group or whole, strict=True) if size]
    if max(counts, default=0) > device.most_groups:
        raise InputError(
            f"global_size {whole} makes {max(counts):,} work groups on one axis, and wgpu allows "
            f"{device.most_groups:,}. Use a larger local_size_x, or spread them over two axes."
        )
    pairs = list(zip(signature.parameters, call.arguments, strict=True))
    for parameter, argument in pairs:
        if argument is None:
            raise InputError(f"{parameter.name} takes an array. A shader has no null pointers.")
        others = (each for each, given in pairs if given is argument and not each.writable)
        if parameter.writable and (other := next(others, None)):
            raise InputError(
                f"one array is bound twice, as {parameter.name} and as the read-only {other.name}, "
                "and wgpu does not allow that. Pass a copy for one of them."
            )
