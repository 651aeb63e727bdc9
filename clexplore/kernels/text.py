"""Assembles OpenCL C into one self-contained text, with its defines and its includes in place.

Drivers disagree on paths with spaces and on noticing that a header changed. One text avoids both,
and a worker process that starts later still builds what the user built.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from clexplore.errors import InputError, MissingFileError

_SPLICE = r"\\[ \t]*\n"
_COMMENTS_AND_STRINGS = re.compile(
    r'"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])+\'|\#[ \t]*include[ \t]*<[^>\n]*>'
    rf"|/(?:{_SPLICE})*(?:/(?:{_SPLICE}|[^\n])*|\*.*?(?:\*(?:{_SPLICE})*/|\Z))",
    re.S,
)
_LOGICAL_LINE = re.compile(rf"(?:{_SPLICE}|.)*\n")
_INCLUDE = re.compile(r'\s*#\s*include\s*(?:["<]([^">]+)[">]|(\w+)\s*$)')
_NAMED_HEADER = re.compile(r'^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+["<]([^">\n]+)[">]', re.M)
_HAS_INCLUDE = re.compile(r'\b__has_include\s*\(\s*["<]([^">]+)[">]\s*\)')
_MOST_NESTED = 3
_BRANCH = re.compile(r"\s*#\s*(else|elif|endif)\b")
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.M)
_MACRO_NAME = re.compile(r"[A-Za-z_]\w*(\([\w, .]*\))?", re.A)


def read(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise MissingFileError(f"{path} cannot be read: {error.strerror}.") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, or pass a binary's bytes.")
    return text


def without_comments(text: str) -> str:
    """With every line and column where it was."""

    def blank(found: re.Match[str]) -> str:
        if found[0][0] != "/":
            return found[0]
        return re.sub(r"[^\n]", " ", found[0]).replace("\n", "\0")

    def restored(line: re.Match[str]) -> str:
        """A directive goes on after a comment's line breaks, so they must be escaped."""
        code = line[0].lstrip(" \t\f\v\0")
        start = line[0].removesuffix(code).replace("\0", "\n")
        end = len(code.rstrip(" \t\n\0")) if code.startswith(("#", "%:")) else 0
        return start + code[:end].replace("\0", "\\\n") + code[end:].replace("\0", "\n")

    return _LOGICAL_LINE.sub(restored, _COMMENTS_AND_STRINGS.sub(blank, text) + "\n")[:-1]


def label(name: object) -> str:
    """A file's name as it can stand in a #line directive and be found again in a log."""
    return re.sub(r"[^\w.+-]", "_", str(name), flags=re.A)


class Assembly:
    """The assembled `text` of a program, and the `files` that went into it."""

    def __init__(
        self, text: str, name: str, defines: Mapping[str, object], folders: Sequence[Path]
    ) -> None:
        self.files: dict[str, str] = {}
        """The text of each file, by the name that the compiler will give it."""
        self._folders = folders
        self._labels: dict[Path, str] = {}
        text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff").partition("\0")[0])
        head = list(map(define, defines, defines.values()))
        self._headers = _NAMED_HEADER.findall("\n".join(head))
        """The macros that name a header, each with that name."""
        self.text = "\n".join([*head, *self._expanded(text, name, ())]) + "\n"

    def _expanded(self, text: str, name: str, inside: tuple[Path, ...]) -> Iterator[str]:
        self.files[name] = text
        yield f'#line 1 "{name}"'
        code, number = without_comments(text) + "\n", 1
        self._headers += _NAMED_HEADER.findall(code)
        for line in _LOGICAL_LINE.findall(code):
            number, joined = number + line.count("\n"), re.sub(_SPLICE, "", line)
            if included := self._header(joined, inside):
                yield from self._included(included, inside)
            else:
                yield _ONCE.sub("", self._with_headers_found(line[:-1], inside))
            # A #line in a branch that is not taken is skipped, so each branch's end needs one too.
            if included or _BRANCH.match(joined):
                yield f'#line {number} "{name}"'

    def _header(self, line: str, inside: tuple[Path, ...]) -> Path | None:
        """A macro with several meanings is left to the compiler, which will not find the file."""
        if not (found := _INCLUDE.match(line)):
            return None
        names = {found[1]} if found[1] else {b for a, b in self._headers if a == found[2]}
        return self._find(names.pop(), inside) if len(names) == 1 else None

    def _with_headers_found(self, line: str, inside: tuple[Path, ...]) -> str:
        return _HAS_INCLUDE.sub(lambda each: "1" if self._find(each[1], inside) else each[0], line)

    def _find(self, name: str, inside: tuple[Path, ...]) -> Path | None:
        places = (
            folder / name for folder in (*(path.parent for path in inside[-1:]), *self._folders)
        )
        return next((place.resolve() for place in places if place.is_file()), None)

    def _included(self, path: Path, inside: tuple[Path, ...]) -> Iterator[str]:
        text = read(path)
        once = bool(_ONCE.search(without_comments(text)))
        if path in inside and (once or path != inside[-1]):  # Its guard would have made it empty.
            return
        if inside.count(path) >= _MOST_NESTED:  # Harmless in a branch that is not taken.
            yield f"#error {label(path.name)} includes itself over {_MOST_NESTED} levels deep"
            return
        name = label(path.name)
        name = self._labels.setdefault(path, name + f"+{len(self.files)}" * (name in self.files))
        guard = f"CLEXPLORE_ONCE_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        yield from [f"#ifndef {guard}", f"#define {guard}"] * once
        yield from self._expanded(text, name, (*inside, path))
        yield from ["#endif"] * once


def define(name: str, value: object) -> str:
    text = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
    if not isinstance(name, str) or not _MACRO_NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot be the name of a define.")
    if re.search(r"[\n\r\0]|/\*|(\\|\?\?/)\s*$", text):
        raise InputError(f"The define {name} must be one line with no comment, not {value!r}.")
    return f"#define {name} {text}"
