"""A script's generators: which of their draws become ours, and what they say of the run's seed."""

import hashlib
import inspect
import operator
import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from clexplore.tracing.arrays import as_array, plain
from clexplore.tracing.dtypes import warn_if_it_wraps
from clexplore.tracing.scripts import distributions, families
from clexplore.tracing.scripts.broadcasts import broadcast
from clexplore.tracing.scripts.refusals import bound, mixing, no_length, refusal
from clexplore.tracing.scripts.shapes import layout
from clexplore.tracing.scripts.state import Extent, state
from clexplore.tracing.scripts.vectors import Vector, spanning
from clexplore.tracing.values import PathValue

Generator = np.random.Generator | np.random.RandomState
Origin = int | Generator | None
"""A seed, a generator from outside the script, or None for one that was given no seed."""

GLOBAL: np.random.RandomState = np.random.normal.__self__  # type: ignore[attr-defined]
_SIZE_AT = {"integers": 2, "choice": 1, "multivariate_normal": 2}
"""Where `size` stands among NumPy's arguments, if not after all the parameters."""
_AFTER_SIZE = {"integers": ("dtype", "endpoint"), "randint": ("dtype",)}
_WITHOUT_EFFECT = "dtype", "method", "shuffle"


def _state_of(generator: Generator) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.get_state(legacy=False)


def _digest(generator: Generator) -> int:
    return int.from_bytes(hashlib.sha256(pickle.dumps(_state_of(generator))).digest()[:8])


class Sources:
    """The generators of one trace. They are NumPy's own, and make the draws that have no paths.

    Each draw for paths moves its generator on by one number. So a generator that is in a state for
    the second time has been seeded twice alike, and gets the same draws again.
    """

    def __init__(self) -> None:
        self.origins: list[Origin] = []
        """Those of the generators that drew for paths."""
        self.is_random = False
        """Whether NumPy made a draw that another trace would not repeat."""
        self._known: dict[int, tuple[Generator, Origin]] = {}
        self._untouched: dict[int, tuple[Generator, Any]] = {}
        self._has_entropy = False
        self._made: dict[int, list[tuple[str, tuple[int, ...], Extent, Any]]] = {}
        self._now: tuple[list[Any], bool, Extent] | None = None

    def seeded(self, generator: Generator, seed: Any) -> None:
        is_small = isinstance(seed, int | np.integer) and 0 <= seed < 2**64
        is_fresh = seed is None or (self._has_entropy and not is_small)
        origin = None if is_fresh else int(seed) if is_small else _digest(generator)
        self._known[id(generator)] = generator, origin

    def made(self, kind: Callable[..., Any], *args: Any, **options: Any) -> Any:
        """A generator, a bit generator or a seed sequence."""
        args, options = plain([args, options], escapes=False)
        found, seed = kind(*args, **options), (*args, *options.values(), None)[0]
        if not isinstance(found, Generator):
            self._has_entropy |= seed is None
        elif found is not seed:
            self.seeded(found, seed)
        return found

    def reseed(self, generator: np.random.RandomState, seed: Any = None) -> None:
        generator.seed(seed := plain(seed, escapes=False))
        self.seeded(generator, seed)

    def spawned(self, generator: np.random.Generator, count: Any) -> list[np.random.Generator]:
        children = generator.spawn(operator.index(count))
        self._known |= {id(each): (each, self._origin(generator)) for each in children}
        return children

    def _origin(self, generator: Generator) -> Origin:
        return self._known.get(id(generator), (generator, generator))[1]

    def numpys(
        self, generator: Generator, name: str, usual: Callable[..., Any], *args: Any, **options: Any
    ) -> Any:
        """A call of a generator's method."""
        if name == "permuted" and spanning(args):
            return self._permuted(generator, *args, **options)
        function = distributions.ELEMENTWISE.get(name) or distributions.WHOLE.get(name)
        by_name = options | dict(zip(_AFTER_SIZE.get(name, ()), args[3:], strict=False))
        given, named, size = _with_size(name, function, args, by_name)
        if not _has_paths(size, [given, named]) and (function or not _has_paths(args, [])):
            return self._on_host(generator, usual, args, options)
        if function is None or (name in distributions.WHOLE and spanning([given, named])):
            raise mixing(f"{name}()") if spanning([given, named]) else _lacking(name)
        warn_if_it_wraps(state().recorder, by_name.get("dtype", int))
        call = bound(function, f"{name}() for each path", (None, *given), named)
        if name in distributions.WHOLE:
            return self._drawn(generator, lambda shape: function(shape, *given, **named), [], size)
        call.apply_defaults()
        return self._drawn(generator, function, call.args[1:], size)

    def _permuted(self, generator: Generator, x: Any, axis: Any = None, out: Any = None) -> Any:
        if axis is None or out is not None or type(x) is not Vector or axis % x.ndim == x.axis:
            raise mixing("permuted() with these arguments")
        keys: Any = self._drawn(generator, distributions.ELEMENTWISE["random"], [], x.shape)
        return np.take_along_axis(x, np.argsort(keys, axis), axis)

    def scipys(self, owner: Any, usual: Callable[..., Any], *args: Any, **options: Any) -> Any:
        """A call of `rvs`, on a distribution or a frozen one."""
        name, shapes, given = families.call_of_rvs(owner, args, options)
        source, size = given.pop("random_state", None), given.pop("size", None)
        source = owner.random_state if source is None else source
        generator = (
            source if isinstance(source, Generator) else self.made(np.random.RandomState, source)
        )
        if not _has_paths(size, given):
            return self._on_host(generator, usual, args, options)
        if name == "multivariate_normal" and not spanning(given):
            law = owner(**plain(given)) if callable(owner) else owner
            return self._drawn(generator, partial(distributions.of_scipys_normal, law), [], size)
        if (function := distributions.of_scipy(name, len(shapes))) is None:
            raise _lacking(f"{name}.rvs")
        parameters = [*map(given.__getitem__, shapes), given.get("loc", 0), given.get("scale", 1)]
        return self._drawn(generator, function, parameters, size)

    def _on_host(
        self, generator: Generator, usual: Callable[..., Any], args: Any, options: Any
    ) -> Any:
        self.is_random |= type(self._origin(generator)) is not int
        self._untouched[id(generator)] = generator, None
        return usual(*args, **options)

    def _drawn(
        self, generator: Generator, function: Callable[..., Any], parameters: Any, size: Any
    ) -> Vector:
        parameters = [x if spanning(x) or not np.ndim(x) else as_array(x) for x in parameters]
        place = None if size is None else layout(size)
        if size is not None and not place:
            raise mixing("a size with no paths, for parameters that have them,")
        blank = [Vector(np.zeros(place[0]), *place[1:])] if place else []
        extent = spanning([blank, parameters])[0].extent
        self._begin(generator, extent)

        def draw(*inner: Any) -> Any:
            shape = place[0] if place else np.broadcast_shapes(*map(np.shape, inner))
            return function(shape, *inner[len(blank) :])

        try:
            if place and not parameters:
                return Vector(function(place[0]), *place[1:])
            return broadcast(draw, [*blank, *parameters])  # type: ignore[no-any-return]
        finally:
            self._now = None

    def _begin(self, generator: Generator, extent: Extent) -> None:
        if (origin := self._origin(generator)) not in self.origins:
            self.origins.append(origin)
        if origin is generator:
            self._untouched.setdefault(id(generator), (generator, _state_of(generator)))
        is_again = (key := _digest(generator)) in self._made
        made = self._made.setdefault(key, [])
        self._now = list(made) if is_again else made, is_again, extent
        generator.random()

    def draws(self, kind: str, shape: tuple[int, ...], make: Callable[[], Any]) -> Any:
        """The normals or uniforms under a call of the script's. `make` gives new ones."""
        if self._now is None:
            raise refusal(
                "a script draws from NumPy, with the path count in its size", "Write np.random."
            )
        made, is_again, extent = self._now
        if not is_again:
            made.append((kind, shape, extent, found := _new(kind, extent, make)))
            return found.copy()
        if not made or made[0][:2] != (kind, shape) or not _is_whole(made[0][2], extent):
            raise refusal(
                "a generator was seeded twice alike, and now makes draws of another kind or shape",
                "Give it another seed, or draw once and use that array twice.",
            )
        return made.pop(0)[3].copy()

    def restore(self) -> None:
        """A trace may be reused, so it must leave the generators from outside as they were."""
        for generator, before in self._untouched.values():
            if before is not None and isinstance(generator, np.random.Generator):
                generator.bit_generator.state = before
            elif before is not None and isinstance(generator, np.random.RandomState):
                generator.set_state(before)


