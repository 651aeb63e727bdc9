"""Reads the calls of SciPy's distributions, whose arguments follow from their shape parameters."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from clexplore.tracing.arrays import depends_on_path, plain
from clexplore.tracing.rewriting.hooks import callee
from clexplore.tracing.rewriting.scipy_stats import frozen_arguments, shape_names
from clexplore.tracing.scripts.vectors import spanning


class _Frozen:
    """A distribution frozen on paths or statistics. Its methods are the family's, with those."""

    def __init__(self, family: Any, args: tuple[Any, ...], named: dict[str, Any]) -> None:
        self._family, self._args, self._named = family, args, named

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._call, getattr(self._family, name))

    def _call(self, method: Callable[..., Any], *args: Any, **options: Any) -> Any:
        return callee(method)(*args, *self._args, **options, **self._named)

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        return self._call(self._family.rvs, size=size, random_state=random_state)


def frozen(family: Any, usual: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    is_traced = spanning([args, named]) or depends_on_path([args, named])
    return _Frozen(family, args, named) if is_traced else usual(*args, **named)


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
    frozen, frozen_named = frozen_arguments(owner)
    given = dict(zip(names, frozen, strict=False)) | frozen_named
    given |= dict(zip(names if family is owner else names[-2:], args, strict=False))
    return family.name, shape_names(family), given | options
