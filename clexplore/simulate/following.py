"""One path of a run through the user's code, and the same steps on a sample of the others."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from types import CodeType
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.bounds import limits, past_limit
from clexplore.display.progress import Progress
from clexplore.executor.statistics import Results
from clexplore.graph.collector import paused_collector
from clexplore.graph.holding import held_in_place
from clexplore.graph.interpreter import steps_of
from clexplore.graph.tabulation import measured
from clexplore.regression.solver import Fit
from clexplore.runtime import history
from clexplore.simulate.ranking import run_ranked
from clexplore.simulate.simulation import Simulation
from clexplore.simulate.turns import Turn, Turns
from clexplore.tracing.tracer import Trace
from clexplore.tracing.transcript import RETURN, ROUND, Entry
from clexplore.tracing.watches import Watch, Watches

_SAMPLE, _WORK = (200, 2000), 100_000_000
"""The least and the most paths of a band, and its paths times its steps."""

Rounds = tuple[int, ...]
"""The round of each loop that is traced once."""
_Found = dict[int, dict[Rounds, NDArray[np.float64]]]
"""By output of the watches' graph."""


class Visit(NamedTuple):
    """A number that a path has at one moment."""

    file: str
    line: int
    round: int | None
    """That of the innermost loop around it, counted on through the loops around that."""
    name: str
    value: float
    body: CodeType | None
    """Tells that loop from the others."""
    source: int | None
    """The output of the watches' graph, or None for a number of Python's."""
    gate: int | None
    rounds: Rounds
    turn: Turn | None
    """The innermost call or round around it. An output has none."""


def visit_frame(visits: Sequence[Visit]) -> pd.DataFrame:
    frame = pd.DataFrame([each[1:5] for each in visits], columns=["line", "round", "name", "value"])
    return frame.astype({"round": "Int64", "value": float})


