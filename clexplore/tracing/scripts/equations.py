"""Small linear systems whose entries are statistics, such as normal equations or a covariance."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clexplore.errors import InputError
from clexplore.tracing.arrays import as_array, shape_of
from clexplore.tracing.recorder import here

_MOST_ROWS = 16


def _square(a: Any) -> Any:
    shape = shape_of(a := as_array(a))
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] > _MOST_ROWS:
        raise InputError(
            f"{here()}: a matrix of statistics must be square, with at most {_MOST_ROWS} rows, and "
            f"this has shape {shape}."
        )
    return a.astype(float)


def _solve(a: Any, b: Any) -> Any:
    """Gauss-Jordan elimination. Each pivot is the largest that is left in its column."""
    rows = list(np.column_stack([_square(a), b]))
    for at in range(len(rows)):
        for other in range(at + 1, len(rows)):
            swaps, pair = abs(rows[other][at]) > abs(rows[at][at]), (rows[other], rows[at])
            rows[at], rows[other] = np.where(swaps, *pair), np.where(swaps, *pair[::-1])
        pivot = rows[at] / rows[at][at]
        rows = [pivot if i == at else row - row[at] * pivot for i, row in enumerate(rows)]
    return np.stack(rows)[:, len(rows) :].reshape(shape_of(b))


def _cholesky(a: Any) -> Any:
    rest, columns = _square(a), []
    for at in range(len(rest)):
        columns.append(np.where(np.arange(len(rest)) < at, 0, rest[at] / np.sqrt(rest[at, at])))
        rest = rest - np.outer(columns[-1], columns[-1])
    return np.column_stack(columns)


FUNCTIONS: dict[object, Callable[..., Any]] = {
    np.linalg.solve: _solve,
    np.linalg.inv: lambda a: _solve(a, np.eye(len(a))),
    np.linalg.cholesky: _cholesky,
}
"""For arguments that have no axis of paths, and are known only after a pass over them."""
