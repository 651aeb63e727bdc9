"""Finds all that a function can reach, to tell whether a new trace could differ from the last."""

import builtins
import dis
import hashlib
import sys
import weakref
from collections.abc import Iterator
from functools import lru_cache, partial
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from clexplore.graph.ssa import Line
from clexplore.tracing.language import PathData
from clexplore.tracing.libraries import is_library
from clexplore.tracing.recorder import line_at

_PURE_MODULES = (
    "math", "cmath", "itertools", "_operator", "clexplore.tracing", "numpy", "numpy._core",
    "numpy.linalg", "numpy.fft", "numpy.polynomial", "numpy.lib.stride_tricks", "scipy.special",
    "scipy.linalg", "scipy.interpolate", "scipy.integrate",
)  # fmt: skip
"""Whatever these define gives equal results for equal arguments, but for `_IMPURE_NAMES`."""
_IMPURE_NAMES = frozenset(
    ("load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap", "datetime64", "empty",
     "save", "savez", "savez_compressed", "savetxt", "tofile", "dump", "ctypes",
     "geterr", "get_printoptions", "qmc_quad")
)  # fmt: skip
_STATELESS: Any = (FunctionType, BuiltinFunctionType, type, np.ufunc, type(np.sum))
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF")
_RANDOM_NAMES = frozenset(("random", "rvs"))
_OF_SCRIPTS = _RANDOM_NAMES | {"empty"}
_PURE_BUILTINS = frozenset(
    ("abs", "all", "any", "bool", "callable", "dict", "divmod", "enumerate", "filter", "float",
     "format", "frozenset", "int", "isinstance", "iter", "len", "list", "map", "max", "min", "next",
     "pow", "range", "repr", "reversed", "round", "set", "slice", "sorted", "str", "sum", "tuple",
     "zip", "AssertionError", "NotImplementedError", "TypeError", "ValueError")
)  # fmt: skip


class _Names(NamedTuple):
    """The globals and free variables that a function reads, and whether it seems pure or random."""

    chains: tuple[tuple[tuple[str, ...], bool, Line], ...]
    """Each is a name with the attributes that are taken of it at once, and whether it is global."""
    pure: bool
    random: Line | None
    needs_a_script: bool
    """Whether it is pure only there."""


class Reach:
    """A fingerprint of all the values and code that can be reached from some roots.

    Equal keys mean that nothing has changed. `key` is None if the walk met something whose state it
    cannot see. `called` is a function that gets all its arguments, so its defaults do not count.
    """

    def __init__(self, *roots: object, called: object = None, is_script: bool = False) -> None:
        self._is_script = is_script
        """A script's draws and prints are traced, so they do not make it opaque."""
        self.random: Line | None = None
        """A line that seems to use a random number generator other than the model's."""
        self._transparent = True
        self._parts: list[object] = []
        self._seen: dict[int, tuple[int, object]] = {}
        self._waiting: list[tuple[object, Line | None]] = [(root, None) for root in roots]
        if type(called) is FunctionType and not is_library(called.__globals__.get("__name__")):
            self._parts.append(self._open_function(called, defaults=False))
        else:
            self._waiting.append((called, None))
        while self._waiting:
            self._visit(*self._waiting.pop())
        self.key = tuple(self._parts) if self._transparent else None

    def objects(self) -> dict[int, object]:
        """All that the walk met, by id, but for single values."""
        return {key: value for key, (_, value) in self._seen.items()}

    def _visit(self, value: object, line: Line | None) -> None:
        kind = type(value)
        if value is None or kind in (bool, int, str, bytes, range):
            self._parts.append((kind, value))
        elif kind in (float, complex) or issubclass(kind, np.generic):
            self._parts.append((kind, repr(value)))  # Tells 0.0 from -0.0, and NaN equals NaN.
        elif id(value) in self._seen:
            self._parts.append(self._seen[id(value)][0])
        else:
            self._seen[id(value)] = len(self._seen), value
            self._parts.append(self._open(value, line))

    def _open(self, value: Any, line: Line | None) -> object:
        kind = type(value)
        if kind in (list, tuple, set, frozenset, dict):
            items = [*value, *value.values()] if kind is dict else value
            self._waiting.extend((item, line) for item in items)
            return kind, len(value)
        if kind is np.ndarray and not value.dtype.hasobject:
            return value.dtype, value.shape, hashlib.blake2b(value.tobytes()).digest()
        if issubclass(kind, PathData):
            return weakref.ref(value)
        if kind is partial:
            self._waiting.append(((value.func, value.args, value.keywords), line))
            return kind
        module = module_of(value)
        if self._is_script and _is_traced_in_scripts(value, module):
            return value
        if "random" in module.strip("_").split(".") and is_library(module):
            self.random = self.random or line
        elif _is_pure(value, module):
            return value
        elif kind is FunctionType and not is_library(value.__globals__.get("__name__")):
            return self._open_function(value)
        self._transparent = False
        return None

    def _open_function(self, function: FunctionType, defaults: bool = True) -> object:
        code = function.__code__
        names = _names(code, code.co_filename)
        self._transparent &= names.pure and (self._is_script or not names.needs_a_script)
        self.random = self.random or names.random
        free = dict(zip(code.co_freevars, _closure(function), strict=True))
        for (name, *attributes), is_global, line in names.chains:
            namespace = function.__globals__ if is_global else free
            if name in namespace:
                self._waiting.append((_through_modules(namespace[name], attributes), line))
            elif is_global and name not in _PURE_BUILTINS and hasattr(builtins, name):
                self._transparent &= self._is_script and name == "print"
        own = (function.__defaults__, function.__kwdefaults__) if defaults else ()
        self._waiting.append(((*own, function.__dict__), None))
        return code, code.co_filename


