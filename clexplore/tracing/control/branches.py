"""`if` on a condition that Python cannot know: both arms are traced, and their values merged."""

from collections.abc import Callable
from typing import Any, TypeVar

from clexplore.graph.kinds import KINDS
from clexplore.graph.ops import FLAG, INTEGER
from clexplore.graph.ssa import BY_PATH
from clexplore.tracing import formulas
from clexplore.tracing.arrays import Array, only_cell
from clexplore.tracing.control.effects import Unreachable, check_effects
from clexplore.tracing.control.exits import GONE, Block, Scope, Signal, guarded
from clexplore.tracing.control.merging import (
    Choice,
    Mismatch,
    choice_on,
    is_same,
    is_single,
    merged,
)
from clexplore.tracing.control.variables import Missing, Variables
from clexplore.tracing.flow import Condition, Flag, Frame
from clexplore.tracing.formulas import Formula
from clexplore.tracing.operators import Tested
from clexplore.tracing.recorder import current, here
from clexplore.tracing.storage import FrozenCells
from clexplore.tracing.values import (
    Number,
    PathValue,
    Scalar,
    is_flag,
    node_of,
    origin,
    with_origin,
)

_Held = TypeVar("_Held")

_WORTH_SKIPPING = {True: 16, False: 4}
"""The least cost of an arm that becomes a region, by whether its condition differs by path."""


def truth(value: object) -> bool | PathValue:
    """`bool(value)`, or a stand-in for it where Python cannot know."""
    if isinstance(value, Tested):
        value = value.tested()
    if type(value) is Array:
        value = only_cell(value)
    if type(value) is not PathValue:
        return value.tested() if type(value) is Number else bool(value)
    recorder = current("A condition")
    return PathValue(recorder, recorder.convert(node_of(recorder, value), FLAG))


class _Arm(Frame):
    """One arm of a branch, traced on construction. A costly one becomes a region that can be
    skipped.
    """

    is_arm = True

    def __init__(self, condition: PathValue, variables: Variables, block: Block | None) -> None:
        super().__init__(here())
        self.recorder, self.test, self.journal = condition.recorder, condition, {}
        self.end: int | None = None
        self.values, self.is_gone = variables.get(), False
        self.opener = len(self.recorder.nodes)
        if block:
            self._trace(variables, block)

    def flag(self) -> Flag:
        return self.test.node

    def condition(self) -> Condition:
        return self.test.node, True

    def steady_flag(self) -> Flag:
        return None if self._by_path else self.test.node

    @property
    def _by_path(self) -> bool:
        return self.recorder.nodes[self.test.node].varies == BY_PATH

    def _trace(self, variables: Variables, block: Block) -> None:
        recorder, flow, entry = self.recorder, self.recorder.flow, self.values
        flow.enter_frame(self)
        try:
            # What is alike on all paths may number their draws, so it must not depend on a vector.
            mask = flow.mask() if self._by_path else flow.steady()
            self.opener = recorder.when(mask or self.test.node, self.test.node)
            self.is_gone = guarded(recorder, block) is GONE
        finally:
            flow.leave_frame()
        self.values = variables.get()
        variables.set(entry)
        check_effects(recorder, self)
        recorder.locate()
        if self._is_costly():
            self.end = recorder.end(self.opener)
            for location, old in (self.journal or {}).values():
                if not isinstance(location.owner, Scope) or location.owner in flow.frames:
                    location.set(self._written(location.get(), old))

    def _is_costly(self) -> bool:
        """An arm with a fit in it is computed in any case, since a region cannot wait for one."""
        left = _WORTH_SKIPPING[self._by_path]
        if not self._by_path and any(x.op == "fit" for x in self.recorder.nodes[self.opener :]):
            return False
        for value in range(self.opener + 1, len(self.recorder.nodes)):
            op, _, _, _, varies, *_ = self.recorder.nodes[value]
            left -= left if op == "loop" else bool(varies) * KINDS[op].cost
            if left <= 0:
                return True
        return False

    def made(self, value: object) -> bool:
        """Whether a single value must leave the region through a result."""
        if self.end is None or type(value) is not PathValue:
            return False
        node = self.recorder.nodes[value.node]
        is_own = self.opener < value.node < self.end and node.gives != INTEGER
        return is_own and bool(node.varies) and set(node.loops) <= set(self.recorder.open_loops)

    def passed(self, value: _Held, otherwise: object = None) -> _Held | PathValue:
        """A value as seen after the region. On the other paths it is `otherwise`, if given."""
        recorder = self.recorder
        if self.end is None or not isinstance(value, PathValue) or not self.made(value):
            return value
        if otherwise is None and self._by_path and not formulas.by_path(value):
            return value
        gives = recorder.nodes[value.node].gives
        other = (
            recorder.unset(gives)
            if otherwise is None
            else recorder.convert(node_of(recorder, otherwise), gives)
        )
        both = origin(value) | origin(value if otherwise is None else otherwise)
        return with_origin(PathValue(recorder, recorder.result(self.end, value.node, other)), both)

    def can_choose(self, value: object, otherwise: object) -> bool:
        """Whether the region's result can itself choose between these two values."""
        if not (self.made(value) and is_single(otherwise) and is_flag(value) == is_flag(otherwise)):
            return False
        is_older = type(otherwise) is not PathValue or otherwise.node < self.opener
        return is_older and (
            type(otherwise) is not PathValue or self.recorder.nodes[otherwise.node].gives != INTEGER
        )

    def _written(self, new: object, old: object) -> Any:
        """What a location holds after the region. Its writes have their masks already."""
        recorder = self.recorder
        if isinstance(new, FrozenCells) and isinstance(old, FrozenCells):
            return FrozenCells(map(self._written, new, old))
        if isinstance(new, Formula) and isinstance(old, Formula):
            if self.end is None or new.version is None or old.version in (None, new.version):
                return new
            if not (old.version or 0) < self.opener < new.version:
                return new
            version = recorder.result(self.end, new.version, old.version or 0)
            return formulas.of_version(recorder, version, new.size, is_flag(new.sample))
        if type(new) is tuple and (
            type(old) is Missing or (type(old) is tuple and len(old) == len(new))
        ):
            return tuple(map(self._written, new, old if type(old) is tuple else [old] * len(new)))
        if type(old) is Missing:
            return self.passed(new)
        return self.passed(new, old) if self.can_choose(new, old) else new


