"""Copies nodes into a new graph. A copy of a loop also keeps tapes of what an adjoint may need."""

from collections.abc import Callable, Iterable

from clexplore.graph.builder import Builder
from clexplore.graph.kinds import KINDS
from clexplore.graph.memories import size_of
from clexplore.graph.ops import ARRAY
from clexplore.graph.record import DomainRule
from clexplore.graph.regions import regions_of
from clexplore.graph.ssa import Graph


def over_entries(builder: Builder, size: int, array: int, step: Callable[[int, int], int]) -> int:
    """`array` after `step(array, position)` for each position below `size`."""
    loop = builder.loop(builder.integer(size))
    carry = builder.carry(loop, array)
    builder.pass_on(carry, step(carry, loop))
    return builder.result(builder.end(loop), carry)


def stored(builder: Builder, array: int, position: int, value: int) -> int:
    return builder.apply("store", array, position, value, builder.truth(True))


class Copier:
    """Copies values of `graph` into `builder`, and tapes the loops in `reversed_loops`."""

    def __init__(self, graph: Graph, builder: Builder, reversed_loops: set[int]) -> None:
        self.graph, self.builder, self.regions = graph, builder, regions_of(graph)
        self._reversed, self._names = reversed_loops, dict(graph.names)
        self.new: dict[int, int] = {}
        """The latest copy of each value."""
        self.tapes: dict[int, int] = {}
        """For a value in a loop, the array of its rounds in the latest copy of that loop."""
        self.loops: dict[int, int] = {}
        """The new loop that stands for each old one."""
        self._recording: dict[int, int] = {}

    def of(self, value: int) -> int:
        return self.new.get(value, value)

    def within(self, opener: int) -> list[int]:
        """The values of a region: its kernel's, and the host's for each of its rounds."""
        end, nodes = self.graph.links.end[opener], self.graph.nodes
        own = set(self.regions.members(end))
        return [
            value
            for value in range(opener + 1, end)
            if value in own
            or (not nodes[value].varies and nodes[value].loops and nodes[value].loops[-1] in own)
        ]

    def taped(self, loop: int) -> list[int]:
        """The values to record: a round could not compute them again, or only by an inner loop."""
        nodes, found = self.graph.nodes, []
        for value in self.regions.inside[loop] if loop in self._reversed else ():
            op, args, *_ = nodes[value]
            if KINDS[op].is_taped:
                found.append(value)
            elif op == "end" and nodes[args[0]].op == "loop":
                results = self.graph.links.results[value]
                found += [result for result in results if nodes[result].gives != ARRAY]
        return found

    def copy(self, values: Iterable[int], given: dict[int, int] | None = None) -> None:
        """`given` has the copies of those that are not to be computed."""
        open_loops = self.builder.open_loops
        for value in values:
            self.builder.open_loops = self.loops_around(value)
            self.new[value] = given[value] if given and value in given else self._copied(value)
            if value in self._names:
                self.builder.names.setdefault(self.new[value], self._names[value])
        self.builder.open_loops = open_loops

    def loops_around(self, value: int) -> tuple[int, ...]:
        """The new loops that are open where a value is copied."""
        return tuple(map(self.loops.__getitem__, self._around(value)))

    def _around(self, value: int) -> tuple[int, ...]:
        """The loops that were open where a value was made, as far as it depends on them."""
        nodes, ends = self.graph.nodes, self.graph.links.end
        op, args, *_, loops = nodes[value]
        if op == "loop":
            return nodes[ends[value]].loops
        loop = args[0] if op == "end" and args[0] in self.graph.rounds else max(loops, default=None)
        return (*nodes[ends[loop]].loops, loop) if loop in self.graph.rounds else ()

    def _copied(self, value: int) -> int:
        builder, (op, old, attribute, line, varies, gives, loops) = (
            self.builder,
            self.graph.nodes[value],
        )
        args, builder.line = tuple(map(self.of, old)), line
        if op == "loop":
            return self._open(value, args[0])
        if op == "end":
            return self._close(old[0], args)
        domain = KINDS[op].domain
        if domain is DomainRule.ITSELF:
            return builder.append(op, args, attribute, varies, gives, (len(builder.nodes),))
        if domain is DomainRule.OPEN:
            loops = builder.open_loops
        elif domain is DomainRule.OF_REGION:
            loops = builder.nodes[args[0]].loops
        else:
            loops = () if domain is DomainRule.NONE else builder.loops_of(args)
        # A kernel's value is made afresh, so that a branch has its own and can be skipped.
        return (builder.append if varies else builder.add)(
            op, args, attribute, varies, gives, loops
        )

    def _open(self, loop: int, count: int) -> int:
        builder = self.builder
        tapes = {
            value: builder.array(max(int(self.graph.rounds[loop][0]), 1) * self._width(value))
            for value in self.taped(loop)
        }
        new = self.loops[loop] = builder.loop(count, self.graph.nodes[loop].attribute)
        self._recording |= {value: builder.carry(new, tape) for value, tape in tapes.items()}
        return new

    def _width(self, value: int) -> int:
        return size_of(self.graph, value) if self.graph.nodes[value].gives == ARRAY else 1

    def _close(self, opener: int, args: tuple[int, ...]) -> int:
        builder, taped = self.builder, self.taped(opener)
        for value in taped:
            tape = self._recording[value]
            builder.pass_on(tape, self._written(tape, args[0], value))
        # Its adjoint goes back through every round, so it cannot end early.
        end = builder.end(*(args[:1] if opener in self._reversed else args))
        self.tapes |= {value: builder.result(end, self._recording[value]) for value in taped}
        return end

    def _written(self, tape: int, round: int, value: int) -> int:
        builder, width = self.builder, self._width(value)
        if self.graph.nodes[value].gives != ARRAY:
            return stored(builder, tape, round, self.of(value))

        def step(tape: int, at: int) -> int:
            place = builder.offset(at, round, builder.integer(width))
            return stored(builder, tape, place, builder.apply("load", self.of(value), at))

        return over_entries(builder, width, tape, step)

    def read(self, value: int, round: int) -> int:
        """A value from its tape."""
        builder, tape, width = self.builder, self.tapes[value], self._width(value)
        gives = self.graph.nodes[value].gives
        if gives != ARRAY:
            return builder.convert(builder.apply("load", tape, round), gives)

        def step(array: int, at: int) -> int:
            place = builder.offset(at, round, builder.integer(width))
            return stored(builder, array, at, builder.apply("load", tape, place))

        return over_entries(builder, width, builder.array(width), step)
