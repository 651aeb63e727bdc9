"""Orders the values of a stage so that few are alive at once.

The order is the user's, with two changes. Draws, reads and recomputed values wait for their
first use. And an operation far ahead is brought forward when it ends another value's life, which
fuses the passes of array code, such as `np.exp(np.cumsum(cx.normal(n))).mean()`, into one.
"""

from collections import defaultdict
from collections.abc import Collection

from clexplore.graph.kinds import kinds_where
from clexplore.graph.ops import OPS
from clexplore.graph.regions import Regions

_FAR = 16
_LATE = kinds_where(lambda kind: kind.is_lazy)


def schedule(regions: Regions, values: Collection[int], repeated: Collection[int]) -> list[int]:
    """`values` and, before their first use, the values of other parts that they read."""
    return _Schedule(regions, sorted(values), repeated).order


class _Schedule:
    def __init__(self, regions: Regions, values: list[int], repeated: Collection[int]) -> None:
        nodes, self.results = regions.graph.nodes, regions.graph.links.results
        self.order: list[int] = []
        self.placed: set[int] = set()
        self.arguments = {value: tuple(dict.fromkeys(regions.arguments[value])) for value in values}
        self.users: defaultdict[int, set[int]] = defaultdict(set)
        for value, arguments in self.arguments.items():
            for argument in arguments:
                self.users[argument].add(value)
        self.free = {x for x in values if nodes[x].op in OPS and not self.arguments[x]}
        """These need only the host's numbers, so a running minimum need not wait for them."""
        eager = [
            value
            for value in values
            if nodes[value].op != "result"
            and (value not in self.users or not (nodes[value].op in _LATE or value in repeated))
        ]
        self.position = {value: position for position, value in enumerate(eager)}
        for position, value in enumerate(eager):
            if value not in self.placed:
                self._place_with_followers(value, position + _FAR)

    def _place_with_followers(self, first: int, horizon: int) -> None:
        self._place_arguments(first)
        waiting = self._place(first)
        while waiting:
            value = waiting.pop()
            if self.position.get(value, 0) > horizon and self._ends_a_life(value):
                self._place_arguments(value)
                waiting += self._place(value)

    def _place_arguments(self, value: int) -> None:
        for argument in self.arguments.get(value, ()):
            if argument not in self.placed:
                self._place_arguments(argument)
                self.placed.add(argument)
                self.order.append(argument)
                for each in self.arguments.get(argument, ()):
                    self.users[each].discard(argument)

    def _place(self, value: int) -> list[int]:
        """Returns the operations that may now be worth bringing forward, the first one last."""
        self.placed.add(value)
        self.order.append(value)
        followers = list(self.users[value])
        for argument in self.arguments[value]:
            users = self.users[argument]
            users.discard(value)
            if len(users) == 1:
                followers += users
        for result in self.results.get(value, ()):
            followers += self._place(result)
        return sorted(followers, reverse=True)

    def _ends_a_life(self, value: int) -> bool:
        arguments = [each for each in self.arguments[value] if each not in self.free]
        ready = value not in self.placed and self.placed.issuperset(arguments)
        return ready and any(len(self.users[argument]) == 1 for argument in arguments)
