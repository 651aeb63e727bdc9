"""Decides which node runs next.

One thread at a time is the dispatcher. It queues kernels itself, which does not wait for the
device, and hands Python functions to a pool. A node waits while a port that it feeds is full,
unless nothing else can run. So a full port slows a producer, but never deadlocks a cycle or a join.
A node also waits while its fixed output is on loan. If nothing else can run, borrowers get copies.
"""

import os
import threading
import time
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from clexplore.errors import CallOrderError, InputError, NodeError, WaitTimeoutError
from clexplore.flow.event_log import EventLog
from clexplore.flow.loans import Loan, Loans, Regions, plain, regions
from clexplore.flow.node import Emitted, FlowNode, Input
from clexplore.flow.standby import Standby
from clexplore.kernels.buffer import Storage
from clexplore.runtime import history
from clexplore.runtime.events import HOST, Timeline

_MOST_THREADS = 256
_POLL_SECONDS = 0.0002


@dataclass(slots=True)
class _NodeRun:
    """One run of a node: its messages, the storage that it has claimed, and what came of it."""

    node: FlowNode
    values: Sequence[object]
    key: Hashable
    memory: set[Storage] | None
    epoch: int
    lent: Regions = frozenset()
    """What it has borrowed or lends. Its messages take that on."""
    recalled: Sequence[Loan] = ()
    loans: Sequence[Loan] = ()
    """Those of its own messages, which last until it has ended."""
    emitted: Emitted = ()
    failure: NodeError | None = None


