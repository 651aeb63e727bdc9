"""Stand-ins for what a script may name or return, but cannot compute with."""

from typing import NoReturn

from clexplore.tracing.recorder import here
from clexplore.tracing.scripts.refusals import refusal


class Unknown:
    """Stands for a part of a result that is not computed. It may be named, but not used."""

    def __init__(self, problem: str, remedy: str) -> None:
        self._why = problem, remedy, here()

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self.refuse()

    def refuse(self, *_: object, **__: object) -> NoReturn:
        raise refusal(*self._why)

    __array__ = __getitem__ = __float__ = __bool__ = __len__ = __eq__ = __lt__ = __gt__ = refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __rmul__ = __format__ = __ne__ = refuse
    __le__ = __ge__ = __rsub__ = __radd__ = __neg__ = __iter__ = __setitem__ = refuse
    __call__ = __str__ = __pow__ = __rtruediv__ = refuse
    __hash__ = None  # type: ignore[assignment]
