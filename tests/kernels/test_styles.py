"""Kernels as real code writes them."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import clexplore as cx

STYLES = Path(__file__).parent / "data" / "styles.cl"
RANDOM = np.random.default_rng(0)


def test_a_tiled_matrix_product(build):
    (a, b), c, tile = RANDOM.normal(size=(2, 24, 24)), np.zeros((24, 24)), cx.local(64)
    product = build(STYLES).product
    product(24, a, b.T, c, tile, tile, global_size=(24, 24), local_size=(8, 8))
    np.testing.assert_allclose(c, a @ b.T, atol=1e-4)
    with pytest.raises(cx.Error, match="local memory"):
        product(24, a, b, c, tile, cx.local(10**9))


def test_a_scan_in_three_kernels(build):
    program, values = build(STYLES), RANDOM.integers(0, 99, 160, np.uint32)
    x, totals = cx.Buffer(values), cx.Buffer(np.zeros(10, np.uint32))
    program.scan_blocks(x, totals)
    program.scan_totals(totals, 10, global_size=1)
    last = program.add_totals(x, totals, global_size=144, global_offset=16)
    np.testing.assert_array_equal(x, np.cumsum(values))
    assert not last.events["bytes"].any()
    assert program.kernels.loc["scan_blocks", "required_size"] == (16, 1, 1)
    assert program.kernels.loc["scan_blocks", "local_memory"] >= 64
    with pytest.raises(cx.Error, match="reqd_work_group_size"):
        program.scan_blocks(x, totals, local_size=8)


@pytest.mark.parametrize(("dtype", "shape"), [("f8", (5, 7)), ("f4", (5, 7, 4)), ("u1", (5, 7, 3))])
def test_an_image_filter(build, dtype, shape):
    image, blurred = RANDOM.integers(0, 255, shape).astype(dtype), np.zeros(shape, dtype)
    build(STYLES).blur(image, blurred, cx.sampler())
    expected = ndimage.uniform_filter1d(image.astype(float), 3, axis=1, mode="nearest")
    np.testing.assert_allclose(blurred, expected, atol=0.51 if dtype == "u1" else 1e-4)


def test_a_parameter_list_with_ifdef_in_three_dimensions(build):
    cells = np.zeros((2, 3, 3), np.int64)
    build(STYLES).place(cells, 3, global_size=(3, 3, 2))
    assert cells.ravel().tolist() == list(range(18))
    build(STYLES, defines={"SCALED": None}).place(
        cells, scale=2**40, width=3, global_size=(3, 3, 2)
    )
    assert cells[1, 2, 2] == 17 * 2**40
