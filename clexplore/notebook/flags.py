"""The flags of the magics, and the one-line errors that they give."""

import argparse
from contextlib import suppress
from typing import Any, NoReturn

from IPython.core.error import UsageError as IPythonUsageError

from clexplore.errors import Error, suggestion
from clexplore.words import split_words


class MagicError(Error, IPythonUsageError, ValueError):
    """A mistake in the use of a magic. A traceback would say nothing about it."""

    def _render_traceback_(self) -> list[str]:
        return [f"UsageError: {self}"]


class Flags(argparse.ArgumentParser):
    """A parser for a magic's line that raises `MagicError`, where argparse would exit."""

    def __init__(self, magic: str) -> None:
        super().__init__(prog=magic, add_help=False, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise MagicError(f"{self.prog}: {message}. {self.prog}? shows its help.")

    def read(self, line: str) -> argparse.Namespace:
        try:
            words = split_words(line, comments=True)
        except ValueError as error:
            self.error(str(error).lower())
        flags, unknown = self.parse_known_args(words)
        if unknown:
            known = list(self._option_string_actions)
            hint = (
                suggestion(unknown[0].partition("=")[0], known)
                if known
                else f"{self.prog}? shows its help."
            )
            raise MagicError(f"{self.prog} does not take {unknown[0]!r}. {hint}")
        return flags


class Names(argparse.Action):
    """Names between spaces or commas, or True if there are none."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option: str | None = None,
    ) -> None:
        setattr(namespace, self.dest, " ".join(values).replace(",", " ").split() or True)


class Assignments(argparse.Action):
    """A dict of NAME=VALUE between spaces or commas. A value that is no number stays text."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option: str | None = None,
    ) -> None:
        earlier = getattr(namespace, self.dest)
        found = earlier if isinstance(earlier, dict) else {}
        for word in " ".join(values).replace(",", " ").split():
            name, equals, value = word.rpartition("=")
            if not (name and equals and value):
                parser.error(f"{option} takes NAME=VALUE, not {word!r}")
            found[name] = value
            with suppress(ValueError):
                found[name] = float(value)
        setattr(namespace, self.dest, found)


class NumberOrAssignments(Assignments):
    """The same, or one number."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option: str | None = None,
    ) -> None:
        try:
            setattr(namespace, self.dest, float(" ".join(values)))
        except ValueError:
            super().__call__(parser, namespace, values, option)


def number(text: str) -> float:
    """Seeds need all 64 bits of an int, and path counts are written like 1e6."""
    return int(text) if text.replace("_", "").isdecimal() else float(text)


def variable(text: str) -> str:
    if not text.isidentifier():
        raise ValueError(text)
    return text
