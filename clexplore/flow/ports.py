"""Ports, and the messages that wait in them."""

from collections import deque
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from clexplore.errors import InputError, UnknownNameError, UsageError, suggestion

if TYPE_CHECKING:
    from clexplore.flow.nodes import Node

Kind = TypeVar("Kind")


class Message(NamedTuple):
    value: Any
    key: Hashable


class Port:
    def __init__(self, node: "Node", name: Any) -> None:
        self.node, self.name = node, name

    def __repr__(self) -> str:
        return f"{self.node.name}.{self.name}"


class Output(Port):
    """It sends each message to every input that it is connected to."""

    def __init__(self, node: "Node", name: Any) -> None:
        super().__init__(node, name)
        self._targets: list[Input] = []


class Input(Port):
    def __init__(self, node: "Node", name: Any) -> None:
        super().__init__(node, name)
        self._queues: dict[Hashable, deque[Message]] = {}
        """By key, or all under None if the node pairs messages as they arrive."""
        self._count = 0

    def put(self, value: Any, key: Hashable = None) -> None:
        """Send a value. `key` follows it through the graph. It waits while this port is full.

        >>> add.inputs["a"].put(buffer, key="monday")
        """
        if not isinstance(key, Hashable):
            raise UsageError(
                f"A key must be hashable, as an int or a str is, not a {type(key).__name__}."
            )
        self.node._scheduler.put(self, Message(self.node._captured(self.name, value), key))

    def _push(self, message: Message) -> Hashable:
        by_key = self.node._by_key
        if by_key and message.key is None:
            raise InputError(
                f"{self} pairs by key, and this message has none. Use put(value, key=...)."
            )
        key = message.key if by_key else None
        self._queues.setdefault(key, deque()).append(message)
        self._count += 1
        return key

    def _pop(self, key: Hashable) -> None:
        self._count -= 1
        self._queues[key].popleft()
        if not self._queues[key]:
            del self._queues[key]


class Ports(dict[Any, Kind], Generic[Kind]):
    def __init__(self, node: "Node", kind: Any, names: Iterable[Any]) -> None:
        super().__init__((name, kind(node, name)) for name in names)

    def __missing__(self, name: Any) -> Kind:
        raise UnknownNameError(f"There is no port {name!r}. {suggestion(name, self)}")
