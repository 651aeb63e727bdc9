"""The kind of an array, and what becomes of a value that is converted to it or stored in it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clexplore.errors import UsageError
from clexplore.tracing import storage
from clexplore.tracing.arrays import Array, Traced, depends_on_path, kind_of, samples
from clexplore.tracing.broadcasting import elementwise
from clexplore.tracing.casts import FLOAT, INT, KINDS, cast, is_whole
from clexplore.tracing.operators import handles
from clexplore.tracing.recorder import Recorder, active, here
from clexplore.tracing.values import PathValue


def kind_for(dtype: DTypeLike) -> str:
    kind = np.dtype(dtype).kind.replace("u", INT)
    if kind not in KINDS:
        raise UsageError(f"{here()}: a model computes with real numbers, not {np.dtype(dtype)}.")
    if (recorder := active.get()) and recorder.front:
        warn_if_it_wraps(recorder, dtype)
    return kind


def warn_if_it_wraps(recorder: Recorder, dtype: DTypeLike) -> None:
    """A script was written for NumPy, and may rely on the range of a small or unsigned type."""
    own = np.dtype(dtype)
    if own.kind == "u" or (own.kind == INT and own.itemsize < 4):
        ends = np.iinfo(own.name)
        recorder.warnings.setdefault(
            f"{here()}: in NumPy, {own} wraps round outside {ends.min:,} to {ends.max:,}. Here it "
            "does not. Use int, and write % where it should wrap."
        )


def as_kind(value: Any, kind: str) -> Traced:
    """Always a new array."""
    return elementwise(partial(cast, kind=kind), value)


@handles(np.astype)
def _astype(_: object, args: Sequence[Any], options: dict[str, object]) -> Traced:
    value, dtype = args
    if options.get("copy") is False and kind_of(value) == kind_for(dtype):
        return value  # type: ignore[no-any-return]
    return as_kind(value, kind_for(dtype))


def fit_to_store(recorder: Recorder, array: Array, value: Any) -> Any:
    """The value as `array` holds it. Among integers a fraction is kept, where NumPy drops it."""
    root, kind = storage.root_of(array.view), kind_of(array)
    # The cells cannot show the array's kind for ever: a loop that is traced once replaces them.
    recorder.kinds[id(root)] = kind, root
    if id(root) in recorder.sometimes_whole and not _are_whole(recorder, value):
        recorder.warnings.setdefault(
            f"{here()}: in some rounds NumPy's array holds integers or truth values, and would "
            "drop the fraction. Here it keeps it. Give the array one type in all rounds."
        )
    if kind_of(value) == kind:
        return value
    if kind != INT or kind_of(value) != FLOAT or _are_whole(recorder, value):
        return as_kind(value, kind)
    recorder.warnings.setdefault(
        f"{here()}: in NumPy this array holds integers, and would drop the fraction. Here it keeps "
        "it. Make the array of floats, or store np.trunc(x)."
    )
    return value


def _are_whole(recorder: Recorder, value: Any) -> bool:
    """For known numbers, the trace then holds only while they stay whole."""

    def is_one(x: Any) -> Any:
        return is_whole(recorder, x.node) if type(x) is PathValue else x == np.floor(x)

    if depends_on_path(value):
        return all(map(is_one, samples(value)))
    flags: Any = elementwise(is_one, value)
    return bool(np.all(flags))
