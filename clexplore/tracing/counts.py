"""Tells the parameters that are counts from those that also act through one, as an expiry does."""

from collections.abc import Callable, Iterable, Iterator

from clexplore.graph.kinds import KINDS
from clexplore.graph.ops import TABLE
from clexplore.graph.ssa import BY_PATH, Node
from clexplore.tracing.casts import INT, kind_of_cell
from clexplore.tracing.recorder import Recorder
from clexplore.tracing.values import PathValue

_ROUNDINGS = frozenset(("floor", "ceil", "trunc", "rint", "floor_divide"))
_SHIFTS = frozenset(("add", "subtract", "negative", "maximum", "minimum", "as_int", "as_float"))
"""A count is still a count after these, as in `steps + 1`."""
_TAKE_AN_INDEX = frozenset(("to_integer", "as_int", "take"))
"""It is their last argument."""

Pairs = Iterator[tuple[int, int]]
"""The position of a parameter, and that of a line."""


def counts_and_steps(recorder: Recorder) -> tuple[frozenset[int], tuple[tuple[int, str], ...]]:
    """`Trace.counts` and `Trace.stepped`."""
    finder = _Finder(recorder)
    counts, lines = finder.counts(), dict[int, int]()
    for pairs in (finder.rounded(), finder.on_the_host(), finder.indices(), finder.turned()):
        for position, line in pairs:
            lines.setdefault(position, line)
    texts = {line: str(recorder.lines[line]) for line in set(lines.values())}
    return counts, tuple((at, texts[lines[at]]) for at in sorted(lines.keys() - counts))


class _Finder:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._nodes, self._steps = recorder, recorder.nodes, recorder.steps
        self._size = len(recorder.are_integers)
        self._nexts = {node.args[0]: node.args[1] for node in self._nodes if node.op == "next"}

    def _ancestors(
        self, roots: Iterable[int], seen: set[int], enters: Callable[[Node], bool] | None = None
    ) -> Iterator[int]:
        """Those not yet seen. A loop's index does not lead on to the loop's count."""
        waiting = list(roots)
        while waiting:
            if (value := waiting.pop()) not in seen:
                seen.add(value)
                yield value
                node = self._nodes[value]
                if node.op != "loop" and (enters is None or enters(node)):
                    waiting += (*node.args, self._nexts.get(value, value))

    def _parameters(self, values: Iterable[int], blocks: bool = True) -> Iterator[int]:
        for node in map(self._nodes.__getitem__, values):
            if (parameters := KINDS[node.op].parameters) and (blocks or node.gives != TABLE):
                numbers = parameters(node.attribute)
                yield from range(numbers.start, min(numbers.stop, self._size))

    def _behind(self, roots: Iterable[int], blocks: bool = True) -> set[int]:
        return set(self._parameters(self._ancestors(roots, set()), blocks))

    def _shifted(self, roots: Iterable[int]) -> set[int]:
        """The parameters that these values are, but for a shift."""
        found = self._ancestors(roots, set(), lambda node: node.op in _SHIFTS)
        return set(self._parameters(found, blocks=False))

    def _integers(self, positions: Iterable[int]) -> set[int]:
        return {at for at in positions if self._recorder.are_integers[at]}

    def _with_lines(self, values: Iterable[tuple[int, int]], blocks: bool = True) -> Pairs:
        seen: set[int] = set()
        for value, line in values:
            yield from (
                (at, line) for at in self._parameters(self._ancestors([value], seen), blocks)
            )

    def counts(self) -> frozenset[int]:
        counted = self._recorder.counted
        behind = self._behind(counted, blocks=False) | self._behind(self._recorder.named_by)
        return frozenset(self._shifted(counted) | self._integers(behind))

    def rounded(self) -> Pairs:
        """Without `int(steps)`, which rounds nothing."""
        whole = self._integers(self._shifted(self._steps.rounded))
        return (
            pair for pair in self._with_lines(self._steps.rounded.items()) if pair[0] not in whole
        )

    def indices(self) -> Pairs:
        counted = self._recorder.counted
        used = (pair for pair in self._steps.indices.items() if pair[0] in counted)
        return self._with_lines(used, blocks=False)

    def on_the_host(self) -> Pairs:
        """From each `//`, and from each other rounding that leads to a count or an index."""
        nodes = self._nodes
        roundings = [
            value
            for value, node in enumerate(nodes)
            if node.op in _ROUNDINGS and node.varies != BY_PATH
        ]
        if not roundings:
            return iter(())
        roots = [node.args[-1] for node in nodes if node.op in _TAKE_AN_INDEX]
        roots += [*self._steps.indices, *self._recorder.escaped]
        used = set(self._ancestors(roots, set(), lambda node: node.varies != BY_PATH))
        found = (each for each in roundings if each in used or nodes[each].op == "floor_divide")
        pairs = self._with_lines((each, nodes[each].line) for each in found)
        return (pair for pair in pairs if not self._recorder.are_integers[pair[0]])

    def _is_of_integers(self, test: int) -> bool:
        """As `step < steps` is, where nothing is rounded."""
        sides = (PathValue(self._recorder, each) for each in self._nodes[test].args)
        return self._recorder.is_flag(test) and all(kind_of_cell(side) == INT for side in sides)

    def turned(self) -> Pairs:
        """From the tests that one parameter has made both true and false."""
        for line, (false, true) in self._steps.tests.items():
            if false and true and not all(map(self._is_of_integers, true)):
                both = self._behind(false, blocks=False) & self._behind(true, blocks=False)
                yield from ((at, line) for at in both)
