"""Splits a line of options as a shell does, but keeps the backslashes of Windows' paths."""

import re
import shlex
import sys

_KEPT = "\0"


def split_words(line: str, comments: bool = False) -> list[str]:
    """A backslash escapes only a quote or a space, and on Windows not a space."""
    escaped = "\"'" if sys.platform == "win32" else "\"' \t\n"
    words = shlex.split(re.sub(rf"\\(?![{escaped}])", _KEPT, line), comments)
    return [word.replace(_KEPT, "\\") for word in words]