def _new(kind: str, extent: Extent, make: Callable[[], Any]) -> Any:
    """A run mirrors its pairs, but a half must be alike on both paths, and a whole independent."""
    own, found = state(), make()
    own.has_drawn = True
    if own.first_half is None:
        return found
    if own.recorder.columns and extent.is_half:
        raise refusal(
            "a script with data draws for half of the paths", "Pass these in as data too."
        )
    mirrored = -found if kind == "normal" else 1 - found
    return np.where(own.first_half, found, mirrored if extent.is_half else make())


def _is_whole(first: Extent, second: Extent) -> bool:
    return first.mask is None and second.mask is None and first.is_half == second.is_half


def _with_size(
    name: str, function: Callable[..., Any] | None, args: Any, options: dict[str, Any]
) -> tuple[Any, dict[str, Any], Any]:
    """The parameters by position and by name, and the size."""
    named = {key: value for key, value in options.items() if key not in _WITHOUT_EFFECT}
    if name in ("rand", "randn"):
        return (), named, args or None
    at = _SIZE_AT.get(name, len(inspect.signature(function).parameters) - 1 if function else 99)
    later = args[at + 1 :] if name == "choice" else ()
    return (*args[:at], *later), named, named.pop("size", (*args[at:], None)[0])


def _has_paths(size: Any, parameters: Any) -> bool:
    lengths = _flat(size)
    if any(type(x) is PathValue and not state().counts_paths(x) for x in lengths):
        raise no_length()
    return bool(spanning(parameters) or spanning(size)) or any(map(state().counts_paths, lengths))


def _flat(value: Any) -> list[Any]:
    return [x for each in value for x in _flat(each)] if type(value) in (list, tuple) else [value]


def _lacking(name: str) -> Exception:
    return refusal(
        f"{name}() cannot draw for each path",
        "Make it of other draws, such as a quantile function of uniforms. Or draw outside the "
        "function, and pass the array in: paths={'z': 0}.",
    )
