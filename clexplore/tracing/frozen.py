"""Copies a function with its globals as they are now, so that later assignments miss it."""

from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any


def frozen(function: Callable[..., object]) -> Callable[..., object]:
    """Its helpers in the same module are copied too. A change inside an object still reaches it."""
    if type(function) is not FunctionType:
        return function
    live, copies = function.__globals__, dict[int, FunctionType]()
    namespace = {name: value for name, value in live.items() if name.startswith("__")}

    def copied(value: Any) -> Any:
        if type(value) is not FunctionType or value.__globals__ is not live:
            return value
        if id(value) not in copies:
            copies[id(value)] = _on(namespace, value)
            waiting.append(value.__code__)
        return copies[id(value)]

    waiting: list[CodeType] = []
    found: Callable[..., object] = copied(function)
    while waiting:
        namespace |= {name: copied(live[name]) for name in _names(waiting.pop()) if name in live}
    return found


def _on(namespace: dict[str, Any], function: FunctionType) -> FunctionType:
    code, defaults, closure = function.__code__, function.__defaults__, function.__closure__
    copy = FunctionType(code, namespace, function.__name__, defaults, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    vars(copy).update(vars(function))
    return copy


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from _names(constant)
