"""Reads the calls of SciPy's distributions, whose arguments follow from their shape parameters."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from clexplore.tracing.arrays import depends_on_path, plain
from clexplore.tracing.rewriting.scipy_stats import shape_names


def interval(family: Any, usual: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """As in `stats.t.interval(0.95, n - 1, loc=x.mean(), scale=stats.sem(x))`."""
    names = ["confidence", *shape_names(family), "loc", "scale"]
    given = dict(zip(names, args, strict=False)) | options
    loc, scale = given.pop("loc", 0), given.pop("scale", 1)
    if not depends_on_path([loc, scale]) or depends_on_path(list(given.values())):
        return usual(*args, **options)
    scale = np.where(scale > 0, scale, np.nan)
    return tuple(loc + scale * edge for edge in family.interval(**plain(given)))


def call_of_rvs(
    owner: Any, args: tuple[Any, ...], options: dict[str, Any]
) -> tuple[str, list[str], dict[str, Any]]:
    """The distribution's name, those of its shape parameters, and all arguments by name."""
    family = getattr(owner, "dist", owner)
    if not hasattr(family, "shapes"):  # It has several variables, and a signature of its own.
        name = type(family).__name__.rpartition("_")[0]
        return name, [], inspect.signature(owner.rvs).bind(*args, **options).arguments
    names = [
        *shape_names(family),
        "loc",
        *["scale"] * hasattr(family, "pdf"),
        "size",
        "random_state",
    ]
    given = dict(zip(names, getattr(owner, "args", ()), strict=False)) | getattr(owner, "kwds", {})
    given |= dict(zip(names if family is owner else names[-2:], args, strict=False))
    return family.name, shape_names(family), given | options
