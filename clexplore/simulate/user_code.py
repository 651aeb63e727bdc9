"""The functions of the user's that a model went through, and what each of their lines costs."""

import ast
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from clexplore.compiler.plan import Plan
from clexplore.compiler.recomputation import cost
from clexplore.compiler.rounds import regressions_of
from clexplore.graph.ssa import Line

Place = tuple[str, int]
"""A file and the number of a line."""


class Passage(NamedTuple):
    """Lines of one file that belong together, without their common indent."""

    file: str
    numbers: list[int]
    texts: list[str]


def passages(sources: Mapping[str, Sequence[str]], used: Iterable[Line]) -> list[Passage]:
    """The functions around these lines, without docstrings. With no source, the lines alone."""
    by_file: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for file, number, text, _ in used:
        by_file[file][number] = text
    return [each for file, lines in by_file.items() for each in _of(file, sources.get(file), lines)]


def _of(file: str, source: Sequence[str] | None, used: dict[int, str]) -> Iterator[Passage]:
    left = dict(sorted(used.items()))
    for numbers in _functions("".join(source or ()), used):
        text = textwrap.dedent("".join(source[number - 1] for number in numbers if source))
        yield Passage(file, numbers, text.split("\n")[: len(numbers)])
        for number in numbers:
            left.pop(number, None)
    if left := {number: text for number, text in left.items() if text}:
        yield Passage(file, list(left), list(left.values()))


def _functions(source: str, used: Iterable[int]) -> list[list[int]]:
    """The lines of the innermost function around each used line, unless a chosen one has it."""
    try:
        found = [each for each in ast.walk(ast.parse(source)) if type(each) is ast.FunctionDef]
    except (SyntaxError, ValueError):
        return []
    spans = {each: range(_first_line(each), (each.end_lineno or 0) + 1) for each in found}
    around = ([each for each in found if number in spans[each]] for number in used)
    chosen = {min(each, key=lambda node: len(spans[node])) for each in around if each}
    outermost = [
        each
        for each in sorted(chosen, key=_first_line)
        if not any(other is not each and each.lineno in spans[other] for other in chosen)
    ]
    return [[at for at in spans[each] if at not in _docstring(each)] for each in outermost]


def _first_line(function: ast.FunctionDef) -> int:
    return min([function.lineno, *(each.lineno for each in function.decorator_list)])


def _docstring(function: ast.FunctionDef) -> range:
    first = function.body[0]
    is_apart = ast.get_docstring(function) is not None and first.lineno > function.lineno
    return range(first.lineno, (first.end_lineno or 0) + 1) if is_apart else range(0)


def line_shares(plan: Plan) -> dict[Place, float]:
    """Each line's share of the operations that kernels do for a path, weighted by their costs."""
    graph, regions, costs = plan.regions.graph, plan.regions, Counter[int]()
    for value, node in enumerate(graph.nodes):
        if node.varies:
            costs[node.line] += round(
                cost(graph, value) * (regions.repeats(value) if value in regions.place else 1)
            )
    for group in (group for part in regressions_of(plan).groups for group in part):
        for fit in group.fits:
            costs[graph.nodes[fit].line] += 2 * group.moments.count
    shares, total = defaultdict[Place, float](float), costs.total() or 1
    for line, own in costs.items():
        shares[graph.lines[line][:2]] += own / total
    return dict(shares)
