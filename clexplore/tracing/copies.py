"""`np.asarray(table)` of known numbers, which NumPy does not copy.

A plain copy suits any library, so that is tried first. If either of the two is then written to,
the model is traced again, and the table itself is given.
"""

from typing import Any, NamedTuple

import numpy as np

from clexplore.tracing import storage
from clexplore.tracing.arrays import Array
from clexplore.tracing.recorder import Recorder


class _Copy(NamedTuple):
    table: Array
    numbers: Any
    digest: int
    last_write: object


def _last_write(recorder: Recorder, table: Array) -> object:
    return recorder.kinds.get(id(storage.root_of(table.view)))


def as_plain(recorder: Recorder, table: Array) -> object:
    if recorder.copies is None:
        return table
    if id(table) not in recorder.copies:
        numbers = np.asarray(table)
        made = _Copy(table, numbers, hash(numbers.tobytes()), _last_write(recorder, table))
        recorder.copies[id(table)] = made
    return recorder.copies[id(table)].numbers


def have_parted(recorder: Recorder) -> bool:
    """Whether a table or its copy has changed since the copy was made."""
    return any(
        recorder.rebound
        or hash(numbers.tobytes()) != digest
        or _last_write(recorder, table) is not last_write
        for table, numbers, digest, last_write in (recorder.copies or {}).values()
    )
