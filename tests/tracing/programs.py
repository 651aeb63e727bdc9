"""Seeded programs over operations, dtypes, views, lists and labels.

A program grows a line at a time. A line stays only if plain NumPy runs it on every row, so nothing
here knows what the tracer can do.
"""

import contextlib
import linecache
import random
import warnings

import numpy as np
import pandas as pd

import clexplore as cx

ROWS = np.random.default_rng(7).integers(-8, 9, (6, 4)) / 4
"""Quarters, so that sums are exact and ties are common."""


def arguments():
    return {
        "w": np.array([0.5, -1.25, 2.0, 0.75]),
        "k": np.array([3, -1, 2, 5]),
        "dates": [0.25, 1.0, 2.5, 3.0],
        "rows": [[1.0, 2.0], [-3.0, 0.5]],
        "curve": pd.Series([0.5, -0.25, 1.5, 2.0], list("abcd")),
        "frame": pd.DataFrame([[1.0, -2.0], [0.5, 4.0]], list("xy"), list("ab")),
        "n": 2,
        "x": 1.5,
    }


def _forms(text):
    return [each.strip() for each in text.replace("\n", ";").split(";") if each.strip()]


EXPRESSIONS = _forms("""
    A + B; A - B; A * B; A / B; A // B; A % B; A ** 2; -A; abs(A); A > B; A <= B; A == B; A != B
    A & B; A | B; A ^ B; ~A; A @ B; A * 2; 2 * A; A + 1; A * 0.5; A > 0; A > 0; A + True; A / 2
    np.maximum(A, B); np.minimum(A, B); np.where(A, B, C); np.where(A > 0, B, 0); np.floor(A)
    np.sign(A); np.clip(A, -1, B); np.round(A); np.fmod(A, B); np.logical_not(A); np.add(A, B)
    np.heaviside(A, B); np.square(A); np.copysign(A, 1); np.divmod(A, B)[0]; np.modf(A)[0]
    A.astype(int); A.astype(bool); A.astype(float); np.full_like(A, 2.75); np.zeros_like(A)
    np.ones_like(A); np.asarray(A); np.array(A); np.array([A, B]); np.array(A, dtype=int)
    A.sum(); np.sum(A); np.sum(A, axis=0); A.mean(); A.max(); np.min(A, axis=-1); A.prod(); A.any()
    np.all(A); A.argmax(); A.cumsum(); np.cumprod(A); np.diff(A); np.diff(A, prepend=0); np.sort(A)
    np.count_nonzero(A); np.median(A); np.argsort(A, kind="stable"); np.ptp(A); A.var()
    np.dot(A, B)
    np.maximum.accumulate(A); np.add.reduce(A); np.subtract.outer(A, B); np.convolve(A, B)
    np.trapezoid(A); np.polyval(A, B); np.average(A); np.percentile(A, 50); np.einsum("i,i", A, B)
    A[A > 0].sum(); A[B > 0].size; np.insert(A, 1, B); np.append(A, B); np.delete(A, 0)
    A; A; A[0]; A[-1]; A[1]; A[:]; A[1:]; A[:2]; A[::-1]; A[::2]; A[[1, 0]]; A[:, 0]; A[None]; A.T
    A.reshape(2, -1); A.ravel(); A.flatten(); A.copy(); np.copy(A); np.transpose(A); np.flip(A)
    np.split(A, 2)[1]; np.einsum("ii->i", A); np.einsum("ij->ji", A); np.squeeze(A); np.roll(A, 1)
    np.atleast_1d(A); np.repeat(A, 2); np.tile(A, 2); np.diag(A); np.tril(A); np.pad(A, 1)
    np.stack([A, B]); np.concatenate([A, B]); np.hstack([A, B]); np.reshape(A, -1); np.take(A, [0])
    list(A); tuple(A); [A, B]; A.tolist(); len(A); sum(A); max(A); A * n; A + [1.0]; [0.5] + A
    A["a"]; A.loc["x"]; A.loc[["b", "a"]]; A.iloc[1]; A.iloc[::-1]; A.to_numpy().copy(); A.abs()
    int(A); float(A); bool(A); round(A); max(A, B); A if B else A[::-1]
""")
STATEMENTS = _forms("""
    A += B; A -= B; A *= B; A *= 2; A /= 2; A //= 2; A %= 2; A @= B; A |= B; A += 1; A **= 2
    A[0] = B; A[-1] = B; A[1] = 3; A[0] = True; A[:] = B; A[1:] = B[:-1]; A[::2] = 0; A[0] += B
    A[...] = B; A[[0, 1]] = B; A[0][1] = B; A[0, 1] = B; A[A < 0] = 0; A[B > 0] *= 2; A[:].fill(1)
    A[0], A[1] = A[1], A[0]; A.sort(); np.add(A, B, out=A); A.append(B); A.reverse(); A.extend(B)
    del A[0]; A.pop(); A["a"] = B; A.iloc[0] = B; A[0] = B > 0
""")


def flat(value):
    """Every number in a value. A table's are in the order of its labels."""
    if isinstance(value, pd.DataFrame):
        return [each for label in sorted(value.columns) for each in flat(value[label])]
    if isinstance(value, pd.Series):
        return [value.loc[label] * 1.0 for label in sorted(value.index)]
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return [len(value) * 1.0] + [each for item in value for each in flat(item)]
    return [value * 1.0]


def function_of(lines, names):
    """The function, with its source where the tracer finds it."""
    body = [*lines, f"return flat([{', '.join(names)}])"]
    source = "\n    ".join([f"def program(z, {', '.join(arguments())}):", *body]) + "\n"
    file = f"<program {hash(source)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    scope = {"np": np, "cx": cx, "flat": flat}
    exec(compile(source, file, "exec"), scope)
    scope["program"].source = source
    return scope["program"]


def copying_on_write():
    """A model follows pandas 3, where what is taken from a table never writes back to it."""
    is_default = int(pd.__version__.partition(".")[0]) >= 3
    return contextlib.nullcontext() if is_default else pd.option_context("mode.copy_on_write", True)


def judged(function):
    """Plain NumPy's answer for each row, or None if it has no plain one."""
    try:
        with copying_on_write(), warnings.catch_warnings(action="error"), np.errstate(all="raise"):
            found = np.array([function(row.copy(), **arguments()) for row in ROWS], dtype=float)
    except Exception:
        return None
    return found if found.shape[1] < 400 and (np.abs(found) < 1e9).all() else None


def program(seed, length=6):
    """A function of `z` and `arguments()`, and its results on `ROWS`."""
    chance, names, lines = random.Random(seed), ["z", *arguments()], []
    while len(lines) < length:
        is_statement = chance.random() < 0.35
        line = chance.choice(STATEMENTS if is_statement else EXPRESSIONS)
        for letter in "ABC":
            line = line.replace(letter, chance.choice(names + names[9:] * 3 + ["z"] * 2))
        new = [] if is_statement else [f"v{len(lines)}"]
        longer = [*lines, " = ".join([*new, line])]
        if judged(function_of(longer, names + new)) is not None:
            lines, names = longer, names + new
    function = function_of(lines, names)
    return function, judged(function)
