"""Every public function and ufunc of NumPy agrees with NumPy or is refused by name."""

import functools
import re
import warnings

import numpy as np
import pytest
import scipy.special

import clexplore as cx
from clexplore.errors import UsageError
from tests.helpers import ROOT
from tests.tracing.programs import ROWS, flat


def exactly(found):
    """NumPy gives the sine of a truth value in half precision, which a model does not have."""
    if type(found) is np.ndarray and found.dtype in (np.float16, np.float32):
        raise TypeError(found.dtype)
    return found


CALLS = [
    lambda f, z: f(z),
    lambda f, z: f(z / 4),
    lambda f, z: exactly(f(z > 0)),
    lambda f, z: f((z * 4).astype(int)),
    lambda f, z: f(z.reshape(2, 2)),
    lambda f, z: f(z.reshape(2, 2), axis=1),
    lambda f, z: f(z.reshape(2, 2), axis=0, keepdims=True),
    lambda f, z: f(z, 1),
    lambda f, z: f(z, 2),
    lambda f, z: f(z, -1),
    lambda f, z: f(z, 0.25),
    lambda f, z: f(z, z[::-1] + 0.125),
    lambda f, z: exactly(f(z > 0, z < 1)),
    lambda f, z: f((z * 4).astype(int), 3),
    lambda f, z: f(z.reshape(2, 2), z[::-1].reshape(2, 2) + 0.125),
    lambda f, z: f(z.reshape(2, 2), z[:2]),
    lambda f, z: f(z[:2], z.reshape(2, 2)),
    lambda f, z: f(z.reshape(2, 2), 0, 1),
    lambda f, z: f(z.reshape(1, 2, 2), 1),
    lambda f, z: f(z, (2, 4)),
    lambda f, z: f(z, np.arange(4)),
    lambda f, z: f(z, np.arange(4), axis=0),
    lambda f, z: f(np.arange(4), z),
    lambda f, z: f(z, np.arange(4), z[::-1] + 4),
    lambda f, z: f(z > 0, z, 1),
    lambda f, z: f([z, z * 2]),
    lambda f, z: f([z > 0], [z]),
    lambda f, z: f(np.where(z > 1, np.nan, z)),
    lambda f, z: f(np.where(z > 1, np.inf, z), z),
    lambda f, z: f("i,i", z, z),
    lambda f, z: f.reduce(z[:2]),
    lambda f, z: f.reduce(z.reshape(2, 2), axis=0),
    lambda f, z: f.accumulate(z),
    lambda f, z: f.outer(z, z[:2]),
]
WRITE_FILES = ("save", "savez", "savez_compressed", "savetxt")
IGNORE_Z = ("bitwise_count", "linalg.matrix_rank", "real_if_close")
"""A call of these agrees only because it does not read `z`."""
UNSPECIFIED = ("empty_like",)


def public(module, prefix=""):
    found = ((name, getattr(module, name)) for name in module.__all__)
    return {prefix + name: f for name, f in found if isinstance(f, np.ufunc | type(np.sum))}


SPECIAL = ("erf", "erfc", "ndtr", "ndtri", "expit", "logit", "gamma", "gammaln")
FUNCTIONS = {
    **{name: f for name, f in public(np).items() if name not in WRITE_FILES + UNSPECIFIED},
    **public(np.linalg, "linalg."),
    **{f"scipy.special.{name}": getattr(scipy.special, name) for name in SPECIAL},
    "argsort": lambda *args, **options: np.argsort(*args, **options, stable=True),
}


def plain_answer(function, call):
    """What it returns and what it leaves of its argument, or None if NumPy refuses."""
    try:
        with warnings.catch_warnings(action="error"), np.errstate(all="ignore", divide="raise"):
            return np.array([flat([call(function, z), z]) for z in ROWS.copy()], dtype=float)
    except Exception:
        return None


def agreements(name):
    """How many of the calls agree with NumPy. Any other must be refused."""
    function, count, refusals = FUNCTIONS[name], 0, []
    for call in CALLS:
        if (expected := plain_answer(function, call)) is None:
            continue
        model = cx.model(lambda z, call=call: flat([call(function, z), z]))
        where = f"the call on line {call.__code__.co_firstlineno}"
        try:
            with warnings.catch_warnings(action="ignore", category=cx.ModelWarning):
                found = model(cx.pathwise(ROWS)).run(device="numpy").values("value")
        except UsageError as error:
            assert str(error).startswith(f"line {call.__code__.co_firstlineno} ")
            refusals.append(str(error))
            continue
        if function is scipy.special.gamma:  # At a pole SciPy gave infinity, and now gives NaN.
            found, expected = (np.where(np.isinf(x), np.nan, x) for x in (found, expected))
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14, err_msg=where)
        count += 1
    if refusals and not count:
        assert any(f"{function.__name__}() " in each for each in refusals)
    return count


@functools.cache
def documented():
    """The names in the manual's table of NumPy's and SciPy's functions."""
    manual = (ROOT / "docs" / "models.md").read_text()
    table = manual.partition("## NumPy and SciPy")[2].partition("\n## ")[0]
    names = set()
    for kind, listed in re.findall(r"^\| (.+?) \| `([\w. ]+)`", table, re.MULTILINE):
        names.update("scipy.special." * ("scipy.special" in kind) + each for each in listed.split())
    return names


@pytest.mark.parametrize("name", sorted(FUNCTIONS))
def test_it_agrees_or_is_refused_by_name_and_the_manual_says_which(name):
    works = agreements(name) > 0 and name not in IGNORE_Z
    assert works == (FUNCTIONS[name] in map(FUNCTIONS.get, documented()))


def test_the_manual_lists_only_functions_that_are_tried():
    newer = {"matvec", "vecmat"}  # From NumPy 2.2.
    assert documented() - newer - set(UNSPECIFIED) <= set(FUNCTIONS)


@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.parametrize("form", ["device", "gpu_form"])
def test_every_listed_ufunc_agrees_on_the_device(form, precision, request):
    ufuncs = [FUNCTIONS.get(name) for name in sorted(documented() - {"spacing", "nextafter"})]
    ufuncs = [f for f in ufuncs if isinstance(f, np.ufunc) and not f.signature]
    ufuncs = [
        f for f in ufuncs if f.__name__ not in ("invert", "ldexp") and "bit" not in f.__name__
    ]
    pairs = np.random.default_rng(1).integers(-40, 41, (64, 2)) / 16 + [1 / 64, 0]

    def everything(x):
        return {f.__name__: flat(f(*x[: f.nin])) for f in ufuncs}

    with warnings.catch_warnings(action="ignore"):
        model = cx.model(everything)(cx.pathwise(pairs))
        run = model.run(device=request.getfixturevalue(form), precision=precision)
        expected = list(map(everything, pairs))
    for f in ufuncs:
        found, wanted = run.values(f.__name__), [each[f.__name__] for each in expected]
        np.testing.assert_allclose(
            found,
            wanted,
            1e-5 if precision == "single" else 1e-13,
            1e-7 if precision == "single" else 1e-15,
            err_msg=f.__name__,
        )
