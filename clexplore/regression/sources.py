"""The OpenCL C of regressions: their own programs, and what a model's kernels get to sum them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from clexplore.packaged import opencl_c
from clexplore.regression.moments import Moments, passes
from clexplore.target import Target, defines, summing_program

_PROBES, _PROBES_OF_A_BLOCK = 128, 16
"""The paths that a centre is found from."""
_DEFINED = re.compile(r"^#define (\w+)", re.MULTILINE)
_DECLARED = re.compile(r"^(?:(?:INLINE|static) void|typedef .*}) (\w+)|(\w+)\[\] = ", re.MULTILINE)


@lru_cache(maxsize=32)
def program_source(moments: Moments, target: Target, is_fused: bool) -> str:
    """The program that solves a kind of regression, and sums it too unless `is_fused`."""
    files = opencl_c("regression", "summing", "solving", "joining" if is_fused else "separate")
    shifts = [f"SHIFT{step}" for step in moments.shifts] if is_fused else []
    joining = defines(SHIFT_COUNT=len(shifts), SHIFTS=" ".join(shifts * moments.is_unrolled))
    return summing_program(target, _settings(moments, target, is_fused), joining, files)


def fused_source(kinds: Sequence[Moments], target: Target) -> str:
    """`sum_moments_0`, `sum_moments_1` and so on, for these kinds of regression."""
    files = opencl_c("regression", "summing", "fused")
    texts = (_settings(each, target, True) + files for each in kinds)
    start = defines(PROBES_OF_A_BLOCK=_PROBES_OF_A_BLOCK) + opencl_c("cl", "sums")
    return "\n".join([start, *map(_enclosed, texts, range(len(kinds)))])


def _enclosed(text: str, number: int) -> str:
    """The text with its functions numbered and its macros ended, as C has no namespaces."""
    declared = [name or array for name, array in _DECLARED.findall(text)]
    text = defines(**{name: f"{name}_{number}" for name in declared}) + text
    return text + "".join(f"#undef {name}\n" for name in dict.fromkeys(_DEFINED.findall(text)))


def _settings(moments: Moments, target: Target, is_fused: bool) -> str:
    basis = moments.basis
    position = {term: at for at, term in enumerate(dict.fromkeys([(), *basis.terms]))}
    return defines(
        REGRESSORS=basis.regressors,
        TERMS=basis.size,
        CENTRED=basis.centred,
        ADJOINT=moments.is_adjoint,
        REFINED=passes(basis) > 1,
        MOMENTS=moments.count,
        CHUNKS=moments.chunks,
        UNROLLED=moments.is_unrolled,
        PROBES=_PROBES_OF_A_BLOCK if is_fused else _PROBES,
        # A GPU's cache still has the paths that were stored last.
        BACKWARDS=is_fused and not target.is_cpu,
        SUM_WIDTH=target.sum_width,
        PARENTS=_listed([position[term[:-1]] for term in position]),
        FACTORS=_listed([term[-1] if term else 0 for term in position]),
        CHUNK_CASES=_cases(moments.pairs, moments.chunks) if moments.is_unrolled else "",
    )


def _cases(pairs: Sequence[tuple[int, int]], chunks: int) -> str:
    size = -(-len(pairs) // chunks)
    additions = [f"ADD({at % size}, {left}, {right})" for at, (left, right) in enumerate(pairs)]
    return " ".join(
        f"case {chunk}: OVER_PATHS({' '.join(additions[chunk * size :][:size])}) break;"
        for chunk in range(chunks)
    )


def _listed(numbers: Sequence[int]) -> str:
    return "{" + ", ".join(map(str, numbers)) + "}"
