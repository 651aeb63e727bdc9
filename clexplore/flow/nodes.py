"""What every node does with its ports, and the nodes that run Python."""

import copy
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from clexplore.errors import InputError, UsageError
from clexplore.flow.ports import Input, Message, Output, Ports
from clexplore.kernels.buffer import Buffer, Storage

if TYPE_CHECKING:
    from clexplore.flow.scheduler import Scheduler

Emitted = Iterable[tuple[Any, Any]]
"""Pairs of an output's name and a value."""


class Node:
    """It runs once for each set of messages, one from every input."""

    _kind = "node"
    _in_thread = False
    _concurrency: float = 1

    def __init__(
        self, inputs: Iterable[Any], outputs: Iterable[Any], match: str = "arrival"
    ) -> None:
        if match not in ("arrival", "key"):
            raise InputError(f"match is 'arrival' or 'key', not {match!r}.")
        self.name = self._kind
        self._by_key = match == "key"
        self._scheduler: Scheduler
        self._reset(inputs, outputs)

    def _reset(self, inputs: Iterable[Any], outputs: Iterable[Any]) -> None:
        self.inputs: Ports[Input] = Ports(self, Input, inputs)
        self.outputs: Ports[Output] = Ports(self, Output, outputs)
        self._complete: deque[Hashable] = deque()
        """The key of each full set of messages that is waiting."""
        self._running = 0

    def _only(self, ports: Ports[Any], kind: str) -> Any:
        if len(ports) != 1:
            raise UsageError(
                f"{self.name} has the {kind}s {list(ports)}. Choose one: node.{kind}s[name]."
            )
        return next(iter(ports.values()))

    @property
    def input(self) -> Any:
        return self._only(self.inputs, "input")

    @property
    def output(self) -> Any:
        return self._only(self.outputs, "output")

    def copy(self) -> Self:
        """Another node like this one in the same graph, with no edges and no messages."""
        other = copy.copy(self)
        other._release()
        other._reset(self.inputs, self.outputs)
        self._scheduler.add(other, None)
        return other

    def _receive(self, port: Input, message: Message) -> None:
        key = port._push(message)
        length = len(port._queues[key])
        if all(len(each._queues.get(key, ())) >= length for each in self.inputs.values()):
            self._complete.append(key)

    def _peek(self) -> list[Message]:
        return [port._queues[self._complete[0]][0] for port in self.inputs.values()]

    def _take(self) -> None:
        key = self._complete.popleft()
        for port in self.inputs.values():
            port._pop(key)

    def _clear(self) -> None:
        self._complete.clear()
        for port in self.inputs.values():
            port._queues, port._count = {}, 0

    def _release(self) -> None:
        """Let go of what it kept from its last run."""

    def _captured(self, port: Any, value: Any) -> Any:
        return value

    def _memory(self, messages: list[Message]) -> set[Storage]:
        """What it may touch, and so no other node may meanwhile."""
        return set()

    def _run(self, values: list[Any]) -> Emitted:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{self._kind} node {self.name}>"


def storages(values: Iterable[Any]) -> Iterator[Storage]:
    for value in values:
        if type(value) is Buffer:
            yield value._storage
        elif isinstance(value, tuple | list | dict):
            yield from storages(value.values() if isinstance(value, dict) else value)


class Function(Node):
    _kind, _in_thread = "function", True

    def __init__(
        self,
        function: Callable[[Any], Any],
        concurrency: float,
        outputs: Iterable[Any] = ("output",),
    ) -> None:
        if not callable(function):
            raise UsageError(f"A function node needs a function of one value, not {function!r}.")
        super().__init__(["input"], outputs)
        self._function, self._concurrency = function, concurrency
        self.name = getattr(function, "__name__", self._kind).strip("<>")

    def _memory(self, messages: list[Message]) -> set[Storage]:
        return set(storages([messages[0].value]))

    def _run(self, values: list[Any]) -> Emitted:
        result = self._function(values[0])
        return () if result is None else [("output", result)]


class Router(Function):
    _kind = "router"

    def _run(self, values: list[Any]) -> Emitted:
        result = self._function(values[0])
        if not isinstance(result, Mapping | Iterator | None):
            raise UsageError("A router returns a dict by output, or yields (output, value) pairs.")
        return list(result.items() if isinstance(result, Mapping) else result or ())


class Broadcast(Node):
    _kind = "broadcast"

    def _run(self, values: list[Any]) -> Emitted:
        return [("output", values[0])]


class Split(Node):
    _kind = "split"

    def _run(self, values: list[Any]) -> Emitted:
        (parts,) = values
        if len(parts) != len(self.outputs):
            raise InputError(
                f"It has {len(self.outputs)} outputs, and the message has {len(parts)} parts."
            )
        return list(
            parts.items() if isinstance(parts, Mapping) else zip(self.outputs, parts, strict=True)
        )


class Join(Node):
    _kind = "join"

    def _run(self, values: list[Any]) -> Emitted:
        return [("output", tuple(values))]
