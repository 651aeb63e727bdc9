"""Calls a script for the tracer, and answers the hooks while it runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clexplore.tracing.arrays import Array, as_array
from clexplore.tracing.dtypes import as_kind, kind_for, warn_if_it_wraps
from clexplore.tracing.language import PathData
from clexplore.tracing.reach import module_of
from clexplore.tracing.recorder import Recorder
from clexplore.tracing.scripts import calls, subscripts
from clexplore.tracing.scripts.leftovers import Leftovers
from clexplore.tracing.scripts.refusals import loop_over_paths, refusal
from clexplore.tracing.scripts.results import Maker, Outputs, Print, Results
from clexplore.tracing.scripts.sources import GLOBAL, Generator, Origin, Sources
from clexplore.tracing.scripts.state import Extent, Hindsight, Learnt, State
from clexplore.tracing.scripts.vectors import Vector, replaced
from clexplore.tracing.tracer import Restart
from clexplore.tracing.values import Number, PathValue

Function = Callable[..., Any]

_MAKERS = np.random.Generator, np.random.RandomState, np.random.BitGenerator, np.random.SeedSequence


@dataclass(frozen=True, eq=False)
class ScriptData(PathData):
    """An argument that has an axis of paths. `values` has them first."""

    axis: int
    dtype: np.dtype[Any]

    def traced(self, recorder: Recorder) -> Any:
        warn_if_it_wraps(recorder, self.dtype)
        own = as_array(as_kind(super().traced(recorder), kind_for(self.dtype)))
        return Vector(np.expand_dims(own, self.axis), self.axis, Extent())


class Outline(NamedTuple):
    """What the trace of a script says besides its graph."""

    make: Maker
    fill: Callable[[Outputs], None]
    """Puts a run's numbers where the script has stored its statistics."""
    origins: list[Origin]
    is_random: bool
    is_paired: bool
    """Whether it has halves, which need an antithetic run."""
    factor: int
    """The paths for each of the script's `n`."""
    summaries: list[str]
    """The outputs that have no value on one path."""


@dataclass(frozen=True)
class ScriptFront:
    """How to trace one script."""

    function: Function
    counter: str | None
    """The argument that is its path count, if it has one."""
    hindsight: Hindsight = Hindsight()  # noqa: RUF009

    def __call__(
        self, recorder: Recorder, call: Callable[[Mapping[str, Any]], Any], given: Mapping[str, Any]
    ) -> tuple[Mapping[str, Any], Outline]:
        count = given[self.counter] if self.counter else _count_of_data(recorder)
        recorder.counted.add(count.node)
        state = State(recorder, count, self.hindsight)
        if state.factor == 2:
            recorder.columns[:] = [np.tile(column, 2) for column in recorder.columns]
            for data in (each for each in given.values() if type(each) is Vector):
                data.extent = Extent(is_half=True)
        if self.hindsight.is_halved:
            with recorder.back_at(0):
                state.halves()
        leftovers = Leftovers(recorder, self.function, given.values())
        try:
            return _Tracing(state, leftovers).run(call, given)
        except Learnt as news:
            leftovers.undo()
            raise Restart(replace(self, hindsight=news.hindsight)) from None


def _count_of_data(recorder: Recorder) -> Number:
    paths = len(recorder.columns[0])
    recorder.integral.add(node := recorder.constant(paths))
    return Number(recorder, node, paths)


class _Tracing:
    """One call of a script. It meets `recorder.Front`."""

    def __init__(self, state: State, leftovers: Leftovers) -> None:
        self._leftovers = leftovers
        self.state, self._sources, self._results = state, Sources(), Results(state)
        self.draws, self.text = self._sources.draws, self._results.text
        self.read, self.write, self.loop = subscripts.read, subscripts.write, state.lockstep.loop

    def run(
        self, call: Callable[[Mapping[str, Any]], Any], given: Mapping[str, Any]
    ) -> tuple[Mapping[str, Any], Outline]:
        state, sources = self.state, self._sources
        state.recorder.front = self
        try:
            returned = call(given)
            with state.recorder.back_at(0):  # The caller's line is no part of the script.
                make = self._results.finished(returned)
                self._leftovers.collect(self._results)
        finally:
            state.recorder.front = None
            sources.restore()
        is_paired = state.first_half is not None and not state.recorder.columns
        outline = Outline(
            make,
            self._leftovers.fill,
            sources.origins,
            sources.is_random,
            is_paired,
            state.factor,
            self._results.summaries,
        )
        return self._results.outputs or {"value": 0.0}, outline

    def check_index(self, number: Number) -> None:
        if self.state.multiples.follows(number):
            raise loop_over_paths()

    def form(self, called: Any, usual: Function) -> Function | None:
        owner, name = getattr(called, "__self__", None), getattr(called, "__name__", "")
        if isinstance(owner, Generator) or called is np.random.seed:
            return self._of_generator(
                owner if isinstance(owner, Generator) else GLOBAL, name, usual
            )
        if called is np.random.default_rng or (
            isinstance(called, type) and issubclass(called, _MAKERS)
        ):
            return partial(self._sources.made, called)
        if type(owner) in (np.ndarray, Array) and name == "dot":
            return partial(self.form(np.dot, np.dot) or np.dot, owner)
        if called is print:
            return self._print
        module = module_of(called)
        if module == "builtins" or (module == "math" and name in ("floor", "ceil")):
            return calls.of_python(called, usual)
        if name == "rvs" and module.startswith("scipy.stats"):
            return partial(self._sources.scipys, owner, usual)
        if name in ("ranf", "sample") and module.startswith("numpy.random"):
            return self._of_generator(GLOBAL, name, usual)
        return calls.of_numerics(called, usual)

    def _of_generator(self, generator: Any, name: str, usual: Function) -> Function:
        if name == "seed":
            return partial(self._sources.reseed, generator)
        if name == "spawn":
            return partial(self._sources.spawned, generator)
        if name in ("get_state", "set_state"):
            return usual
        return partial(self._sources.numpys, generator, name, usual)

    def _print(self, *args: Any, **options: Any) -> None:
        """It waits until the run has given the numbers."""
        if self.state.recorder.open_loops:
            raise refusal(
                "a loop whose length is not known beforehand runs on the device, and cannot print",
                "Print after the loop.",
            )
        mask = self.state.recorder.flow.mask()
        now = replaced(args, lambda each: each.copy() if isinstance(each, np.ndarray) else each)
        reached = None if mask is None else PathValue(self.state.recorder, mask)
        self._results.prints.append(Print(now, options, reached))