class Follower:
    """Follows the paths of one replicate. The interpreter computes them, with the run's fits."""

    def __init__(
        self, watches: Watches, simulation: Simulation, results: Results, trace: Trace
    ) -> None:
        known, graph = len(trace.inputs.numbers), watches.graph
        numbers = np.concatenate([simulation.inputs.numbers[:known], watches.numbers[known:]])
        if held := simulation.settings.fits:
            fits, own = (
                held.matched(trace.graph),
                dict(zip(trace.graph.fits, watches.fits, strict=True)),
            )
            graph = held_in_place(graph, tuple(own[at] for at in fits), len(numbers))
            numbers = np.concatenate([numbers, *(fit.record for fit in fits.values())])
        graph, inputs = measured(graph, numbers), simulation.inputs._replace(numbers=numbers)
        self._watches, self._run, self._results = watches, simulation, results
        self._own = replace(simulation, graph=graph, inputs=inputs)
        self.entries, self.steps = watches.entries, steps_of(graph)
        self._check(self.steps)

    def _check(self, steps: float) -> None:
        if steps > limits.followed_steps:
            raise past_limit("A path of this model has too many steps to follow", "followed_steps")

    @cached_property
    def _fits(self) -> dict[int, Fit]:
        """A regression that no output or check needs was left out of the run, and is fitted now.

        So are the means of a run with `fits=`, which has left out any that only led to those.
        """
        graph, run, fits = self._own.graph, self._run.graph, self._results.fits.read()
        theirs = [fits[fit] for fit in run.fits if not run.is_adjoint(fit)]
        known = (
            {} if self._run.settings.fits else dict(zip(self._watches.fits, theirs, strict=True))
        )
        missing = [graph.fitted_by[fit] for fit in graph.fits if fit not in known]
        return self._fitted(missing) | known if missing else known

    def _fitted(self, values: list[int]) -> dict[int, Fit]:
        whole = self._own.graph
        values += [at for at, node in enumerate(whole.nodes) if node.op == "ranked"]
        graph = measured(whole.pruned({str(at): at for at in values}), self._own.inputs.numbers)
        with history.recording() as timeline:
            simulation, results = run_ranked(replace(self._own, graph=graph), timeline)
        self._own, fits = replace(self._own, inputs=simulation.inputs), results.fits.read()
        return dict(zip(whole.fits_behind(values), map(fits.__getitem__, graph.fits), strict=True))

    def _computed(
        self, paths: range, outputs: Collection[int], only: Collection[Rounds] | None = None
    ) -> _Found:
        graph, found = self._own.graph, defaultdict[int, dict[Rounds, NDArray[np.float64]]](dict)
        wanted: defaultdict[int, list[int]] = defaultdict(list)
        for output in outputs:
            wanted[graph.outputs[output][1]].append(output)
        now, fits = dict.fromkeys(graph.loops, 0), self._fits
        interpreter = self._own.interpreter(paths, fits)
        with Progress(self.steps, "Following") as progress:
            for step, (value, result) in enumerate(interpreter.steps(set(wanted))):
                if value in now:
                    now[value] = result
                for output in wanted.get(value, ()):
                    rounds = tuple(map(now.__getitem__, graph.nodes[value].loops))
                    if only is None or rounds in only:
                        found[output][rounds] = result
                if not step % 4096:
                    self._check(step)
                    progress.reach(step)
        return found

    @paused_collector()
    def visits(self, path: int) -> list[Visit]:
        """Each number that the path gives a variable, each test that it makes, and its outputs."""
        found = self._computed(range(path, path + 1), range(len(self._own.graph.outputs)))
        reached = [each for _, each in sorted(self._reached(found), key=lambda pair: pair[0])]
        begun, visits, turns = Counter[CodeType | None](), list[Visit](), Turns()
        for (entry, gate, values), rounds in self._with_outputs(reached):
            begun[entry.body] += entry.name == ROUND
            place = entry.file, entry.line, begun[entry.body] - 1 if entry.body else None
            turn = turns.of(entry.span, rounds)
            for name, number in values:
                source = number if isinstance(number, int) else None
                value = number if source is None else found[source][rounds].item()
                visits.append(Visit(*place, name, value, entry.body, source, gate, rounds, turn))
        return visits

    def _reached(self, found: _Found) -> Iterator[tuple[tuple[int, ...], tuple[Watch, Rounds]]]:
        """Each time that the path gets to an entry, after a key that sorts them in time."""
        starts: dict[int, int] = {}
        for position, watch in enumerate(self._watches.entries):
            firsts = [starts.setdefault(loop, position) for loop in watch.entry.loops]
            gates = {(): True} if watch.gate is None else found[watch.gate]
            for rounds in (rounds for rounds, is_open in gates.items() if is_open):
                moment = chain.from_iterable(zip(firsts, rounds, strict=True))
                yield (*moment, position), (watch, rounds)

    def _with_outputs(self, reached: list[tuple[Watch, Rounds]]) -> list[tuple[Watch, Rounds]]:
        """The last `return` is the model's own, and what it gives are the outputs."""
        file, line, *_ = self._run.graph.lines[0]
        if reached and reached[-1][0].entry.name == RETURN:
            file, line, *_ = reached.pop()[0].entry
        names = (name for name, _ in self._run.graph.outputs)
        outputs: list[tuple[str, int | float]] = [*zip(names, self._watches.results, strict=True)]
        return [*reached, (Watch(Entry(file, line, RETURN, None, (), (), None), None, outputs), ())]

    @paused_collector()
    def on_others(self, visits: Sequence[Visit]) -> NDArray[np.float64]:
        """A row for each visit, and a column for each path of a sample. One not there has NaN."""
        total, size = self._run.settings.paths, int(np.clip(_WORK / self.steps, *_SAMPLE))
        paths = range(0, total, -(-total // size))
        outputs = [at for each in visits for at in (each.source, each.gate) if at is not None]
        found = self._computed(paths, set(outputs), {visit.rounds for visit in visits})
        table = np.empty((len(visits), len(paths)))
        for row, visit in zip(table, visits, strict=True):
            source, gate, rounds = visit.source, visit.gate, visit.rounds
            values = visit.value if source is None else found[source].get(rounds, np.nan)
            row[:] = np.where(True if gate is None else found[gate].get(rounds, 0), values, np.nan)
        return table
