"""Keeps a node from overwriting its fixed output Buffer while later nodes have yet to read it.

A message that comes from such a run, and leads to a reader of that Buffer, waits as a `Loan`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clexplore.flow.messages import buffers, mapped
from clexplore.kernels.buffer import Buffer, Storage


class Region(NamedTuple):
    """The bytes of a Buffer or of a slice."""

    storage: Storage
    start: int
    stop: int

    def meets(self, others: Iterable["Region"]) -> bool:
        return any(
            storage is self.storage and start < self.stop and self.start < stop
            for storage, start, stop in others
        )


Regions = frozenset[Region]


def region_of(buffer: Buffer) -> Region:
    return Region(buffer._storage, buffer._offset, buffer._offset + buffer.nbytes)


def regions(values: Iterable[object]) -> Regions:
    return frozenset(map(region_of, buffers(values)))


@dataclass(eq=False, slots=True)
class Loan:
    """A message's value, and the regions that it has borrowed."""

    value: object
    borrowed: Regions

    def detach(self, written: Regions) -> None:
        """Take copies of its Buffers that are about to be overwritten."""

        def own(item: object) -> object:
            if type(item) is Buffer and region_of(item).meets(written):
                return Buffer(item.numpy())
            return item

        self.value = mapped(own, self.value)


class Loans(set[Loan]):
    """Those of one graph, whose messages wait in a port or are being worked on."""

    def lend(self, value: object, borrowed: Regions) -> object:
        """What to queue for `value`."""
        if not borrowed:
            return value
        self.add(loan := Loan(value, borrowed))
        return loan

    def of(self, written: Regions, but: Sequence[object]) -> list[Loan]:
        if not written:
            return []
        own = [each for each in but if type(each) is Loan]
        found = (loan for loan in self if any(each.meets(written) for each in loan.borrowed))
        return [loan for loan in found if loan not in own]

    def recall(self, loans: Iterable[Loan], written: Regions) -> None:
        """The caller must then detach them."""
        for loan in loans:
            loan.borrowed = frozenset(each for each in loan.borrowed if not each.meets(written))
            if not loan.borrowed:
                self.discard(loan)


def plain(value: object) -> object:
    return value.value if type(value) is Loan else value


def storages(values: Iterable[object]) -> set[Storage]:
    return {each._storage for each in buffers(map(plain, values))}