class Scheduler:
    """Runs the nodes of one graph. `lock` guards all its nodes, ports and edges."""

    def __init__(self, capacity: int) -> None:
        self.nodes: dict[str, FlowNode] = {}
        self.lock = threading.RLock()
        self._changed, self._standby = threading.Condition(self.lock), Standby()
        self.log = EventLog()
        self._capacity = capacity
        self._ready: dict[FlowNode, None] = {}
        self._claimed: set[Storage] = set()
        self._loans = Loans()
        self._running, self._dispatching, self._finished = 0, False, True
        self._summoned = False
        """Whether a thread is on its way to become the dispatcher."""
        self._held = 0
        """How many threads are blocked in `put`. With none, a message need wake nobody."""
        self._epoch = 0
        """Counts cancellations, so that what a cancelled task emits is dropped."""
        self._error: BaseException | None = None
        self._inside = threading.local()
        self._pools: dict[int, ThreadPoolExecutor] = {}

    @property
    def _pool(self) -> ThreadPoolExecutor:
        """Each process has its own, because a fork does not copy the threads of its parent's."""
        if (process := os.getpid()) not in self._pools:
            self._pools[process] = ThreadPoolExecutor(_MOST_THREADS, "clexplore-flow")
        return self._pools[process]

    def add(self, node: FlowNode, name: str | None) -> None:
        with self.lock:
            if name in self.nodes:
                raise InputError(f"The graph has a node named {name!r} already.")
            if name is None:
                name = (
                    f"{node.name} {len(self.nodes) + 1}" if node.name in self.nodes else node.name
                )
                while name in self.nodes:
                    name += "'"
            node.name, node._scheduler = str(name), self
            self.nodes[node.name] = node

    @property
    def _busy(self) -> bool:
        return self._summoned or self._dispatching or self._running > 0

    def put(self, port: Input, value: object, key: Hashable) -> None:
        with self.lock:
            if port._count() >= self._capacity and not hasattr(self._inside, "task"):
                self._hold_back(port)
            if self._finished:
                self.log, self._finished = EventLog(), False
            self._deliver(port, value, key)
            if self._ready and not (self._dispatching or self._summoned):
                # In this order, an interrupt cannot leave the graph waiting for a thread for ever.
                self._standby.run(self._take_over)
                self._summoned = True

    def _take_over(self, task: _NodeRun | None = None) -> None:
        """Become the dispatcher if there is none, after a task or when summoned."""
        with self.lock:
            if task:
                self._conclude(task)
            else:
                self._summoned = False
            if self._dispatching:
                return
            self._dispatching = True
        self._dispatch()

    def _hold_back(self, port: Input) -> None:
        self._held += 1
        try:
            self._changed.wait_for(lambda: port._count() < self._capacity or not self._busy)
        finally:
            self._held -= 1

    def _deliver(self, port: Input, value: object, key: Hashable) -> None:
        node = port.node
        node._receive(port, value, key)
        if node._complete:
            self._ready[node] = None

    def _dispatch(self) -> None:
        self._inside.task, task = True, None
        while True:
            with self.lock:
                if task:
                    self._conclude(task)
                task = None if self._error else self._next(bounded=True)
                if not (task or self._running or self._error):
                    task = self._next(bounded=False) or self._next(bounded=False, recalls=True)
                if not task:
                    self._dispatching = False
                    self._changed.notify_all()
                    return
                # Each waking costs a thread switch, so producers wait until their port is empty.
                if self._held and not task.node._complete:
                    self._changed.notify_all()
            if task.node._in_thread:
                self._pool.submit(self._run_in_thread, task)
                task = None
            else:
                try:
                    for loan in task.recalled:
                        loan.detach(task.node._overwrites)
                    task.emitted = task.node._run(task.values)
                except BaseException as error:
                    task.failure = _failure(task.node, error)

    def _next(self, bounded: bool, recalls: bool = False) -> _NodeRun | None:
        for node in self._ready:
            if node._running >= node._concurrency or (bounded and self._is_held_back(node)):
                continue
            values, key = node._complete[0]
            loans = self._loans.of(node._overwrites, values) if self._loans else ()
            if loans and not recalls:
                continue
            if not self._claimed or self._claimed.isdisjoint(node._memory(values)):
                break
        else:
            return None
        node._complete.popleft()
        del self._ready[node]
        if node._complete:  # To the back, so that every node has its turn.
            self._ready[node] = None
        # No node starts while the dispatcher itself runs one, so that one need claim nothing.
        if memory := node._memory(values) if node._in_thread else None:
            self._claimed |= memory
        node._running += 1
        self._running += 1
        task = _NodeRun(node, values, key, memory, self._epoch, node._overwrites, loans)
        self._loans.recall(loans, node._overwrites)
        if Loan in map(type, values):
            task.values = list(map(plain, values))
            task.loans = [each for each in values if type(each) is Loan]
            task.lent = task.lent.union(*(each.borrowed for each in task.loans))
        return task

    def _is_held_back(self, node: FlowNode) -> bool:
        for output in node.outputs.values():
            for port in output._targets:
                if port._count() >= self._capacity:
                    return True
        return False

    def _run_in_thread(self, task: _NodeRun) -> None:
        node, timeline, self._inside.task = task.node, Timeline(), True
        try:
            with history.collected(this_thread=True) as copies, timeline.on_host(HOST, node.name):
                task.emitted = node._run(task.values)
            for each in copies:
                timeline.absorb(each)
            self.log.add(node.name, timeline)
        except BaseException as error:  # Even sys.exit() in a node must come out of `wait`.
            task.failure = _failure(node, error)
        self._take_over(task)

    def _conclude(self, task: _NodeRun) -> None:
        if task.epoch == self._epoch:
            self._error = self._error or task.failure or self._emit(task)
        self._loans.difference_update(task.loans)
        if task.memory:
            self._claimed -= task.memory
        task.node._running -= 1
        self._running -= 1

    def _emit(self, task: _NodeRun) -> NodeError | None:
        blamed = task.node
        try:
            for name, value in task.emitted:
                for port in task.node.outputs[name]._targets:
                    blamed = port.node
                    message = self._message(task, value, port)
                    blamed = task.node
                    self._deliver(port, message, task.key)
        except Exception as error:
            return _failure(blamed, error)
        return None

    def _message(self, task: _NodeRun, value: object, port: Input) -> object:
        if task.node._in_thread:  # A function may fill the same array at its next call.
            value = port.node._captured(port.name, value)
        if not task.lent:
            return value
        needed = regions([value])
        if not task.lent <= needed:
            needed |= port.node._fixed_from_here_on(but=task.node)
        return self._loans.lend(value, frozenset(each for each in task.lent if each.meets(needed)))

    def cancel(self) -> None:
        with self.lock:
            self._epoch, self._error = self._epoch + 1, None
            self._ready.clear()
            self._loans.clear()
            for node in self.nodes.values():
                node._clear()
            self._changed.notify_all()

    def wait(self, timeout: float | None) -> None:
        if hasattr(self._inside, "task"):
            raise CallOrderError("A node cannot wait for its own graph.")
        deadline = None if timeout is None else time.monotonic() + timeout
        try:
            self._until_idle(deadline)
        except WaitTimeoutError:
            raise
        except BaseException:
            # A branch that lost a message would pair all later ones wrongly, so none is kept.
            self.cancel()
            self._finish()
            raise
        self._finish()

    def _finish(self) -> None:
        if not self._finished:
            self.log.end, self._finished = time.perf_counter(), True

    def _until_idle(self, deadline: float | None) -> None:
        with self.lock:
            while self._busy or not (self._error or self.log.settled()):
                left = 0.1 if deadline is None else deadline - time.monotonic()
                if left <= 0 and not self._error:
                    running = [node.name for node in self.nodes.values() if node._running]
                    raise WaitTimeoutError(
                        f"The graph is still running ({', '.join(running) or 'on the device'}). "
                        "Call wait() again, or cancel()."
                    )
                if left <= 0:
                    break
                self._changed.wait(min(left, 0.1 if self._busy else _POLL_SECONDS))
            if self._error:
                raise self._error


def _failure(node: FlowNode, error: BaseException) -> NodeError:
    failure = NodeError(f"The node {node.name} failed: {type(error).__name__}: {error}")
    failure.__cause__ = error
    return error if isinstance(error, NodeError) and not node._in_thread else failure
