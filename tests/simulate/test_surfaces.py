"""Curves and surfaces at points that differ by path, against SciPy."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline, PchipInterpolator, RegularGridInterpolator

import clexplore as cx
from tests.helpers import on_data

RANDOM = np.random.default_rng(1)
XS, YS, ZS = np.array([0, 0.3, 1, 2.5]), np.array([-1.0, 0.5, 2]), np.array([0.0, 1])
HEIGHTS, TABLE, CUBE = np.array([1, 3, 2.5, 1]), RANDOM.random((4, 3)), RANDOM.random((4, 3, 2))
X = np.concatenate([RANDOM.uniform(-1, 3.5, 200), XS, [np.nan, 1]])
Y = np.concatenate([RANDOM.uniform(-2, 3, 200), YS, [0, 0, np.nan]])

pytestmark = pytest.mark.filterwarnings("ignore:.*NaN:clexplore.ModelWarning")


def flat_beyond(x, y, xs=XS, ys=YS, table=TABLE):
    points = np.clip(x, xs[0], xs[-1]), np.clip(y, ys[0], ys[-1])
    return RegularGridInterpolator((xs, ys), table, bounds_error=False)(points)


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-14), ("single", 1e-6)])
def test_interp2_is_bilinear_and_flat_beyond_the_edges(either, precision, tolerance):
    x, y = np.append(X, [np.inf, 1]), np.append(Y, [0, -np.inf])

    def surfaces(x, y):
        return [cx.interp2(*point, XS, YS, TABLE) for point in [(x, y), (0.7, y), (x, 9)]]

    expected = [flat_beyond(x, y), flat_beyond(0.7, y), flat_beyond(x, 9)]
    found = on_data(surfaces, x, y, precision=precision)
    np.testing.assert_allclose(found.T, expected, atol=tolerance)
    np.testing.assert_allclose(cx.interp2(x, y, XS, YS, TABLE), expected[0], atol=1e-14)


def test_interp2_on_small_large_and_path_dependent_tables(either):
    xs, ys, large = np.linspace(0, 2, 1500), np.linspace(0, 1, 4), RANDOM.random((1500, 4))

    def surfaces(x, y):
        return [
            cx.interp2(x, y, [1.0], YS, TABLE[:1]),
            cx.interp2(x, y, ZS, ZS, TABLE[:2, :2].tolist()),
            cx.interp2(x, y, xs, ys, large),
            cx.interp2(x, y, XS, YS, TABLE * x),
        ]

    x, y = X[:-2], Y[:-2]
    expected = [np.interp(y, YS, TABLE[0]), flat_beyond(x, y, ZS, ZS, TABLE[:2, :2])]
    expected += [flat_beyond(x, y, xs, ys, large), x * flat_beyond(x, y)]
    np.testing.assert_allclose(on_data(surfaces, x, y).T, expected, atol=1e-12)
    assert cx.interp2(5, 0.5, [1.0], YS, TABLE[:1]) == TABLE[0, 1]


def differences(function, value, step=1e-6):
    bumps = step * np.eye(np.size(value)).reshape(-1, *np.shape(value))
    return [(function(value + each) - function(value - each)) / (2 * step) for each in bumps]


def test_interp2_has_greeks_for_its_point_its_grid_and_its_table(either):
    x, y = X[:200], Y[:200]

    @cx.model
    def surface(shift=0.1, xs=XS, table=TABLE, x=cx.pathwise(x), y=cx.pathwise(y)):
        return cx.interp2(x + shift, y - shift, xs, YS, table)

    expected = [
        *differences(lambda shift: flat_beyond(x + shift, y - shift).mean(), 0.1),
        *differences(lambda xs: flat_beyond(x + 0.1, y - 0.1, xs).mean(), XS),
        *differences(lambda table: flat_beyond(x + 0.1, y - 0.1, table=table).mean(), TABLE),
    ]
    greeks = surface.run(greeks=True).greeks
    assert (greeks["method"] == "adjoint").all()
    np.testing.assert_allclose(greeks["value"], expected, atol=1e-8)


SPLINE, PCHIP = CubicSpline(XS, HEIGHTS), PchipInterpolator(XS, HEIGHTS)
PERIODIC = CubicSpline(XS, HEIGHTS, bc_type="periodic")
SHORT, BOUNDED = CubicSpline(ZS, [1, 3]), PchipInterpolator(XS, HEIGHTS, extrapolate=False)
EXTENDED = RegularGridInterpolator((XS, YS), TABLE, bounds_error=False, fill_value=None)
FILLED = RegularGridInterpolator((XS[::-1], YS), TABLE, bounds_error=False, fill_value=-1.0)
SOLID = RegularGridInterpolator((XS, YS, ZS), CUBE, bounds_error=False)


def scipys(x, y):
    curves = [SPLINE(x), PCHIP(x), PERIODIC(x), SHORT(x), BOUNDED(x), SPLINE(x, extrapolate=False)]
    derived = [SPLINE(x, 1), SPLINE(x, nu=3), PCHIP.antiderivative()(x)]
    grids = [EXTENDED((x, y)), EXTENDED(np.stack([x, y], -1)[None])[0], FILLED((x, y))]
    return [*curves, *derived, *grids, SOLID((x, y, 0.25))]


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-12), ("single", 2e-5)])
def test_scipys_interpolators_give_scipys_values(either, precision, tolerance):
    x, y = (each.astype("f4").astype(float) for each in (X, Y))
    found = on_data(scipys, x, y, precision=precision)
    np.testing.assert_allclose(found.T, scipys(x, y), atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("kind", [CubicSpline, PchipInterpolator])
def test_a_curve_has_greeks_for_its_point_and_its_nodes(kind):
    x = X[:200]

    @cx.model
    def curve(shift=0.1, heights=HEIGHTS, x=cx.pathwise(x)):
        return kind(XS, heights)(x + shift)

    by_node = differences(lambda heights: kind(XS, heights)(x + 0.1).mean(), HEIGHTS)
    greeks = curve.run(greeks=True).greeks
    assert greeks["method"].iloc[0] == "adjoint"
    expected = [kind(XS, HEIGHTS)(x + 0.1, 1).mean(), *by_node]
    np.testing.assert_allclose(greeks["value"], expected, rtol=1e-5)


def test_a_regular_grid_has_greeks_for_its_point_and_its_nodes():
    def surface(shift, table, x, y):
        grid = RegularGridInterpolator((XS, YS), table, bounds_error=False, fill_value=None)
        return grid((x + shift, y))

    x, y = X[:200], Y[:200]
    expected = [
        *differences(lambda shift: surface(shift, TABLE, x, y).mean(), 0.1),
        *differences(lambda table: surface(0.1, table, x, y).mean(), TABLE),
    ]
    run = cx.model(surface)(0.1, TABLE, cx.pathwise(x), cx.pathwise(y)).run(greeks=True)
    np.testing.assert_allclose(run.greeks["value"], expected, atol=1e-8)


def test_a_point_out_of_bounds_raises_as_in_scipy(either):
    strict, inside = RegularGridInterpolator((XS, YS), TABLE), np.array([0.0, 1, 2])
    found = on_data(lambda x: strict((x, x)), inside)
    np.testing.assert_allclose(found, strict((inside, inside)))
    with pytest.raises(ValueError, match="outside the grid"):
        on_data(lambda x: strict((x, x)), inside + 0.1)


NEAREST = RegularGridInterpolator((XS, YS), TABLE, method="nearest")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: cx.interp2(x, x, XS, YS, TABLE.T), r"grids of 4 and 3 points"),
        (lambda x: cx.interp2(x, x, XS[::-1], YS, TABLE), "increasing order"),
        (lambda x: cx.interp2(x, x, XS + x, YS, TABLE), "cannot differ by path"),
        (lambda x: CubicSpline(XS, TABLE)(x), "one real curve"),
        (lambda x: NEAREST((x, x)), "must be linear"),
        (lambda x: EXTENDED((x, x, x)), "2 axes"),
        (lambda x: EXTENDED([x, x, x]), "2 axes"),
    ],
)
def test_a_misuse_is_refused(function, message):
    with pytest.raises(cx.Error, match=message):
        on_data(function, ZS)
