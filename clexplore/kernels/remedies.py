"""Says what a failed build lacks: a define, or a function that the device does not have."""

import re
from collections.abc import Iterator

from clexplore.runtime.programs import as_written

_UNDECLARED = re.compile(
    r"(?:undeclared identifier|unknown type name) '([A-Z_][A-Z\d_]*)'"
    r"|'([A-Z_][A-Z\d_]*)' : undeclared identifier"
)
_UNRESOLVED = re.compile(
    r"(?:Cannot find symbol|Unresolved extern function|undefined (?:reference to|symbol:)"
    r"|Symbols not found: \[|unimplemented function\(s\) used:|unresolved external symbol)"
    r"\s*[`']?(\w+)"
)
"""As PoCL, NVIDIA, AMD and Intel put it."""
_FEATURES = {
    r"(read|write|get)_image": "that kind of image",
    r"atom_": "64-bit atomics (cl_khr_int64_base_atomics)",
    r"atomic_": "that kind of atomic",
    r"(intel_|get_(\w+_)?)?sub_group": "those sub-group functions (cl_khr_subgroups)",
    r"work_group_": "work-group collective functions",
    r"\w*_pipe": "pipes",
    r"enqueue_|ndrange_|get_default_queue": "device-side enqueue",
    r"to_(global|local|private)|get_fence": "the generic address space",
}
_STRINGS_AND_ATTRIBUTES = re.compile(r'"(?:\\.|[^"\\\n])*"|__attribute__\s*\(\(.*?\)\)', re.S)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\s*define\s+(\w+))?((?:\\\n|.)*)", re.M)


def missing_defines(log: str) -> list[str]:
    """A sentence, if the compiler does not know some names in capitals."""
    names = list(dict.fromkeys(first or second for first, second in _UNDECLARED.findall(log)))
    if not names:
        return []
    example = ", ".join(f"{name!r}: ..." for name in names)
    return [
        f"If {' or '.join(names)} is a define, it has no value. Pass defines={{{example}}}, or "
        f"-D {names[0]}=... in a cell."
    ]


def missing_functions(log: str, text: str, device: str) -> Iterator[str]:
    """A sentence for each function that could not be linked."""
    for symbol in dict.fromkeys(_UNRESOLVED.findall(log)):
        mangled = re.match(r"_Z(\d+)(\w+)", symbol)
        name = as_written(mangled[2][: int(mangled[1])] if mangled else symbol).lstrip("_")
        feature = next((each for start, each in _FEATURES.items() if re.match(start, name)), None)
        if feature:
            cause = f"{device} does not have {feature}"
        elif mangled:
            cause = f"neither the program nor {device} defines it for those types"
        else:
            cause = "it is declared and never defined (an `inline` function also needs `static`)"
        users = _kernels_using(text, name)
        subject = f"The kernel {', '.join(users)}" if users else "A kernel"
        yield (
            f"{subject} cannot be linked: it calls {name}, and {cause}. A program is linked as "
            "a whole, so its other kernels need that one to be changed or left out."
        )


def _kernels_using(text: str, name: str) -> list[str]:
    """Directly, or through functions and macros."""
    text = _STRINGS_AND_ATTRIBUTES.sub(" ", text)
    uses = {macro: set(re.findall(r"\w+", body)) for macro, body in _DIRECTIVE.findall(text)}
    kernels, macros = [], set(uses)
    for head, body in _definitions(_DIRECTIVE.sub("", text)):
        if called := re.search(r"(\w+)\s*\([^;]*$", head):
            uses.setdefault(called[1], set()).update(re.findall(r"\w+", body))
            kernels += [called[1]] * bool(re.search(r"\b(__)?kernel\b[^;]*$", head))
    reached = {name}
    while more := {user for user, words in uses.items() if words & reached} - reached:
        reached |= more
    return [each for each in kernels if each in reached and each not in macros]


def _definitions(code: str) -> Iterator[tuple[str, str]]:
    """What stands before each outermost pair of braces, and what inside."""
    depth = start = opening = 0
    for brace in re.finditer(r"[{}]", code):
        opening = brace.start() if not depth else opening
        depth = max(depth + (1 if brace[0] == "{" else -1), 0)
        if not depth:
            yield code[start:opening], code[opening : brace.start()]
            start = brace.end()
