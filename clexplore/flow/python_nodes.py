"""The nodes that run on the host: Python functions, and those that only pass messages on."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from clexplore.errors import InputError, UsageError
from clexplore.flow.loans import storages
from clexplore.flow.messages import captured
from clexplore.flow.node import Emitted, FlowNode
from clexplore.kernels.buffer import Storage

NodeFunction = Callable[[Any], object]
"""A function of one message's value. Only its author knows which type that has."""


class Function(FlowNode):
    """Calls a function on each message, and emits the result unless it is None."""

    _kind, _in_thread = "function", True

    def __init__(
        self,
        function: NodeFunction,
        concurrency: float,
        outputs: Iterable[Hashable] = ("output",),
    ) -> None:
        if not callable(function):
            raise UsageError(f"A function node needs a function of one value, not {function!r}.")
        super().__init__(["input"], outputs)
        self._function, self._concurrency = function, concurrency
        self.name = getattr(function, "__name__", self._kind).strip("<>")

    def _memory(self, values: Sequence[object]) -> set[Storage]:
        return storages(values)

    def _run(self, values: Sequence[object]) -> Emitted:
        result = self._function(values[0])
        return () if result is None else [("output", result)]


class Router(Function):
    """Calls a function that also chooses the outputs."""

    _kind = "router"

    def _run(self, values: Sequence[object]) -> Emitted:
        result = self._function(values[0])
        if not isinstance(result, Mapping | Iterator | None):
            raise UsageError("A router returns a dict by output, or yields (output, value) pairs.")
        if isinstance(result, Mapping):
            return list(result.items())
        return [(name, self._held(name, value)) for name, value in result or ()]

    def _held(self, name: Hashable, value: object) -> object:
        """A generator may fill the same array again before any of its messages is sent."""
        nodes = [port.node for port in list(self.outputs[name]._targets)]
        if all(node._in_thread for node in nodes):
            return value
        return captured(value, any(node._feeds_a_kernel(set()) for node in nodes))


class _Passing(FlowNode):
    """Only passes messages on, so it must capture what a kernel would."""

    def _captured(self, port: Hashable, value: object) -> object:
        is_list = isinstance(value, tuple | list | dict)
        return captured(value, lists_too=is_list and self._feeds_a_kernel(set()))


class Broadcast(_Passing):
    """Passes each message on unchanged."""

    _kind = "broadcast"

    def _run(self, values: Sequence[object]) -> Emitted:
        return [("output", values[0])]


class Split(_Passing):
    """Sends each part of a tuple or a dict to its own output."""

    _kind = "split"

    def _run(self, values: Sequence[Any]) -> Emitted:
        (parts,) = values
        if len(parts) != len(self.outputs):
            raise InputError(
                f"It has {len(self.outputs)} outputs, and the message has {len(parts)} parts."
            )
        return list(
            parts.items() if isinstance(parts, Mapping) else zip(self.outputs, parts, strict=True)
        )


class Join(_Passing):
    """Emits a tuple of one message from each input."""

    _kind = "join"

    def _run(self, values: Sequence[object]) -> Emitted:
        return [("output", tuple(values))]
