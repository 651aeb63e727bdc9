"""Keeps the objects that outlive a trace free of the stand-ins for nested parameters.

Code that was written for plain numbers may store them in a cache or a list of its own.
"""

import functools
import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from clexplore.graph.ssa import Line
from clexplore.tracing.arrays import Array
from clexplore.tracing.containers import state_of
from clexplore.tracing.control.reachable import objects_from
from clexplore.tracing.fingerprints import members_of
from clexplore.tracing.libraries import is_library
from clexplore.tracing.mixed import Mixed
from clexplore.tracing.nesting import Nest, Part
from clexplore.tracing.recorder import Recorder
from clexplore.tracing.rewriting.caches import calls_of
from clexplore.tracing.surroundings import Walk
from clexplore.tracing.values import Number

REACHED = "the model also reaches it as a global, or through another object"
_CACHED_FUNCTION: Any = type(functools.cache(abs))
_MUTABLE = (dict, list, set, deque)


class _Routes(Walk):
    """Leaves out defaults, which an argument is as a rule given in place of."""

    def _open_function(self, function: FunctionType, defaults: bool = True) -> object:
        return super()._open_function(function, defaults=False)

    def _open(self, value: Any, line: Line | None) -> object:
        if issubclass(type(value), type) and not is_library(value.__module__):
            members = (member for _, member in members_of(value))
            self._waiting.extend((each, line) for each in (*value.__bases__, *members))
            return None
        return super()._open(value, line)


class Outside:
    """All that a model can reach other than through the containers among its arguments."""

    def __init__(self, function: Callable[..., object], nest: Nest) -> None:
        made = {id(part.contents.extra) for part in nest.containers if part.contents}
        others = [each for each in nest.fingerprint.others if id(each) not in made]
        self._objects = _Routes(function, others).objects()
        self.caches = [each for each in self._objects.values() if type(each) is _CACHED_FUNCTION]
        modules = (each for each in self._objects.values() if type(each) is ModuleType)
        self._namespaces = [vars(each) for each in modules if not is_library(each.__name__)]
        self._namespaces.append(getattr(function, "__globals__", {}))

    def reaches(self, part: Part) -> bool:
        """A tuple does not count, since Python makes one object of equal constants."""
        return id(part.value) in self._objects and type(part.value) is not tuple

    def watched(self, passed: Iterable[Part]) -> "Watch":
        every = [*self._objects.values(), *(part.value for part in passed)]
        return Watch(every, self._namespaces, self.caches)


class Watch:
    """What some objects hold at one moment, so that it can be put back."""

    def __init__(
        self, objects: Iterable[Any], namespaces: list[dict[str, Any]], caches: list[Any]
    ) -> None:
        stores = (store for each in objects for store in _stores(each))
        self._before = [(store, _items(store)) for store in stores]
        self._namespaces = [(each, dict(each)) for each in namespaces]
        self._caches = [(cache, calls_of(cache)) for cache in caches]

    def _changed(self) -> list[tuple[Any, list[Any]]]:
        return [(store, old) for store, old in self._before if not _are_same(_items(store), old)]

    def _globals(self) -> list[tuple[dict[str, Any], dict[str, Any], str]]:
        """Only those that have been given stand-ins, since another thread may assign the rest."""
        return [
            (namespace, old, name)
            for namespace, old in self._namespaces
            for name, value in list(namespace.items())
            if value is not old.get(name) and _has_stand_ins([value])
        ]

    def _tainted(self, recorders: list[Recorder]) -> list[Any]:
        """The caches that code which is not rewritten may have called with a stand-in."""
        if not any(recorder.steps.hashed for recorder in recorders):
            return []
        return [
            cache
            for cache, before in self._caches
            if calls_of(cache) != before + sum(each.plain_calls[id(cache)] for each in recorders)
        ]

    def stored(self) -> Iterator[tuple[Any, Any, object]]:
        """Each dict or list that has a new item, with its key and that item."""
        changed = [(store, old) for store, old in self._changed() if isinstance(store, dict | list)]
        for store, old in [*changed, *((x, list(old.values())) for x, old in self._namespaces)]:
            known = set(map(id, old))
            items = list(store.items() if isinstance(store, dict) else enumerate(store))
            yield from ((store, key, item) for key, item in items if id(item) not in known)

    def holds_stand_ins(self, recorders: list[Recorder]) -> bool:
        for store, old in self._changed():
            known = set(map(id, old))
            if _has_stand_ins([each for each in _items(store) if id(each) not in known]):
                return True
        return bool(self._globals() or self._tainted(recorders))

    def restore(self, recorders: list[Recorder]) -> None:
        for store, old in self._changed():
            _put_back(store, old)
        for namespace, before, name in self._globals():
            namespace.update({name: before[name]}) if name in before else namespace.pop(name)
        for cache in self._tainted(recorders):
            cache.cache_clear()


def _stores(value: Any) -> list[Any]:
    """The containers in which an object keeps things."""
    kind = type(value)
    if issubclass(kind, _MUTABLE):
        return [value]
    is_own = kind.__name__ == "SimpleNamespace" or not is_library(kind.__module__)
    if kind is FunctionType:
        is_own = not is_library(value.__module__)
    if not is_own or issubclass(kind, type):
        return []
    return [vars(value)] if kind.__dictoffset__ else [_Slots(value)]


class _Slots:
    """The attributes of an object that has no dict."""

    def __init__(self, owner: object) -> None:
        self.owner = owner


def _items(store: Any) -> list[Any]:
    store = state_of(store.owner) if type(store) is _Slots else store
    return [*store.keys(), *store.values()] if isinstance(store, dict) else list(store)


def _are_same(new: list[Any], old: list[Any]) -> bool:
    return len(new) == len(old) and all(map(operator.is_, new, old))


def _put_back(store: Any, old: list[Any]) -> None:
    pairs = list(zip(old, old[len(old) // 2 :], strict=False))
    if type(store) is _Slots:
        for name in state_of(store.owner):
            object.__delattr__(store.owner, name)
        for name, value in pairs:
            object.__setattr__(store.owner, name, value)
    elif isinstance(store, dict):
        store.clear()
        for key, value in pairs:
            store[key] = value
    else:
        store.clear()
        store.update(old) if isinstance(store, set) else store.extend(old)


def _has_stand_ins(values: list[object]) -> bool:
    found = objects_from([values], atoms=(Number,))
    return any(type(each) in (Number, Array, Mixed) for each in found)
