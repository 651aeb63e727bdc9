"""The C that kernels call: types, maths, and the evaluation of fits."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from clexplore.packaged import opencl_c
from clexplore.regression.basis import Evaluation
from clexplore.regression.fitted import fitted_function
from clexplore.regression.moments import Moments
from clexplore.regression.sources import fused_source
from clexplore.target import Target, defines, types

_LONGEST_COMMENT = 140


def text_of(name: str) -> str:
    return opencl_c("compiler/cl", name)


def assembled(
    target: Target,
    libraries: Iterable[str],
    draws: int,
    evaluations: Iterable[Evaluation],
    summed: Sequence[Moments],
) -> str:
    """`draws` is the largest number of statements that call the generator in any one kernel."""
    pieces = [types(target), *map(text_of, sorted(set(libraries)))]
    if draws:
        pieces += [defines(DRAW_STATEMENTS=draws), target.generator]
    pieces += map(fitted_function, dict.fromkeys(evaluations))
    pieces += [fused_source(summed, target)] if summed else []
    return "\n".join([*pieces, text_of("part")])


@lru_cache(maxsize=4096)
def comment(text: str) -> str:
    """The user's text as a comment that cannot end early or swallow the next line."""
    printable = "".join(c if c.isprintable() else " " for c in text[:_LONGEST_COMMENT])
    return "// " + re.sub(r"\?(?=\?)|\*(?=/)|/(?=\*)", r"\g<0> ", printable).rstrip("\\ ")


def without_comments(source: str) -> str:
    return re.sub(r" *//.*", "", source)
