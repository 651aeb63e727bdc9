"""Gives a function under `lru_cache` a cache for one trace, where it is called with stand-ins.

Its own cache would hand them to later calls, or answer with a number that no adjoint can follow.
"""

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any

from clexplore.tracing.operators import Operators
from clexplore.tracing.recorder import Recorder


def cached_form(
    recorder: Recorder, called: Any, callee: Callable[[Any], Any]
) -> Callable[..., object] | None:
    is_method = type(called) is MethodType
    cache = called.__func__ if is_method else called
    if id(cache) not in recorder.caches:
        return None

    def call(*args: Any, **options: Any) -> object:
        if not any(_is_traced(recorder, each) for each in (*args, *options.values())):
            before = calls_of(cache)
            try:
                return cache(*args, **options)
            finally:
                recorder.plain_calls[id(cache)] += calls_of(cache) - before
        if recorder.caches[id(cache)] is None:
            recorder.caches[id(cache)] = functools.cache(callee(cache.__wrapped__))
        return recorder.caches[id(cache)](*args, **options)

    return functools.partial(call, called.__self__) if is_method else call


def calls_of(cache: Any) -> int:
    info = cache.cache_info()
    return int(info.hits + info.misses)


def _is_traced(recorder: Recorder, value: object) -> bool:
    if isinstance(value, Operators) or id(value) in recorder.nested:
        return True
    return isinstance(value, tuple) and any(_is_traced(recorder, each) for each in value)
