"""Python's operators and NumPy's protocols for all stand-ins, and the table of their handlers."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

_Handler = TypeVar("_Handler", bound=Callable[..., object])

HANDLERS: dict[object, Callable[..., object]] = {}
"""What traces each call on a stand-in. A key is a NumPy function, `np.ufunc` for all ufuncs,
the name of a kind of indexing, or None for any other function. The handlers build stand-ins, so
they live in later modules, which importing this package loads."""


def handles(*keys: object) -> Callable[[_Handler], _Handler]:
    """A decorator that enters a function in `HANDLERS` under these keys."""

    def register(handler: _Handler) -> _Handler:
        HANDLERS.update(dict.fromkeys(keys, handler))
        return handler

    return register


_IN_PLACE: dict[str, np.ufunc] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "pow": np.power,
    "floordiv": np.floor_divide, "mod": np.remainder, "and": np.bitwise_and, "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}  # fmt: skip


def add_in_place_operators(kind: type, method: Callable[[np.ufunc], object]) -> None:
    """Give a stand-in `+=` and its like, each made by `method` from its ufunc."""
    for name, ufunc in _IN_PLACE.items():
        setattr(kind, f"__i{name}__", method(ufunc))


def _forward(op: str) -> Callable[..., Any]:
    return lambda self, *others: self._operate(op, self, *others)


def _reflected(op: str) -> Callable[..., Any]:
    return lambda self, other: self._operate(op, other, self)


def _method(function: Callable[..., object]) -> Callable[..., Any]:
    return lambda self, *args, **options: function(self, *args, **options)


class Spanning:
    """The base of a script's stand-ins for all paths at once. The others leave any call to them."""

    on_one_path: Any
    """What a model would have in its place."""
    inner: Any = None
    """The array that holds its values, if it has any."""

    def is_like(self, other: object) -> bool:
        """Whether the two differ in `inner` alone, so that a branch or a loop may choose."""
        return False

    def like(self, inner: Any) -> "Spanning":
        return self


class Tested:
    """The base of a script's stand-ins that have no value, but may serve as a condition."""

    def tested(self) -> Any:
        raise NotImplementedError


class Arithmetic:
    """Python's operators, and the methods that a stand-in shares with arrays."""

    __slots__ = ()

    # Makes `series * value` come here, instead of pandas looping over the series.
    __pandas_priority__ = 5000

    def _operate(self, op: str, *operands: object) -> Any:
        raise NotImplementedError

    __add__, __radd__ = _forward("add"), _reflected("add")
    __sub__, __rsub__ = _forward("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _forward("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _forward("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _forward("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _forward("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _forward("power"), _reflected("power")
    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __eq__, __ne__ = _forward("equal"), _forward("not_equal")
    __neg__, __abs__ = _forward("negative"), _forward("absolute")
    __pos__, __invert__ = _method(np.positive), _method(np.invert)
    __and__ = __rand__ = _method(np.bitwise_and)
    __or__ = __ror__ = _method(np.bitwise_or)
    __xor__ = __rxor__ = _method(np.bitwise_xor)
    __matmul__ = _method(np.matmul)

    def __rmatmul__(self: Any, other: ArrayLike) -> Any:
        return np.matmul(other, self)

    def __divmod__(self, other: object) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: object) -> Any:
        return other // self, other % self

    def __round__(self: Any, decimals: int | None = None) -> Any:
        return self.round().astype(int) if decimals is None else self.round(decimals)

    sum, prod, mean = _method(np.sum), _method(np.prod), _method(np.mean)
    min, max, std, var = _method(np.min), _method(np.max), _method(np.std), _method(np.var)
    any, all, dot = _method(np.any), _method(np.all), _method(np.dot)
    argmax, argmin = _method(np.argmax), _method(np.argmin)
    cumsum, cumprod, round = _method(np.cumsum), _method(np.cumprod), _method(np.round)

    def clip(
        self: Any, min: Any = None, max: Any = None, *, lower: Any = None, upper: Any = None
    ) -> Any:
        """With NumPy's names for the bounds, or pandas'."""
        return np.clip(self, lower if min is None else min, upper if max is None else max)


class Operators(Arithmetic):
    """The base of every stand-in for what is on one path. It sends each call to its handler."""

    __slots__ = ()

    def _operate(self, op: str, *operands: object) -> Any:
        if any(each is None or isinstance(each, str | Spanning | Tested) for each in operands):
            return NotImplemented
        return HANDLERS[np.ufunc](getattr(np, op), "__call__", operands, {})

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: object, **options: Any
    ) -> object:
        if any(isinstance(each, Spanning) for each in (*operands, *options.get("out", ()))):
            return NotImplemented
        return HANDLERS[np.ufunc](ufunc, method, operands, options)

    def __array_function__(
        self,
        function: Callable[..., object],
        types: Iterable[type],
        args: Sequence[object],
        options: dict[str, object],
    ) -> object:
        if any(issubclass(each, Spanning) for each in types):
            return NotImplemented
        return HANDLERS.get(function, HANDLERS[None])(function, args, options)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Any:
        return self.__array_function__(np.astype, (), (self, dtype), {"copy": copy})
