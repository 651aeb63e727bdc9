"""The base class of a flow graph's nodes, with its ports and the messages that wait in them.

Members that start with an underscore are for the scheduler and the graph, and not for users.
"""

import copy
from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from typing import Protocol, Self, TypeVar

from clexplore.errors import InputError, UnknownNameError, UsageError, suggestion
from clexplore.flow.event_log import EventLog
from clexplore.flow.loans import Regions, plain
from clexplore.kernels.buffer import Storage

Emitted = Iterable[tuple[Hashable, object]]
"""What one run of a node sends: pairs of an output's name and a value."""
MessageSet = tuple[list[object], Hashable]
"""The value of one message from each input, and the first key that any of them has, or None."""


class Port:
    """A named input or output of a node."""

    def __init__(self, node: "FlowNode", name: Hashable) -> None:
        self.node, self.name = node, name

    def __repr__(self) -> str:
        return f"{self.node.name}.{self.name}"


class Output(Port):
    """A port that sends each message to every input that it is connected to."""

    def __init__(self, node: "FlowNode", name: Hashable) -> None:
        super().__init__(node, name)
        self._targets: list[Input] = []


class Input(Port):
    """A port in which messages queue until the node takes them."""

    def __init__(self, node: "FlowNode", name: Hashable) -> None:
        super().__init__(node, name)
        self._unpaired: dict[Hashable, deque[tuple[object, Hashable]]] = {}
        """The values and keys that wait for the node's other inputs. They are grouped by key, or
        all under None if the node pairs messages as they arrive."""
        self._unpaired_count = 0

    def put(self, value: object, key: Hashable = None) -> None:
        """Send a value. `key` follows it through the graph. The call blocks while the port is full.

        >>> add.inputs["a"].put(buffer, key="monday")
        """
        if not isinstance(key, Hashable):
            raise UsageError(
                f"A key must be hashable, as an int or a str is, not a {type(key).__name__}."
            )
        self.node._scheduler.put(self, self.node._captured(self.name, value), key)

    def _count(self) -> int:
        return self._unpaired_count + len(self.node._complete)

    def _waiting(self) -> list[object]:
        position = list(self.node.inputs.values()).index(self)
        paired = [values[position] for values, _ in self.node._complete]
        unpaired = [value for queue in self._unpaired.values() for value, _ in queue]
        return list(map(plain, paired + unpaired))

    def _push(self, group: Hashable, value: object, key: Hashable) -> None:
        self._unpaired.setdefault(group, deque()).append((value, key))
        self._unpaired_count += 1

    def _pop(self, group: Hashable) -> tuple[object, Hashable]:
        self._unpaired_count -= 1
        message = self._unpaired[group].popleft()
        if not self._unpaired[group]:
            del self._unpaired[group]
        return message


PortT = TypeVar("PortT", bound=Port)


class Ports(dict[Hashable, PortT]):
    """A node's inputs or outputs by name. An unknown name gets a suggestion."""

    def __missing__(self, name: Hashable) -> PortT:
        raise UnknownNameError(f"There is no port {name!r}. {suggestion(name, self)}")


class NodeScheduler(Protocol):
    """The part of the scheduler that its nodes use."""

    log: EventLog

    def add(self, node: "FlowNode", name: str | None) -> None: ...

    def put(self, port: Input, value: object, key: Hashable) -> None: ...


class FlowNode:
    """A step of a flow graph. It runs once for each set of messages, one from every input.

    A subclass overrides `_run`. With `_in_thread` that is called in a thread of the pool, and
    otherwise by the dispatcher itself, so it must not take long.
    """

    _kind = "node"
    _in_thread = False
    _concurrency: float = 1
    _fixed_memory = _overwrites = Regions()
    """Its fixed Buffers, and those of them that each run may write."""

    def __init__(
        self, inputs: Iterable[Hashable], outputs: Iterable[Hashable], match: str = "arrival"
    ) -> None:
        if match not in ("arrival", "key"):
            raise InputError(f"match is 'arrival' or 'key', not {match!r}.")
        self.name = self._kind
        self._by_key = match == "key"
        self._scheduler: NodeScheduler
        self._reset(inputs, outputs)

    def _reset(self, inputs: Iterable[Hashable], outputs: Iterable[Hashable]) -> None:
        self.inputs = Ports({name: Input(self, name) for name in inputs})
        self.outputs = Ports({name: Output(self, name) for name in outputs})
        self._complete: deque[MessageSet] = deque()
        """The full sets of messages that are waiting."""
        self._running = 0

    def _only(self, ports: Ports[PortT], kind: str) -> PortT:
        if len(ports) != 1:
            raise UsageError(
                f"{self.name} has the {kind}s {list(ports)}. Choose one: node.{kind}s[name]."
            )
        return next(iter(ports.values()))

    @property
    def input(self) -> Input:
        """The only input, of a node that has just one."""
        return self._only(self.inputs, "input")

    @property
    def output(self) -> Output:
        """The only output, of a node that has just one."""
        return self._only(self.outputs, "output")

    def copy(self) -> Self:
        """Another node like this one in the same graph, with no edges and no messages."""
        other = copy.copy(self)
        other._reset(self.inputs, self.outputs)
        self._scheduler.add(other, None)
        return other

    def _receive(self, port: Input, value: object, key: Hashable) -> None:
        if self._by_key and key is None:
            raise InputError(
                f"{port} pairs by key, and this message has none. Use put(value, key=...)."
            )
        if len(self.inputs) == 1:
            self._complete.append(([value], key))
            return
        group = key if self._by_key else None
        port._push(group, value, key)
        for each in self.inputs.values():
            if group not in each._unpaired:
                return
        values, first = [], None
        for each in self.inputs.values():
            value, key = each._pop(group)
            values.append(value)
            first = key if first is None else first
        self._complete.append((values, first))

    def _clear(self) -> None:
        self._complete.clear()
        for port in self.inputs.values():
            port._unpaired, port._unpaired_count = {}, 0

    def _captured(self, port: Hashable, value: object) -> object:
        """What to queue for a value that is put, which the caller may go on to change."""
        return value

    def _fixed_from_here_on(self, but: "FlowNode") -> Regions:
        """What it and the nodes after it have fixed, up to the node that it follows in a cycle."""
        seen, waiting = {but}, [self]
        while waiting:
            if (node := waiting.pop()) not in seen:
                seen.add(node)
                waiting += [port.node for each in node.outputs.values() for port in each._targets]
        return Regions().union(*(node._fixed_memory for node in seen - {but}))

    def _feeds_a_kernel(self, seen: set["FlowNode"]) -> bool:
        """Whether it is a kernel, or passes its messages to one without a function between."""
        seen.add(self)
        later = {port.node for each in self.outputs.values() for port in list(each._targets)}
        return not self._in_thread and any(
            node not in seen and node._feeds_a_kernel(seen) for node in later
        )

    def _memory(self, values: Sequence[object]) -> set[Storage]:
        """The storage that a run on these messages may use. No other node runs on it meanwhile."""
        return set()

    def _run(self, values: Sequence[object]) -> Emitted:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{self._kind} node {self.name}>"
