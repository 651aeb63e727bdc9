import numpy as np
import pytest

import clexplore as cx
from clexplore.examples import SCALE_SOURCE, scale


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16"])
def test_it_equals_numpy_at_every_width_for_a_length_that_does_not_divide(dtype):
    real, imaginary = np.random.default_rng(0).normal(size=(2, 1009))
    is_complex = dtype[0] == "c"
    start = (real + 1j * imaginary if is_complex else real).astype(dtype)
    alpha, beta = np.array([1.3 - 0.4j, 0.7 + 2j] if is_complex else [1.3, 0.7], dtype)
    for width in (1, 2, 4, 8, 16):
        scale(x := start.copy(), alpha, beta, vw=width, wpt=3, wgs=8)
        # NumPy may fuse the multiplications of a complex product.
        np.testing.assert_allclose(
            x, alpha * start + beta, rtol=0, atol=16 * np.finfo(dtype).eps * is_complex
        )


def test_the_general_form_takes_an_offset_and_a_stride():
    x, expected = np.arange(500, dtype="f4"), np.arange(500, dtype="f4")
    cx.program(SCALE_SOURCE).scale(100, 2, 1, x, 5, 3, global_size=64)
    expected[5:305:3] = 2 * expected[5:305:3] + 1
    np.testing.assert_array_equal(x, expected)
