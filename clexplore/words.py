"""Splits a line of options as a shell does, but keeps the backslashes of Windows' paths."""

import re
import shlex
import sys

_KEPT = "\0"


def split_words(line: str, comments: bool = False) -> list[str]:
    """A backslash escapes a quote. Outside Windows it also escapes a space or another backslash."""
    escaped = "\"'" if sys.platform == "win32" else "\"' \t\n\\\\"
    marked = re.sub(rf"(\\[{escaped}])|\\", lambda found: found[1] or _KEPT, line)
    words = shlex.split(marked, comments)
    return [word.replace(_KEPT, "\\") for word in words]
