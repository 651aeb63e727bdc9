"""Keeps a node from overwriting its fixed output Buffer while later nodes have yet to read it.

A message that comes from such a run, and carries that Buffer, waits in its port as a `Loan`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clexplore.kernels.buffer import Buffer, Storage


@dataclass(eq=False, slots=True)
class Loan:
    """A message's value, and the storage that it has borrowed."""

    value: object
    memory: set[Storage]

    def detach(self, memory: AbstractSet[Storage]) -> None:
        """Take copies of its Buffers in `memory`, which is about to be overwritten."""

        def own(item: object) -> object:
            return (
                Buffer(item.numpy()) if type(item) is Buffer and item._storage in memory else item
            )

        self.value, self.memory = _mapped(own, self.value), self.memory - memory


class Loans(set[Loan]):
    """Those that wait in the ports of one graph."""

    def lend(self, value: object, memory: set[Storage]) -> object:
        """What to queue for `value`."""
        if not memory:
            return value
        self.add(loan := Loan(value, memory))
        return loan

    def of(self, memory: AbstractSet[Storage], but: Sequence[object]) -> list[Loan]:
        own = [each for each in but if type(each) is Loan]
        return [loan for loan in self if not memory.isdisjoint(loan.memory) and loan not in own]

    def take(self, values: Sequence[object]) -> tuple[list[object], set[Storage]]:
        """The plain values of a run, and what they have borrowed."""
        loans = [each for each in values if type(each) is Loan]
        self.difference_update(loans)
        return list(map(plain, values)), set().union(*(each.memory for each in loans))


def plain(value: object) -> object:
    return value.value if type(value) is Loan else value


def storages(values: Iterable[object]) -> Iterator[Storage]:
    """The storage of each Buffer among the values, or inside their tuples, lists and dicts."""
    for value in map(plain, values):
        if type(value) is Buffer:
            yield value._storage
        elif isinstance(value, tuple | list | dict):
            yield from storages(value.values() if isinstance(value, dict) else value)


def captured(value: object, lists_too: bool) -> object:
    """With copies of its arrays. Buffers and other objects still pass by reference."""

    def own(item: object) -> object:
        return item.copy() if isinstance(item, np.ndarray | pd.Series | pd.DataFrame) else item

    return _mapped(own, value, lists_too)


def _mapped(change: Callable[[object], object], value: object, anew: bool = False) -> object:
    """Unless `anew`, a tuple, list or dict in which nothing changes stays the same object."""
    if not isinstance(value, tuple | list | dict):
        return change(value)
    items = list(value.values() if isinstance(value, dict) else value)
    new = [_mapped(change, each, anew) for each in items]
    if not anew and all(a is b for a, b in zip(items, new, strict=True)):
        return value
    if isinstance(value, dict):
        return dict(zip(value, new, strict=True))
    return getattr(value, "_make", type(value))(new)
