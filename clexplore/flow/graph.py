"""The class behind `cx.flow.Graph`, which makes nodes, connects them and waits for them."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

import pandas as pd

from clexplore.display import diagram
from clexplore.errors import InputError, UsageError
from clexplore.flow.kernel_node import KernelNode, LaunchSize
from clexplore.flow.node import FlowNode, Input, Output
from clexplore.flow.python_nodes import Broadcast, Function, Join, NodeFunction, Router, Split
from clexplore.flow.scheduler import Scheduler
from clexplore.kernels.kernel import Kernel
from clexplore.quantities import whole_number
from clexplore.runtime.selection import resolve_opencl

NodeT = TypeVar("NodeT", bound=FlowNode)
PortNames = int | Sequence[Hashable]
"""The names of ports, or a count for ports numbered from 0."""


class FlowGraph:
    """A pipeline of kernels and Python functions, in which a node runs when messages reach it.

    Make nodes with the methods below, and `connect` them. Then `put` values into their inputs, and
    `wait`. A node's ports are in its `inputs` and `outputs`, by name.

    Args:
        device: A device or a list of them, named as for `cx.use`. By default each kernel runs on
            the device of its program.
        capacity: How many messages may wait in a port before its producers are held back.

    Example:
        >>> graph = cx.flow.Graph(device=0, capacity=8)
    """

    def __init__(self, device: object = None, capacity: int = 64) -> None:
        listed = device if isinstance(device, list | tuple) else [device] * (device is not None)
        if device is not None and not listed:
            raise InputError("The list of devices is empty.")
        self._devices = [resolve_opencl(each) for each in listed]
        self._scheduler = Scheduler(whole_number("capacity", capacity, least=1))

    def _added(self, node: NodeT, name: str | None) -> NodeT:
        self._scheduler.add(node, name)
        return node

    def kernel(
        self,
        kernel: Kernel,
        global_size: LaunchSize = None,
        local_size: LaunchSize = None,
        global_offset: LaunchSize = None,
        fixed: Mapping[str, object] | None = None,
        match: str = "arrival",
        device: object = None,
        name: str | None = None,
    ) -> KernelNode:
        """Add a node that launches a kernel each time that every input has a message.

        A size or offset given as "port" arrives in a message, on an input such as `global_size`.

        Args:
            kernel: A kernel of a `Program` or of a `%%clkernel` cell.
            global_size: The number of work items, as for a call of a `Kernel`.
            local_size: The size of a work group, as for a call.
            global_offset: The id of the first work item, as for a call.
            fixed: Arguments that are the same at every launch, as a dict by name.
            match: "arrival" pairs the inputs' messages in the order that they came. "key" pairs
                those that were `put` with the same key.
            device: A device, or a function that picks one from the graph's list at every launch,
                such as `cx.flow.round_robin()`. By default it is the graph's first.
            name: The node's name in diagrams, events and errors.

        Returns:
            The node. It has an input for each parameter that is not `fixed`, and an output for
            every parameter, which passes the argument on.

        Example:
            >>> add = graph.kernel(program.add, global_size=n, fixed={"scale": 2.0})
        """
        sizes = global_size, local_size, global_offset
        return self._added(
            KernelNode(kernel, sizes, fixed or {}, match, self._devices, device), name
        )

    def function(
        self, function: NodeFunction, concurrency: int | None = 1, name: str | None = None
    ) -> FlowNode:
        """Add a node that calls a Python function on each message.

        Args:
            function: A function of the message's value. Its result is sent on, unless it is None.
            concurrency: How many calls may run at once. None is no limit.
            name: The node's name in diagrams, events and errors.

        Returns:
            The node, which has one `input` and one `output`.

        Example:
            >>> graph.function(lambda buffer: buffer.numpy().sum(), concurrency=4)
        """
        return self._added(Function(function, _limit(concurrency)), name)

    def router(
        self,
        function: NodeFunction,
        outputs: PortNames,
        concurrency: int | None = 1,
        name: str | None = None,
    ) -> FlowNode:
        """Add a node whose Python function chooses which outputs get a message.

        Args:
            function: A function of the message's value. It returns a dict from output name to
                value, or yields (output, value) pairs.
            outputs: The outputs' names, or a count for outputs numbered from 0.
            concurrency: How many calls may run at once. None is no limit.
            name: The node's name in diagrams, events and errors.

        Returns:
            The node, which has one `input` and those `outputs`.

        Example:
            >>> graph.router(lambda n: {"done" if n > 9 else "again": n + 1}, ["again", "done"])
        """
        return self._added(Router(function, _limit(concurrency), _names(outputs)), name)

    def broadcast(self, name: str | None = None) -> FlowNode:
        """Add a node that passes each message on to every input that it is connected to.

        Args:
            name: The node's name in diagrams, events and errors.

        Returns:
            The node, which has one `input` and one `output`.

        Example:
            >>> start = graph.broadcast()
        """
        return self._added(Broadcast(["input"], ["output"]), name)

    def split(self, outputs: PortNames, name: str | None = None) -> FlowNode:
        """Add a node that sends each part of a tuple or a dict to its own output.

        Args:
            outputs: The outputs' names, or a count for outputs numbered from 0. A tuple's parts go
                to them in order, and a dict's by key.
            name: The node's name in diagrams, events and errors.

        Returns:
            The node, which has one `input` and those `outputs`.

        Example:
            >>> graph.split(2).input.put(("left", "right"))
        """
        return self._added(Split(["input"], _names(outputs)), name)

    def join(self, inputs: PortNames, match: str = "arrival", name: str | None = None) -> FlowNode:
        """Add a node that takes one message from each input, and sends them on as a tuple.

        Args:
            inputs: The inputs' names, or a count for inputs numbered from 0.
            match: "arrival" pairs messages in the order that they came. "key" pairs those that were
                `put` with the same key.
            name: The node's name in diagrams, events and errors.

        Returns:
            The node, which has those `inputs` and one `output`.

        Example:
            >>> graph.join(["left", "right"], match="key")
        """
        return self._added(Join(_names(inputs), ["output"], match), name)

    def _ends(self, source: Output | FlowNode, target: Input | FlowNode) -> tuple[Output, Input]:
        source = source.output if isinstance(source, FlowNode) else source
        target = target.input if isinstance(target, FlowNode) else target
        if not isinstance(source, Output) or not isinstance(target, Input):
            raise UsageError(
                f"An edge goes from an output to an input, not from {source!r} to {target!r}."
            )
        if not source.node._scheduler is target.node._scheduler is self._scheduler:
            raise InputError(f"{source!r} and {target!r} are not both in this graph.")
        return source, target

    def connect(self, source: Output | FlowNode, target: Input | FlowNode) -> None:
        """Add an edge, so that an output's messages go to an input. Any thread may call it.

        Args:
            source: An output, or a node that has only one.
            target: An input, or a node that has only one.

        Example:
            >>> graph.connect(add.outputs["b"], report.input)
        """
        output, port = self._ends(source, target)
        with self._scheduler.lock:
            if port in output._targets:
                raise InputError(f"{output!r} is connected to {port!r} already.")
            output._targets.append(port)

    def disconnect(self, source: Output | FlowNode, target: Input | FlowNode) -> None:
        """Remove an edge. Messages that have already crossed it stay where they are.

        Args:
            source: The edge's output, or a node that has only that one.
            target: The edge's input, or a node that has only that one.

        Example:
            >>> graph.connect(add.outputs["b"], report.input)
            >>> graph.disconnect(add.outputs["b"], report.input)
        """
        output, port = self._ends(source, target)
        with self._scheduler.lock:
            if port not in output._targets:
                raise InputError(f"{output!r} is not connected to {port!r}.")
            output._targets.remove(port)

    def wait(self, timeout: float | None = None) -> None:
        """Wait until no node can run any more.

        Messages that found no partner stay in their ports, and `pending` lists them. If a node
        failed, its error is raised here. An error or an interrupt drops every waiting message, and
        the graph can then be used again.

        Args:
            timeout: The most seconds to wait, or None for no limit. After that it raises a
                `TimeoutError`, and the graph keeps running.

        Example:
            >>> graph.wait(timeout=10)
        """
        if timeout is not None and not (isinstance(timeout, int | float) and timeout >= 0):
            raise InputError(f"timeout must be a number of seconds, not {timeout!r}.")
        self._scheduler.wait(timeout)

    def cancel(self) -> None:
        """Drop every waiting message, and the results of the nodes that are running now.

        Example:
            >>> graph.cancel()
        """
        self._scheduler.cancel()

    @property
    def pending(self) -> dict[Input, list[object]]:
        """A dict from each input that has messages waiting to the list of their values.

        Example:
            >>> assert not len(graph.pending)
        """
        with self._scheduler.lock:
            ports = (
                port for node in self._scheduler.nodes.values() for port in node.inputs.values()
            )
            return {port: port._waiting() for port in ports if port._count()}

    @property
    def events(self) -> pd.DataFrame:
        """A frame with a row for each transfer, build, launch and function call of the last run.

        The columns `node` and `device` say where each happened. A long run keeps only its latest
        events, those of at least 5,000 runs of nodes.

        Example:
            >>> graph.events.groupby("node")["seconds"].sum()
        """
        return self._scheduler.log.events

    @property
    def timings(self) -> pd.DataFrame:
        """A frame of the last run's `seconds` in each phase, and their `share` of the whole.

        A run lasts from its first `put` to the end of its `wait`.

        Example:
            >>> graph.timings.loc["calc", "share"]
        """
        return self._scheduler.log.timings

    def _edges(self) -> list[tuple[Output, Input]]:
        with self._scheduler.lock:
            outputs = (
                each for node in self._scheduler.nodes.values() for each in node.outputs.values()
            )
            return [(output, port) for output in outputs for port in output._targets]

    def __repr__(self) -> str:
        lines = [f"flow graph of {', '.join(self._scheduler.nodes) or 'no nodes'}"]
        return "\n  ".join(lines + [f"{output!r} -> {port!r}" for output, port in self._edges()])

    def _repr_html_(self) -> str:
        edges = [
            diagram.Edge(output.node.name, port.node.name, _label(output, port))
            for output, port in self._edges()
        ]
        return diagram.html(
            {name: node._kind for name, node in self._scheduler.nodes.items()}, edges
        )


def _label(output: Output, port: Input) -> str:
    names = (str(each.name) for each in (output, port) if each.name not in ("input", "output"))
    return " → ".join(dict.fromkeys(names))


def _limit(concurrency: int | None) -> float:
    return math.inf if concurrency is None else whole_number("concurrency", concurrency, least=1)


def _names(ports: PortNames) -> Sequence[Hashable]:
    names = (
        list(ports)
        if isinstance(ports, list | tuple)
        else list(range(whole_number("The number of ports", ports, bits=16)))
    )
    if not names or len(set(names)) < len(names):
        raise InputError(f"A node needs ports with different names, not {names}.")
    return names
