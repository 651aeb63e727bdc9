"""A loop whose body is traced for all its rounds at once.

What the body changes is found by tracing it: first with the values from before the loop, and then
again with a carried variable for each that changed, until nothing more does.
"""

from collections.abc import Callable, Hashable
from itertools import combinations
from typing import NamedTuple

from clexplore.graph.ops import FLAG, STREAM
from clexplore.graph.ssa import ALIKE, BY_PATH
from clexplore.tracing.control import forms
from clexplore.tracing.control.effects import refusal_of
from clexplore.tracing.control.exits import GONE, Scope, Signal, guarded
from clexplore.tracing.control.forms import Form
from clexplore.tracing.control.merging import Mismatch, aliases_of, identity_of, is_same, link
from clexplore.tracing.control.undoing import Attempt
from clexplore.tracing.control.variables import MISSING, Missing, Variables
from clexplore.tracing.flow import Effect, Location
from clexplore.tracing.numbering import Counter, SymbolicInt
from clexplore.tracing.recorder import Recorder, here
from clexplore.tracing.storage import FrozenCells
from clexplore.tracing.values import PathValue

_STREAMS = 1
"""The position of the streams' counter in `Numbering.counters`. That of the draws is 0."""


class _Round(NamedTuple):
    """What one trace of the body found."""

    loop: int
    carries: dict[Hashable, list[int]]
    ends: dict[Hashable, tuple[Location, object]]
    """What each changed location held at the end."""
    going: int | None
    used: list[SymbolicInt]
    counters: list[int | None]
    """The carries that number the draws and the streams."""


