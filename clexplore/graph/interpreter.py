"""Runs a graph in NumPy, one operation at a time. It defines what kernels must compute."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clexplore.graph.host import host_of
from clexplore.graph.kinds import KINDS, SCATTERS
from clexplore.graph.memories import memories
from clexplore.graph.ops import ARRAY, FIT, FLAG, INTEGER, REAL
from clexplore.graph.record import Doubles, Flags, Reals
from clexplore.graph.regions import Regions, in_kernels, regions_of
from clexplore.graph.ssa import BY_PATH, Graph, Inputs
from clexplore.graph.tabulation import Tabulation, twins_of
from clexplore.regression.basis import Regression
from clexplore.regression.solver import Fit, least_squares

Draw = Callable[[str, int, tuple[int, ...]], Reals]
"""Gives the "normal" or "uniform" draw with a given number, in the stream with these ordinals."""
Steps = Iterator[tuple[int, Any]]
"""Ids with their values: numbers, flags, a `Fit`, an array's rows, or a stream's ordinals."""

_MOST_TABULATED = 1 << 21
"""Entries in one array. A value by round that has more is computed round by round."""


@dataclass(frozen=True)
class Interpreter:
    """Evaluates a graph on a range of paths."""

    graph: Graph
    inputs: Inputs
    paths: range
    draw: Draw
    dtype: type[np.float32 | np.float64]
    fits: dict[int, Fit]
    """Those missing here are fitted on these paths and added."""

    def values(self, wanted: Collection[int], round: tuple[int, ...] = ()) -> dict[int, Any]:
        """A value in a region is NaN on the paths that do not get there.

        `round` has one for each loop around it, or counts on through them all. By default each
        path has the value of the last round in which it got there.
        """
        run, found = _Pass(self), dict[int, Any]()
        watched = {value: run.regions.around(value) for value in wanted}
        begun = dict.fromkeys(self.graph.loops, -1)
        for value, result in run.steps(wanted):
            if value in begun:
                begun[value] += 1
            if value not in watched:
                continue
            loops = [region for region in watched[value] if region in begun]
            now = tuple(begun[loop] for loop in loops[-1:])
            if not watched[value]:
                found[value] = run.shown(value, result)
            elif round in ((), now if len(round) == 1 else tuple(map(run.live.get, loops))):
                shown, earlier = run.shown(value, result), found.get(value, np.nan)
                found[value] = np.where(
                    run.reached(watched[value]), shown.T, np.transpose(earlier)
                ).T
                if round and len(found) == len(watched):
                    break
        missing = np.full(len(self.paths), np.nan, self.dtype)
        return {value: found.get(value, missing) for value in wanted}

    def steps(self, wanted: Collection[int]) -> Steps:
        """Each value that `wanted` needs, each time that it is computed."""
        return _Pass(self).steps(wanted)


@lru_cache(maxsize=16)
def interpreted_regions(graph: Graph) -> Regions:
    """With a place for each value by round too, so that it can be watched."""
    return regions_of(in_kernels(graph, twins_of(graph).of))


def steps_of(graph: Graph) -> float:
    """Roughly how many steps a pass takes."""
    regions = interpreted_regions(graph)
    inside = (value for value in regions.place if graph.nodes[value].varies)
    return len(graph.nodes) + sum(map(regions.repeats, inside))


class _Pass:
    """One walk over the graph. It runs the regions, and is the `Evaluator` for all else."""

    def __init__(self, interpreter: Interpreter) -> None:
        self.on, self.graph = interpreter, interpreter.graph
        self.dtype, self.draw = interpreter.dtype, interpreter.draw
        self.regions = interpreted_regions(self.graph)
        self.live: dict[int, Any] = {}
        self._masks: dict[int, ArrayLike] = {}
        self._memories: dict[int, int] = {}
        self._numbers = host_of(self.graph).values(interpreter.inputs.numbers)
        self._tabulation = Tabulation(self.graph, self._numbers)
        self._tabulated: set[int] = set()
        self._inside = self.regions.inside

    def steps(self, wanted: Collection[int]) -> Steps:
        """A value outside all regions is held only until its last use."""
        graph, arguments, live = self.graph, self.regions.arguments, self.live
        through_fits = not self.on.fits
        order = self.regions.needed(wanted, through_fits)
        self._memories, sizes = memories(self.regions, order), dict(graph.extents.sizes)
        by_round = twins_of(graph).of.keys() - wanted - set(graph.loops)
        self._tabulated = {
            each for each in by_round if sizes[graph.nodes[each].loops] <= _MOST_TABULATED
        }
        self._inside = {
            region: [value for value in values if value not in self._tabulated]
            for region, values in self.regions.inside.items()
        }
        yield from self._known(graph.ancestors(wanted, through_fits), bool(graph.links.end))
        last_use = {argument: value for value in order for argument in arguments[value]}
        for value in order:
            if graph.nodes[value].op != "result":
                yield from self._step(value)
            for argument in (*arguments[value], value):
                if last_use.get(argument, value) == value and graph.nodes[argument].op != "fit":
                    live.pop(argument, None)

    def _known(self, needed: list[int], everything: bool) -> Steps:
        """A region runs whole, and so may need any known value."""
        host, nodes = host_of(self.graph), self.graph.nodes
        for value in range(len(nodes)) if everything else needed:
            if not self.regions.graph.nodes[value].varies:
                self.live[value] = host.pick(self._numbers, value)
                yield value, self.live[value]

    def _step(self, value: int) -> Steps:
        node = self.graph.nodes[value]
        if node.op == "end":
            is_loop = self.graph.nodes[node.args[0]].op == "loop"
            yield from (self._loop if is_loop else self._branch)(value, *node.args)
            yield from ((each, self.live[each]) for each in self.graph.links.results[value])
            return
        if node.op != "carry":
            with np.errstate(all="ignore"):
                self.live[value] = self._computed(value)
        yield value, self.live[value]

    def _loop(self, end: int, loop: int, going: int | None = None) -> Steps:
        nodes, live, inside = self.graph.nodes, self.live, self._inside[loop]
        carries = [value for value in inside if nodes[value].op == "carry"]
        live |= {carry: self._taken(carry, nodes[carry].args[1]) for carry in carries}
        self._masks[loop] = True
        for round in range(int(self._get(nodes[loop].args[0]))):
            live[loop] = round
            yield loop, round
            for value in inside:
                yield from self._step(value)
            if going is not None:
                self._masks[loop] = self._get(going)
            live |= {carry: live[self.graph.links.next[carry]] for carry in carries}
            if not np.any(self._masks[loop]):
                break
        live |= {result: live[nodes[result].args[1]] for result in self.graph.links.results[end]}

    def _branch(self, end: int, when: int) -> Steps:
        nodes, live = self.graph.nodes, self.live
        self._masks[when], condition = map(self._get, nodes[when].args)
        taken = np.any(self._masks[when])
        for value in self._inside[when] if taken else ():
            yield from self._step(value)
        for result in self.graph.links.results[end]:
            _, value, otherwise = nodes[result].args
            if not taken or nodes[result].gives == ARRAY:
                live[result] = self._taken(result, value if taken else otherwise)
            else:
                live[result] = self._rounded(
                    result, np.where(condition, self._get(value), self._get(otherwise))
                )

    def _get(self, value: int) -> Any:
        is_tabulated = value in self._tabulated
        return self._tabulation.entry(value, self.live) if is_tabulated else self.live[value]

    def _taken(self, value: int, source: int) -> Any:
        if self.graph.nodes[value].gives != ARRAY:
            return self._rounded(value, self._get(source))
        is_shared = self._memories[value] == self._memories[source]
        return self.live[source] if is_shared else list(self.live[source])

    def _computed(self, value: int) -> object:
        op, args, attribute, _, varies, gives, _ = self.graph.nodes[value]
        if gives == FIT and value in self.on.fits:
            return self.on.fits[value]
        kind = KINDS[op]
        operands = [self._operand(argument, varies) for argument in args]
        if gives == ARRAY and kind.source is not None:
            operands[kind.source] = self._taken(value, args[kind.source])
        assert kind.on_paths
        result = kind.on_paths(self, attribute, *operands)
        if isinstance(result, Fit):
            self.on.fits[value] = result
        is_number = gives in (REAL, FLAG, INTEGER) and op not in SCATTERS
        return self._rounded(value, result) if is_number else result

    def _operand(self, value: int, for_kernel: int) -> Any:
        """The host's numbers are rounded where a kernel takes them."""
        node = self.graph.nodes[value]
        is_rounded = for_kernel and not node.varies and node.gives not in (FLAG, INTEGER)
        return np.asarray(self._get(value), self.on.dtype) if is_rounded else self._get(value)

    def column(self, position: int) -> Doubles:
        paths = self.on.paths
        return self.on.inputs.columns[position][paths.start : paths.stop : paths.step]

    def partners(self, values: Reals) -> Reals:
        """A sample of the paths lacks them."""
        paths, values = self.on.paths, self.per_path(values)
        if paths.step > 1 or paths.start % 2 or len(paths) % 2:
            return values * np.nan
        return values.reshape(-1, 2)[:, ::-1].ravel()

    def fit(self, regression: Regression, y: Reals, where: Flags, *regressors: Reals) -> Fit:
        return least_squares(regression.basis, y, where, regressors, regression.is_adjoint)

    def _rounded(self, value: int, result: object) -> Reals:
        _, _, _, _, varies, gives, _ = self.graph.nodes[value]
        real = self.on.dtype if varies and gives == REAL else np.float64
        rounded = np.asarray(result, dtype=bool if gives == FLAG else real)
        return self.per_path(rounded) if varies == BY_PATH else rounded

    def per_path(self, value: ArrayLike) -> Reals:
        return np.asarray(value) if np.ndim(value) else np.full(len(self.on.paths), value)

    def shown(self, value: int, result: Any) -> Reals:
        """With a row for each path, unless it is a table."""
        if self.graph.nodes[value].gives == ARRAY:
            return np.stack(list(map(self.per_path, result)), axis=1)
        return self.per_path(np.asarray(result))

    def reached(self, around: list[int]) -> Flags:
        """The paths that are running in all of these regions."""
        return np.asarray(np.all([self.per_path(self._masks[each]) for each in around], axis=0))
