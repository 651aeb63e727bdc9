"""Names for a kernel's variables: the user's own, made safe for C, or else what they hold."""

import re
import unicodedata
from collections import Counter
from functools import cache

from clexplore.compiler.library import text_of, without_comments
from clexplore.graph.kinds import KINDS
from clexplore.graph.ops import FLAG, OPS
from clexplore.graph.ssa import Graph
from clexplore.packaged import opencl_c

_LONGEST_NAME = 32
_DEEPEST_FORMULA = 4

_RESERVED = re.compile(
    r"(u?(char|short|int|long)|float|double|half|quad|bool)(\d+(x\d+)?)?|(size|ptrdiff|u?intptr|sampler|event|queue|ndrange|clk_event|reserve_id|image\w+|atomic\w*)_t|_.*|[A-Z][A-Z\d]*_.*"
    r"|(cl|as|convert|draw|read|keep|fetch|stash|fitted|kernel|get|start)_\w*|auto|break|case|const"
    r"|continue|default|do|else|enum|extern|for|goto|if|inline|register|restrict|return|(un)?signed"
    r"|sizeof|static|struct|switch|typedef|typeof|union|void|volatile|while|asm|kernel|global|local"
    r"|constant|private|generic|pipe|uniform|complex|imaginary|true|false|write_only|vec_step|linux"
    r"|unix|NULL|NAN|INFINITY|MAXFLOAT|job|tables|numbers|fits|state|scratch|tallies|pool|edges"
    r"|halted|integers|given|column|sweep|first_tile|end_sweep|draws|real|flag|wide|scalar|integer"
    r"|Draws|Array|is_path|is_over|any|any_path|any_lane|first_lane|add_at|add_to_\w+|substream"
    r"|array_at|clear|copy|min|tally|sum_up\w*|clz|sobol_\w+|pair_\w+|mean_with_neighbour"
    r"|SobolDraws|Path|Bridging|BRIDGES|DEEPEST|ANTITHETIC"
)


@cache
def _in_use() -> frozenset[str]:
    """The functions that a kernel may call, and the macros."""
    called = re.findall(r"(\w+)\(", " ".join(op.template + op.shortcut for op in OPS.values()))
    texts = without_comments(opencl_c("cl", "types", "sums") + text_of("part"))
    return frozenset(
        [*called, *re.findall(r"\b[A-Z]{2,}\b", texts), *re.findall(r"#define (\w+)", texts)]
    )


def _spelled(letter: str) -> str:
    """A Greek letter by its name, and an accented one without its accent."""
    words = unicodedata.name(letter, "").lower().split()
    return words[-1] if words[:1] == ["greek"] else unicodedata.normalize("NFKD", letter)


def safe(hint: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", "".join(map(_spelled, hint))).strip("_")[:_LONGEST_NAME]
    name = name if name[:1].isalpha() else f"x{name}"
    if _RESERVED.fullmatch(name) and "_" in name:
        return f"my_{name}_"
    return f"{name}_" if _RESERVED.fullmatch(name) or name in _in_use() else name


class Namer:
    """Gives each hint a name that no other has."""

    def __init__(self, hints: list[str]) -> None:
        self._hints, self._counts, self._taken = hints, Counter[str](), set[str]()

    def __call__(self, variable: int) -> str:
        name = stem = safe(self._hints[variable])
        while name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem] + 1}".replace("__", "_")
        self._taken.add(name)
        return name


class Hints:
    """Suggests a name for each value of a graph. `Namer` then makes it safe and unique."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self.users = graph, {value: name for value, name in graph.names if name != "_"}
        self._outputs = {value: name.partition("[")[0] for name, value in graph.outputs}
        self._outputs |= {} if graph.failure is None else {graph.failure: "failure"}

    def own(self, value: int) -> str | None:
        node = self._graph.nodes[value]
        if node.op == "parameter":
            return self._graph.parameters[node.attribute]
        return self.users.get(value)

    def of(self, value: int) -> str:
        """A value of the host's is called after the named ones that it is made of."""
        op, _, _, _, varies, gives, _ = self._graph.nodes[value]
        if name := self.own(value) or self._outputs.get(value):
            return name
        if varies:
            return "holds" if gives == FLAG else KINDS[op].noun or f"{op}_of"
        names = dict.fromkeys(self._named_behind(value, _DEEPEST_FORMULA))
        return "_".join(["of", *list(names)[:3]]) if names else "number"

    def of_array(self, places: dict[int, tuple[int, int]], version: int) -> str:
        """After a named version in the same memory, the nearest first."""
        same = (
            each for each in self.users.keys() & places.keys() if places[each] == places[version]
        )
        return self.of(min(same, key=lambda each: abs(each - version), default=version))

    def of_round(self, loop: int) -> str | None:
        """The user's index, or the round in which it has each value."""
        nodes = self._graph.nodes
        indices = (
            name
            for value, name in self.users.items()
            if nodes[value].op == "offset" and nodes[value].args[1] == loop
        )
        return self.own(loop) or next((f"{name}_round" for name in indices), None)

    def _named_behind(self, value: int, depth: int) -> list[str]:
        if name := self.own(value):
            return [name.partition("[")[0]]
        args = self._graph.nodes[value].args[:3] if depth else ()
        return [name for each in args for name in self._named_behind(each, depth - 1)]

    def formula(self, value: int, depth: int = _DEEPEST_FORMULA) -> str:
        """How the host computes a value, for a comment."""
        op, args, attribute, *_ = self._graph.nodes[value]
        if (name := self.own(value)) and (depth < _DEEPEST_FORMULA or not args):
            return name
        if KINDS[op].literal and (number := KINDS[op].detail(attribute)):
            return number
        if op not in OPS or not depth:
            return "..." if args else "number"
        inner = [self.formula(each, depth - 1) for each in args]
        if op in ("add", "subtract", "multiply", "divide", "negative"):
            text = OPS[op].template.format(*inner)
            return text if depth == _DEEPEST_FORMULA else f"({text})"
        return (
            inner[0] if op.endswith("_integer") and len(inner) == 1 else f"{op}({', '.join(inner)})"
        )
