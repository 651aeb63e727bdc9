import numpy as np
import pytest

import clexplore as cx

LENGTH = 3_000_000
GRID = np.linspace(0, 1, LENGTH)
HEIGHTS = np.sin(40 * GRID)
POINTS = np.random.default_rng(3).uniform(-0.1, 1.1, 200)
READS = {
    "index": lambda u, xs, ys: ys[int(np.clip(u, 0, 1) * (LENGTH - 1))],
    "interp": lambda u, xs, ys: np.interp(u, xs, ys),
    "searchsorted": lambda u, xs, ys: np.searchsorted(xs, u),
    "computed": lambda u, xs, ys: np.interp(u, xs, np.exp(ys) * 2),
}


@pytest.mark.parametrize(
    ("name", "as_parameters"), list(zip(READS, [False, True] * 2, strict=True))
)
def test_a_table_of_millions_is_read(name, as_parameters):
    read, points = READS[name], cx.pathwise(POINTS)
    if as_parameters:
        model = cx.model(read)(points, GRID, HEIGHTS)
    else:
        model = cx.model(lambda u: read(u, GRID, HEIGHTS))(points)
    expected = [read(u, GRID, HEIGHTS) for u in POINTS[:20]]
    assert model.run().values("value")[:20] == pytest.approx(expected, rel=1e-9)
