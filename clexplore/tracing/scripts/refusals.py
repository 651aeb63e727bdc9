"""The errors for what a script cannot do. Each names the line and the remedy."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from clexplore.graph.ssa import Line
from clexplore.tracing.recorder import current, here


def refusal(problem: str, remedy: str, line: Line | None = None) -> Exception:
    """The script's own `except` cannot swallow it."""
    line = line or here()
    if not line.text:
        remedy += " A script is followed through its source, so define it in a file or a cell."
    return current("A script").flow.refusal(f"{line}: {problem}. {remedy}")


def bound(
    function: Callable[..., Any], what: str, args: Sequence[Any], options: Mapping[str, Any]
) -> inspect.BoundArguments:
    """Our forms of a library's functions may take fewer arguments than those do."""
    try:
        return inspect.signature(function).bind(*args, **options)
    except TypeError as error:
        raise refusal(f"{what} does not take these arguments", f"({error}.)") from None


def mixing(what: str) -> Exception:
    return refusal(
        f"{what} mixes paths or singles one out, and each path is computed alone",
        "Use another axis, a mask, or a statistic such as mean() or np.percentile. For anything "
        "else, return the array and do that outside the function.",
    )


def no_length() -> Exception:
    return refusal(
        "a statistic is known only after a pass over the paths, so it cannot be a length",
        "Give each path a fixed number that is enough, or loop: for k in range(counts.max()).",
    )


def loop_over_paths() -> Exception:
    return refusal(
        "Python asks for the paths one by one here, or for their count as a plain number",
        "Write the step on whole arrays. Or make the loop's body a function of one path, for "
        "cx.model.",
    )