class TracedLoop:
    """Records a loop as one region, finding out what it carries from round to round."""

    def __init__(
        self,
        recorder: Recorder,
        variables: Variables,
        count: int,
        kind: str,
        body: Callable[[int], Signal],
    ) -> None:
        """`body` is given the node of the round."""
        self._recorder, self._variables, self._body = recorder, variables, body
        self._count, self._kind, self._line = count, kind, here()
        self._carried: dict[Hashable, tuple[Location, Form | None]] = {}
        """What passes from round to round. With no form, it has no value at a round's start."""
        self._aliases: set[tuple[Hashable, Hashable]] = set()
        self._shared: dict[Hashable, dict[int, object]] = {}
        self._strides: list[SymbolicInt | None] = [SymbolicInt(), SymbolicInt()]
        """How many numbers a round uses up, unless that differs by round."""
        self._has_stream = False

    def trace(self, has_rounds: bool) -> None:
        """Trace the body until nothing new is learnt. `has_rounds` says that it surely runs."""
        recorder = self._recorder
        open_loops, stream = recorder.open_loops, recorder.numbering.stream
        while True:
            attempt = Attempt(recorder, self._variables)
            groups = {key: list(group) for key, group in recorder.flow.merged.items()}
            try:
                found = attempt.run(lambda: self._round(attempt))  # noqa: B023
            finally:
                recorder.open_loops, recorder.numbering.stream = open_loops, stream
            older = attempt.undo()
            recorder.locate()
            ends = {key: end for key, end in found.ends.items() if id(end[0].owner) in older}
            found = found._replace(ends=ends)
            news = self._learn_values(found, attempt), self._learn_sharing(found, older)
            recorder.flow.merged = groups
            if not self._learn_numbering(found) and not any(news):
                return self._close(found, has_rounds)
            attempt.discard()

    def _round(self, attempt: Attempt) -> _Round:
        recorder, flow = self._recorder, self._recorder.flow
        recorder.locate()
        initial = {
            key: forms.nodes_of(recorder, form, location.get())
            for key, (location, form) in self._carried.items()
            if form
        }
        origins = [recorder.numbering.next(which) for which in range(2)]
        loop = recorder.loop(self._count, self._kind)
        carries = {
            key: [recorder.carry(loop, *each) for each in nodes] for key, nodes in initial.items()
        }
        self._put(
            {
                key: (location, self._made(location, form, carries.get(key, [])))
                for key, (location, form) in self._carried.items()
            }
        )
        counters = self._start_numbering(loop, origins)
        locations = self._variables.locations()
        starts = {location.key: location.get() for location in locations}
        starts |= {key: location.get() for key, (location, _) in self._carried.items()}
        is_gone = guarded(recorder, lambda: self._body(loop)) is GONE
        recorder.locate()
        written = attempt.journal or {}
        ends = {
            key: (location, location.get())
            for key, (location, old) in written.items()
            if key in starts or not _equal(location.get(), old)
        }
        for location in locations:
            value = starts[location.key] if is_gone else location.get()
            if location.key in self._carried or not is_same(value, starts[location.key]):
                ends[location.key] = location, value
        exits = [
            location.owner
            for key, (location, _) in ends.items()
            if isinstance(location.owner, Scope) and location.owner in flow.frames
        ]
        going = flow.conjunction(scope.flag() for scope in dict.fromkeys(exits))
        if going is not None and self._kind == "while" and recorder.nodes[going].varies == BY_PATH:
            unfailed = (flow.failure == 0).node if type(flow.failure) is PathValue else None
            going = flow.conjunction([flow.mask(), unfailed])
        elif going is not None and self._kind == "while":
            going = flow.steady()
        used = [recorder.numbering.used(which) for which in range(2)]
        return _Round(loop, carries, ends, going, used, counters)

    def _made(self, location: Location, form: Form | None, nodes: list[int]) -> object:
        if form is None:
            return Missing(
                f"the loop on {self._line} is traced once, and may give it its first value, or one "
                "that it cannot carry from round to round"
            )
        for node in nodes if location.name else ():
            self._recorder.names.setdefault(node, location.name)
        return forms.value_of(self._recorder, form, iter(nodes))

    def _start_numbering(self, loop: int, origins: list[SymbolicInt]) -> list[int | None]:
        recorder, numbering, carries = self._recorder, self._recorder.numbering, []
        if self._has_stream:
            args = loop, numbering.node(origins[_STREAMS]), *filter(None, [numbering.stream])
            numbering.stream = recorder.append(
                "stream", args, None, ALIKE, STREAM, recorder.open_loops
            )
            origins = [SymbolicInt(), SymbolicInt()]
        for which, (origin, stride) in enumerate(zip(origins, self._strides, strict=True)):
            carries.append(None if stride else recorder.carry(loop, numbering.node(origin), ALIKE))
            if stride is None:
                origin = SymbolicInt(carries[-1])
            elif stride != SymbolicInt():
                base = recorder.integer(0) if origin.node is None else origin.node
                origin = SymbolicInt(
                    recorder.offset(base, loop, numbering.node(stride)), origin.more
                )
            numbering.counters[which] = Counter(origin)
        return carries

    def _learn_sharing(self, found: _Round, older: set[int]) -> bool:
        """Note which carried arrays and lists may be one object. Return whether that is news."""
        known = sum(map(len, self._shared.values())) + len(self._aliases)
        first_with: dict[int, Hashable] = {}
        for key, (_, value) in found.ends.items():
            if (identity := identity_of(value)) is None:
                continue
            if key in found.carries or key not in self._carried:
                others = aliases_of(self._recorder, identity)
                self._shared.setdefault(key, {}).update(
                    {id(x): x for x in others if id(x) in older}
                )
            if first_with.setdefault(id(identity), key) != key:
                self._aliases.add((first_with[id(identity)], key))
        self._aliases |= self._leaving_as_one(found)
        return known != sum(map(len, self._shared.values())) + len(self._aliases)

    def _leaving_as_one(self, found: _Round) -> set[tuple[Hashable, Hashable]]:
        """What leaves by an exit is a copy, so two of those share only what they were made of."""
        made_of = {
            key: set(map(id, aliases_of(self._recorder, value)))
            for key, (location, value) in found.ends.items()
            if isinstance(location.owner, Scope)
        }
        return {(a, b) for a, b in combinations(made_of, 2) if made_of[a] & made_of[b]}

    def _put(self, values: dict[Hashable, tuple[Location, object]]) -> None:
        """Give locations their values at the start of a round, or after the loop."""
        recorder = self._recorder
        initial = {
            key: aliases_of(recorder, location.get()) for key, (location, _) in values.items()
        }
        for key, (location, value) in values.items():
            own = set(map(id, initial[key]))
            siblings = [
                other
                for its, (_, other) in values.items()
                if (its, key) in self._aliases or not own.isdisjoint(map(id, initial[its]))
            ]
            link(recorder, value, [*initial[key], *self._shared.get(key, {}).values(), *siblings])
            if location.owner is not None:
                recorder.flow.note(location)
            location.set(value)

    def _learn_values(self, found: _Round, attempt: Attempt) -> bool:
        """Note what the round changed. Return whether it must be traced again."""
        again = False
        for key, (location, value) in found.ends.items():
            form = self._form(location, value, attempt)
            if (
                form
                or key in self._carried
                or type(location.get()) is not Missing
                or location.owner
            ):
                again |= key not in self._carried or form is not self._carried[key][1]
                self._carried[key] = location, form
        return again

    def _form(self, location: Location, value: object, attempt: Attempt) -> Form | None:
        initial, is_exit = location.get(), isinstance(location.owner, Scope)
        if location.key in self._carried:
            form = self._carried[location.key][1]
        elif type(initial) is Missing:
            form = forms.form_of(value) if is_exit and initial is MISSING else None
        else:
            form = forms.form_of(initial)
        try:
            if form and type(value) is not Missing:
                return forms.widened(form, forms.form_of(value))
        except Mismatch:
            if is_exit and location.name == "result":
                what = "returning a value of another kind"
                raise refusal_of(self._recorder, Effect(self._line, what, None), attempt) from None
        if location.owner is not None and not is_exit:
            what = f"giving {location.name or 'an item'} a value of another kind"
            raise refusal_of(self._recorder, Effect(self._line, what, None), attempt)
        return None

    def _learn_numbering(self, found: _Round) -> bool:
        """Note how many draws a round uses. Return whether that is news."""
        nodes, before = self._recorder.nodes, (self._has_stream, list(self._strides))
        differs = found.going is not None and nodes[found.going].varies == BY_PATH
        if (
            self._kind == "while"
            and differs
            and found.used != [SymbolicInt(), SymbolicInt()]
            and not self._has_stream
        ):
            self._has_stream, self._strides = True, [SymbolicInt(), SymbolicInt()]
            return True
        for which, used in enumerate(found.used):
            by_round = used.node is not None and found.loop in nodes[used.node].loops
            self._strides[which] = None if by_round or self._strides[which] is None else used
        return before != (self._has_stream, self._strides)

    def _close(self, found: _Round, has_rounds: bool) -> None:
        """End the region, and give each changed location its value after the loop."""
        recorder, loop, carries = self._recorder, found.loop, dict(found.carries)
        recorder.open_loops += (loop,)
        # A variable may end the round as another name for an array that the round has changed.
        before = [
            (location, location.get())
            for location, _ in found.ends.values()
            if location.owner is not None
        ]
        for location, value in found.ends.values():
            if location.owner is not None:
                location.set(value)
        kept = {key: form for key, (_, form) in self._carried.items() if form}
        for key, (_, value) in found.ends.items():
            if key not in kept and has_rounds and type(value) is not Missing:
                kept[key] = form = forms.form_of(value)
                with recorder.back_at(recorder.line, recorder.open_loops[:-1]):
                    initial = forms.nodes_of(recorder, form, MISSING)
                carries[key] = [recorder.carry(loop, *each) for each in initial]
        for key, form in kept.items():
            following = forms.nodes_of(recorder, form, found.ends[key][1])
            for carry, (node, _) in zip(carries[key], following, strict=True):
                recorder.pass_on(carry, node)
        for counter, used in zip(found.counters, found.used, strict=True):
            if counter is not None:
                recorder.pass_on(
                    counter,
                    recorder.numbering.node(recorder.numbering.plus(SymbolicInt(counter), used)),
                )
        end = recorder.end(loop, *self._going(found))
        for location, value in before:
            location.set(value)
        results = {key: [recorder.result(end, carry) for carry in carries[key]] for key in kept}
        self._put(
            {
                key: (location, self._made(location, kept.get(key), results.get(key, [])))
                for key, (location, _) in found.ends.items()
            }
        )
        self._finish_numbering(found, end)

    def _going(self, found: _Round) -> list[int]:
        """The condition for another round, if the loop may stop early.

        A `for` that counts its draws as it goes must run its full length.
        """
        if found.going is None:
            return []
        is_counting = self._kind == "for" and found.counters != [None, None]
        differs = self._recorder.nodes[found.going].varies == BY_PATH
        return [] if is_counting and differs else [self._recorder.convert(found.going, FLAG)]

    def _finish_numbering(self, found: _Round, end: int) -> None:
        recorder, numbering = self._recorder, self._recorder.numbering
        if self._has_stream:
            numbering.reserve(1, recorder.flow.steady(), _STREAMS)
            return
        zero, minus_one = recorder.integer(0), recorder.integer(-1)
        for which, (counter, used) in enumerate(zip(found.counters, found.used, strict=True)):
            if used == SymbolicInt():
                continue
            if counter is None:
                total = recorder.offset(zero, self._count, numbering.node(used))
            else:
                total = recorder.offset(
                    recorder.result(end, counter), recorder.nodes[counter].args[1], minus_one
                )
            origin = numbering.counters[which].origin
            numbering.counters[which] = Counter(
                origin, numbering.plus(numbering.used(which), SymbolicInt(total))
            )


def _equal(new: object, old: object) -> bool:
    if isinstance(new, FrozenCells) and isinstance(old, FrozenCells):
        return all(map(is_same, new, old))
    return is_same(new, old)