def _choice(first: _Arm, second: _Arm) -> Choice:
    choose = choice_on(first.test)

    def through_regions(a: Scalar, b: Scalar) -> Scalar:
        if first.can_choose(a, b):
            return first.passed(a, b)
        if second.can_choose(b, a) and not first.made(a):
            return second.passed(b, a)
        return choose(first.passed(a), second.passed(b))

    return through_regions


def _arms(
    condition: PathValue, variables: Variables, then: Block, otherwise: Block | None
) -> tuple[_Arm, _Arm]:
    first = _Arm(condition, variables, then)
    return first, _Arm(~condition, variables, otherwise)


def branch(
    condition: PathValue,
    then: Block,
    otherwise: Block | None,
    names: Callable[..., Signal] | None = None,
) -> Signal:
    """Trace both arms and merge the variables, which are those of `names` or else of `then`."""
    recorder = condition.recorder
    variables = Variables(recorder.flow, names or then)
    first, second = _arms(condition, variables, then, otherwise)
    recorder.locate()
    if first.is_gone and second.is_gone:
        return GONE
    values, choose = [], _choice(first, second)
    for name, a, b in zip(variables.names, first.values, second.values, strict=True):
        if first.is_gone or second.is_gone:
            values.append(second.passed(b) if first.is_gone else first.passed(a))
        else:
            values.append(_variable(condition, a, b, choose))
        if type(values[-1]) is PathValue and values[-1].node > first.opener:
            recorder.names.setdefault(values[-1].node, name)
    variables.set(values)
    return None


def _variable(condition: PathValue, a: object, b: object, choose: Choice) -> object:
    if is_same(a, b):
        return a
    try:
        return merged(condition, a, b, choose)
    except Mismatch:
        if Missing in (type(a), type(b)):
            return Missing(f"only one arm of the condition on {here()} sets it")
        return Missing(
            f"the arms of the condition on {here()} give it values that are not numbers, or "
            "not of one shape"
        )


def either(
    condition: PathValue, then: Callable[[], object], otherwise: Callable[[], object]
) -> object:
    """`then() if condition else otherwise()`."""
    recorder, values = condition.recorder, list[Any]()
    arms = _arms(
        condition,
        Variables(recorder.flow, None),
        lambda: values.append(then()),
        lambda: values.append(otherwise()),
    )
    recorder.locate()
    if not values:
        raise Unreachable
    if len(values) == 1:
        return values[0]
    try:
        return merged(condition, values[0], values[1], _choice(*arms))
    except Mismatch:
        raise recorder.flow.refusal(
            f"{here()}: this condition differs by path or by round, so it can choose only between "
            "numbers, arrays of one shape, or tuples of them."
        ) from None