def _through_modules(value: object, attributes: list[str]) -> object:
    """What `np.linalg.norm` is. A module that is used in any other way cannot be seen into."""
    for name in attributes:
        if type(value) is not ModuleType:
            break
        value = getattr(value, name, None)
    return value


def _closure(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # The variable has not been assigned yet.
            yield None


def module_of(value: object) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, np.ufunc):
        return "numpy"
    owner = getattr(value, "__self__", None) if callable(value) else None
    named = value if owner is None or isinstance(owner, ModuleType) else type(owner)
    return str(getattr(named, "__module__", None) or type(value).__module__)


def _is_traced_in_scripts(value: object, module: str) -> bool:
    """NumPy's generators, though not their seed sequences, and SciPy's distributions."""
    if isinstance(value, np.random.Generator | np.random.RandomState) or value is np.empty:
        return True
    is_distribution = module.startswith("scipy.stats") and type(value).__name__.endswith("_gen")
    return is_distribution or (module.startswith("numpy.random") and callable(value))


def _is_pure(value: Any, module: str) -> bool:
    """Whether it is a library's own function, which gives equal results for equal arguments."""
    if value is Any or type(value).__module__ == "typing":  # An inner function's annotation.
        return True
    if type(value).__name__ == "norm_gen" and module.startswith("scipy.stats"):
        return True
    return isinstance(value, _STATELESS) and _is_pure_function(value, module)


@lru_cache(maxsize=1024)
def _is_pure_function(value: Any, module: str) -> bool:
    name, homes = value.__name__, [module, *["scipy.special"] * isinstance(value, np.ufunc)]
    if not any(
        module == each or (module.startswith(f"{each}.") and each != "numpy")
        for each in _PURE_MODULES
    ):
        return False
    # A wrapper of the user's can bear a library's name, but is not what the library has under it.
    is_own = any(vars(sys.modules.get(home, sys)).get(name) is value for home in homes)
    is_wrapper = type(value) is FunctionType and not is_library(value.__globals__.get("__name__"))
    return is_own and not is_wrapper and name not in _IMPURE_NAMES


@lru_cache(maxsize=256)
def _names(code: CodeType, file: str) -> _Names:
    """The names that a function's code reads. `file` is there because codes compare without it."""
    chains: list[tuple[list[str], bool, Line]] = []
    pure, random, is_open, needs_a_script = True, None, False, False
    for inner, instruction in _instructions(code):
        name, positions, op = instruction.argval, instruction.positions, instruction.opname
        line = line_at(inner, (positions and positions.lineno) or inner.co_firstlineno)
        if op in ("LOAD_ATTR", "LOAD_METHOD"):
            pure &= name not in _IMPURE_NAMES - _OF_SCRIPTS and not name.startswith("__")
            needs_a_script |= name in _OF_SCRIPTS
            random = random or (line if name in _RANDOM_NAMES else None)
            if is_open and not instruction.is_jump_target:
                chains[-1][0].append(name)
                continue
        if op != "EXTENDED_ARG":
            pure &= op != "IMPORT_NAME"
            is_open = op in _LOADS
            chains += [([name], "DEREF" not in op, line)] * is_open
    firsts = {(tuple(names), is_global): line for names, is_global, line in reversed(chains)}
    return _Names(
        tuple((*chain, line) for chain, line in firsts.items()), pure, random, needs_a_script
    )


def _instructions(code: CodeType) -> Iterator[tuple[CodeType, dis.Instruction]]:
    waiting = [code]
    while waiting:
        inner = waiting.pop()
        waiting.extend(constant for constant in inner.co_consts if isinstance(constant, CodeType))
        yield from ((inner, instruction) for instruction in dis.get_instructions(inner))
