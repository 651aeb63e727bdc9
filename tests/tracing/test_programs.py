"""A program gives what plain NumPy and pandas give on each row, or is refused at its line."""

import warnings

import numpy as np
import pytest

import clexplore as cx
from tests.tracing.programs import ROWS, arguments, program


def agrees(seed, device):
    """False if the program is refused, or warned about. A wrong number fails."""
    function, expected = program(seed)
    try:
        with warnings.catch_warnings(action="error", category=cx.ModelWarning):
            run = cx.model(function)(cx.pathwise(ROWS), **arguments()).run(device=device)
    except (cx.Error, cx.ModelWarning) as error:
        assert str(error).startswith("line "), function.source
        return False
    np.testing.assert_allclose(run.values("value"), expected, 1e-9, 1e-12, err_msg=function.source)
    return True


@pytest.mark.parametrize("first", range(0, 600, 100))
def test_in_the_interpreter(first):
    assert sum(agrees(seed, "numpy") for seed in range(first, first + 100)) >= 85


@pytest.mark.parametrize("form", ["device", "gpu_form"])
def test_on_the_device(form, request):
    assert sum(agrees(seed, request.getfixturevalue(form)) for seed in range(600, 612)) >= 9
