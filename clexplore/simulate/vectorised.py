"""`cx.vectorised`: a NumPy script as a function that runs on a device, and the model behind it."""

import functools
import inspect
import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.errors import InputError, UnknownNameError, UsageError, suggestion
from clexplore.quantities import whole_number
from clexplore.random.draws import SOBOL
from clexplore.runtime.events import Timeline
from clexplore.simulate.bumps import Point
from clexplore.simulate.model import Model
from clexplore.simulate.replays import Replays
from clexplore.simulate.run import Run
from clexplore.simulate.settings import RunSettings
from clexplore.tracing.language import PathData, pathwise
from clexplore.tracing.recorder import active
from clexplore.tracing.scripts.front import Outline, ScriptData, ScriptFront
from clexplore.tracing.scripts.sources import Origin
from clexplore.tracing.tracer import Trace, Tracer

_SETTINGS = list(inspect.signature(Model.run).parameters)[1:-1]


class ScriptModel(Model):
    """The model of a script. Its runs take the script's path count and seed by default."""

    def __init__(
        self, function: Callable[..., object], axes: Mapping[str, int | None], settings: Any
    ) -> None:
        super().__init__(function)
        for name in axes.keys() - self._signature.parameters.keys():
            hint = suggestion(name, self._signature.parameters)
            raise UnknownNameError(
                f"{self.__name__} has no argument {name!r}. Name the one that is its path count, "
                f"as in paths='n_sims'. {hint}"
            )
        self._refuse_settings(settings.keys() - _SETTINGS)
        self._count = next((name for name, axis in axes.items() if axis is None), None)
        self._axes = {name: axis for name, axis in axes.items() if axis is not None}
        self._settings, self._is_called = dict(settings), False
        self.tracer = Tracer(function, ScriptFront(function, self._count))
        self._first: list[Trace] = []
        """The trace that gave a run its defaults. The run takes it, to call the script once."""

    def _with(self, **attributes: Any) -> Self:
        other = super()._with(**attributes)
        data = {
            x: _data(x, other._given[x], axis)
            for x, axis in self._axes.items()
            if x in other._given
        }
        other._given = other._given | data
        return other

    def __call__(self, /, *args: object, **values: object) -> Any:
        if active.get():
            raise UsageError(
                f"{self.__name__} is a script, with its own paths, so a model cannot call it."
            )
        return super().__call__(*args, **values)

    def _arguments(self) -> dict[str, Any]:
        arguments = super()._arguments()
        arguments |= {name: _data(name, arguments[name], axis) for name, axis in self._axes.items()}
        if self._count:
            arguments[self._count] = whole_number(self._count, arguments[self._count], 1, 47)
        return arguments

    def run(self, *args: Any, **settings: Any) -> Run:
        model, given = self._with_defaults(args, settings)
        return Model.run(model, **given)

    def plan(self, *args: Any, **settings: Any) -> Any:
        model, given = self._with_defaults(args, settings)
        return Model.plan(model, **given)

    def _with_defaults(
        self, args: Sequence[Any], settings: Mapping[str, Any]
    ) -> tuple[Self, dict[str, Any]]:
        given = self._settings | dict(zip(_SETTINGS, args, strict=False)) | dict(settings)
        trace = self._tracer_for(given.get("greeks"))(self._sized(given))
        outline: Outline = trace.outline
        if outline.is_random and given.get("greeks"):
            raise InputError(
                f"{self.__name__} has NumPy make draws that have no axis of paths, with no seed. A "
                "bump would get other draws, so Greeks need a seed in the script."
            )
        if "seed" not in given:
            given |= _seed(outline.origins, self._is_called, given.get("rng") == "mt19937")
        if given.get("paths") is None and given.get("stderr") is None and self._count:
            given["paths"] = outline.factor * self._arguments()[self._count]
        if outline.is_paired and given.get("rng") != SOBOL:
            given["antithetic"] = True
            if (given.get("paths") or 0) % 2:
                raise InputError(f"{self.__name__} halves its paths, so their count must be even.")
        return self._with(_first=[trace]), given

    def _sized(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A script whose count has no default takes it from `paths`."""
        if self._count and self._count not in self.parameters and given.get("paths"):
            return self._with(_given=self._given | {self._count: given["paths"]})._arguments()
        return self._arguments()

    def _point(self, given: Mapping[str, Any], fits: Any) -> Point:
        trace = self._first.pop() if self._first else None
        point = Point(self._tracer_for(given["greeks"]), self._sized(given), fits, trace)
        return point if self._axes else point.counted_by(self._count)

    def _prepared(self, given: Mapping[str, Any], timeline: Timeline) -> tuple[Point, RunSettings]:
        point, settings = super()._prepared(given, timeline)
        return point.for_paths(settings.paths), settings


def _data(name: str, value: Any, axis: int) -> ScriptData:
    if isinstance(value, ScriptData):
        return value
    if isinstance(value, pd.Series | pd.DataFrame | np.ma.MaskedArray):
        raise UsageError(
            f"{name} is a {type(value).__name__}, whose statistics differ from an array's. Pass a "
            "plain NumPy array."
        )
    array = np.asarray(value.values if type(value) is PathData else value)
    if not -array.ndim <= axis < array.ndim:
        raise InputError(f"{name} has shape {array.shape}, so it has no axis {axis} for the paths.")
    dtype = np.dtype(float) if array.dtype == object else array.dtype
    return ScriptData(pathwise(np.moveaxis(array, axis, 0)).values, axis % array.ndim, dtype)


def _seed(origins: list[Origin], is_called: bool, is_short: bool) -> dict[str, int]:
    """Only a call has fresh draws. The model keeps one seed, so that its runs can be compared."""
    seeds = [_number(each) for each in origins if is_called or type(each) is int]
    if not seeds:
        return {}
    mixed = np.random.SeedSequence(seeds).generate_state(1, np.uint64)[0] if seeds[1:] else seeds[0]
    return {"seed": int(mixed) % 2 ** (32 if is_short else 64)}


def _number(origin: Origin) -> int:
    if origin is None:
        return secrets.randbits(32)
    return origin if isinstance(origin, int) else int.from_bytes(origin.bytes(4))


class _Outputs:
    """A run's outputs, as a script's results need them."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._rows = {name: row for row, name in enumerate(run.inspection.outputs)}

    def means(self, names: Sequence[str]) -> NDArray[np.float64]:
        return self._run.inspection.estimates.statistics.mean[[self._rows[x] for x in names]]

    def values(self, names: Sequence[str]) -> NDArray[Any]:
        inspection = self._run.inspection
        return Replays(inspection.replicates).table(
            list(map(inspection.outputs.__getitem__, names))
        )


class Vectorised:
    """A script that runs on a device. It is called as the function is, and has a `model`."""

    def __init__(self, function: Callable[..., object], model: ScriptModel) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self.model = function, model

    def __call__(self, /, *args: object, **values: object) -> Any:
        if (recorder := active.get()) and recorder.front:  # One script calls another.
            return Tracer(self._function).call(
                self.model._signature.bind(*args, **values).arguments
            )
        run = self.model(*args, **values)._with(_is_called=True).run()
        assert run.inspection.trace
        outline: Outline = run.inspection.trace.outline
        outline.fill(outputs := _Outputs(run))
        return outline.make(outputs)

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return _around, (self.model,)

    def __repr__(self) -> str:
        return f"<vectorised {self.model.__name__}{self.model._signature}>"


def _around(model: ScriptModel) -> Vectorised:
    return Vectorised(model.tracer.function, model)


def vectorised(
    function: Callable[..., object] | None = None,
    paths: str | Mapping[str, int | None] = "n",
    **settings: object,
) -> Any:
    """Run a NumPy function whose arrays have an axis of paths on a device, without rewriting it.

    Args:
        function: The function. If it is left out, the result is a decorator.
        paths: The name of the function's argument that is its number of paths. Where data fixes
            that number, give a dict from each such argument's name to its axis of paths.
        **settings: Arguments of `Model.run`, for every call.

    Returns:
        A function that takes the same arguments and returns what `function` would. After a call,
        `cx.last()` is the run. Its attribute `model` is the `Model` behind it.

    Example:
        >>> def call(spot=100.0, n=100_000):
        ...     s = spot * np.exp(0.2 * np.random.randn(n) - 0.02)
        ...     return np.maximum(s - 100, 0).mean()
        >>> cx.vectorised(call)(spot=105)
    """
    if function is None:
        return lambda function: vectorised(function, paths, **settings)
    function = function._function if isinstance(function, Vectorised) else function
    if not callable(function) or isinstance(function, type | Model):
        raise UsageError(f"cx.vectorised takes a function, not {function!r}.")
    return Vectorised(function, ScriptModel(function, _axes(paths), settings))


def _axes(paths: object) -> dict[str, int | None]:
    axes = {paths: None} if isinstance(paths, str) else paths
    is_sound = isinstance(axes, Mapping) and all(x is None or type(x) is int for x in axes.values())
    if (
        not isinstance(axes, Mapping)
        or not axes
        or not is_sound
        or list(axes.values()).count(None) > 1
    ):
        raise UsageError(
            "paths is the name of the function's path count, or a dict from its arguments to their "
            f"axes of paths, not {paths!r}. To choose the count, call the function with it."
        )
    return dict(axes)
