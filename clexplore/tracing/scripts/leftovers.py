"""What a script leaves in objects that outlive its call, as with `self.price = payoff.mean()`."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from clexplore.errors import UsageError
from clexplore.tracing.control.reachable import objects_from
from clexplore.tracing.operators import Operators, Spanning
from clexplore.tracing.outside import Watch
from clexplore.tracing.recorder import Recorder
from clexplore.tracing.scripts.results import Maker, Outputs, Results, awaits_numbers
from clexplore.tracing.values import Number, PathValue


class Leftovers:
    """It is made before the call."""

    def __init__(
        self, recorder: Recorder, function: Callable[..., object], arguments: Iterable[object]
    ) -> None:
        met = objects_from([function, *arguments])
        own = [x for x in met if id(x) not in recorder.nested and not isinstance(x, Operators)]
        self._watch = Watch(own, [getattr(function, "__globals__", {})], [])
        self._recorder, self._places = recorder, list[tuple[Any, Any, object, Maker]]()

    def undo(self) -> None:
        """For a trace that starts again."""
        self._watch.restore([])

    def collect(self, results: Results) -> None:
        """Make outputs of the statistics. An array of paths might not fit the host, and stays."""
        for store, key, value in self._watch.stored():
            self._recorder.is_reusable = False
            parts = objects_from([value], atoms=(Number, PathValue, str))
            if any(issubclass(type(x), Spanning) for x in parts):
                continue
            if any(map(awaits_numbers, parts)):
                with suppress(UsageError):  # It is inside an object that cannot be made again.
                    self._places.append((store, key, value, results.maker(f"kept_{key}", value)))

    def fill(self, outputs: Outputs) -> None:
        for store, key, value, maker in self._places:
            if store[key] is value:
                store[key] = maker(outputs)
