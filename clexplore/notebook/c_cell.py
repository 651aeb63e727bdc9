"""A `%%clkernel` cell of OpenCL C or GLSL: its kernels are bound by name."""

import builtins
import keyword
import re
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import NoReturn

from clexplore.errors import Error, UsageError
from clexplore.kernels.kernel import Kernel
from clexplore.kernels.program import Program

_NO_CODE = r'//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\n])*"|__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)'
"""Comments, strings and attributes."""


class _Outdated:
    """Takes a kernel's place when its new text does not build."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise UsageError(
            f"The last edit of {self._name} did not build. Fix its cell and run it again."
        )

    check = __call__


def bind_kernels(
    build: Callable[[], Program], text: str, namespace: dict[str, object], out: str | None
) -> Program:
    try:
        program = build()
    except Error:
        for name in {*_defined(text), out or ""}:
            if isinstance(namespace.get(name), Program if name == out else Kernel):
                namespace[name] = _Outdated(name)
        raise
    for name in program.kernels.index:
        if _is_taken(name, namespace):
            reach = (
                f"{out}[{name!r}]" if out else f"program[{name!r}] after %%clkernel --out program"
            )
            print(
                f"{name} is a name of Python's or of a module, so it was left alone. The kernel "
                f"is {reach}."
            )
        else:
            namespace[name] = program[name]
    return program


def _defined(text: str) -> list[str]:
    """The kernels that a cell means to define. It may not compile, so this is by the look of it."""
    bare = "\n".join(_live_lines(re.sub(_NO_CODE, " ", text)))
    return re.findall(r"\b(?:__)?kernel\b[^;{}()]*?(\w+)\s*\((?![^(){};]*\)\s*;)", bare)


def _live_lines(text: str) -> Iterator[str]:
    """Those that no `#if 0`, and no `#else` of an `#if 1`, leaves out."""
    tests: list[str] = []
    for line in text.splitlines():
        found = re.match(r"\s*#\s*(if|elif|else|endif)(.*)", line)
        word, test = (found[1], found[2].strip(" \t()")) if found else ("", "")
        if word == "if":
            tests.append(test)
        elif word and tests:
            is_settled = tests.pop() in ("1", "past")
            tests += ["past" if is_settled else test] * (word != "endif")
        elif "0" not in tests and "past" not in tests:
            yield line


def bind_shader(build: Callable[[], Kernel], name: str, namespace: dict[str, object]) -> Kernel:
    if _is_taken(name, namespace):
        raise UsageError(f"{name} is a name of Python's or of a module. Choose another --name.")
    if isinstance(namespace.get(name), Kernel):
        namespace[name] = _Outdated(name)
    namespace[name] = shader = build()
    return shader


def _is_taken(name: str, namespace: dict[str, object]) -> bool:
    is_module = name in ("np", "cx") or isinstance(namespace.get(name), ModuleType)
    return is_module or hasattr(builtins, name) or keyword.iskeyword(name)
