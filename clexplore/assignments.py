"""Reads `--set NAME=VALUE`: the text becomes a value of the kind that it replaces."""

import ast
import datetime
from collections.abc import Mapping
from enum import Enum
from pathlib import PurePath
from typing import Any

import numpy as np

from clexplore.errors import InputError
from clexplore.tracing.fixed_entries import fixed_entry
from clexplore.tracing.nesting import Nest

_TRUTHS = {"true": True, "false": False}


def assigned(parameters: Mapping[str, object], name: str, text: str) -> object:
    if name.isidentifier():
        old = parameters.get(name)
    else:
        entry = fixed_entry(Nest(parameters), name)
        old = entry.value if entry else 0.0
    try:
        return _like(old, text)
    except (KeyError, ValueError, SyntaxError):
        raise InputError(f"--set {name} takes {_wanted(old)}, not {text!r}.") from None
    except TypeError:
        raise InputError(
            f"--set cannot make a {type(old).__name__} of text. Set the values inside {name}, or "
            "give the model a parameter that it reads one from, such as a file's name."
        ) from None


def _like(old: Any, text: str) -> object:
    if isinstance(old, bool | np.bool_):
        return _TRUTHS[text.lower()]
    if isinstance(old, Enum):
        return type(old)[text]
    if isinstance(old, datetime.date):
        return type(old).fromisoformat(text)
    if isinstance(old, str | PurePath):
        return type(old)(text)
    if isinstance(old, int | float | np.number):
        return _number(text)
    if type(old) in (list, tuple, dict, np.ndarray):
        value = ast.literal_eval(text)
        return np.array(value) if type(old) is np.ndarray else value
    if old is not None:
        raise TypeError
    return _TRUTHS.get(text.lower(), _literal(text, str))


def _number(text: str) -> object:
    """Python would take `1,000` for a pair. A list, or None, is surely meant."""
    value = _literal(text, float)
    if value is not None and type(value) not in (int, float, list):
        raise ValueError
    return value


def _literal(text: str, otherwise: type) -> object:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return otherwise(text)


def _wanted(old: object) -> str:
    if isinstance(old, bool | np.bool_):
        return "true or false"
    if isinstance(old, Enum):
        return f"one of {', '.join(type(old).__members__)}"
    if isinstance(old, datetime.date):
        return "an ISO date, such as 2026-01-31"
    return "a number" if isinstance(old, int | float | np.number) else "a Python literal"
