"""The quantile of a gamma distribution, and its slope in the shape, on every form of device."""

import dataclasses

import numpy as np
import pytest
from scipy import integrate, special, stats

from clexplore.tracing.values import apply
from tests.helpers import as_gpu, on_data

SHAPES = [0.05, 0.2, 0.5, 1, 1.5, 3, 10, 29, 31, 100, 1999, 2001, 1e4, 2e5]
TAIL = np.geomspace(2.0**-33, 0.5, 60)
UNIFORMS = np.concatenate([TAIL, 1 - TAIL, np.linspace(0.01, 0.99, 40)])


def logs_and_slopes(uniforms, shapes, **settings):
    def both(u, a):
        return [apply("log_gamma_ppf", u, a), apply("log_gamma_slope", u, a)]

    return on_data(both, uniforms, shapes, **settings).T


@pytest.fixture(scope="module")
def forms(device, gpu_form):
    plain = dataclasses.replace(device, programs={})
    plain.double = False
    plain_gpu = as_gpu(plain)
    plain_gpu.double = False
    return {"cpu": device, "gpu": gpu_form, "numpy": "numpy", "f4": plain, "f4 gpu": plain_gpu}


@pytest.mark.parametrize(
    ("form", "precision", "tolerance"),
    [
        ("cpu", "double", 2e-11),
        ("gpu", "double", 2e-11),
        ("numpy", "double", 2e-11),
        ("cpu", "single", 1e-6),
        ("gpu", "single", 1e-6),
        ("f4", "single", 3e-4),
        ("f4 gpu", "single", 3e-4),
    ],
)
def test_quantiles_and_slopes_equal_scipys(forms, form, precision, tolerance):
    a, u = (each.ravel() for each in np.meshgrid(SHAPES, UNIFORMS))
    if precision == "single":
        a, u = (each.astype("f4").astype(float) for each in (a, np.minimum(u, 1 - 2.0**-24)))
    found, slopes = logs_and_slopes(u, a, device=forms[form], precision=precision)
    below, exact, above = (np.log(special.gammaincinv(a * k, u)) for k in (1 - 1e-4, 1, 1 + 1e-4))
    assert (abs(found - exact) / np.maximum(-exact, 1)).max() < tolerance
    np.testing.assert_allclose(slopes, (above - below) / (2e-4 * a), rtol=max(3 * tolerance, 1e-6))


@pytest.mark.parametrize("shape", [1e6, 1e9])
def test_a_huge_shape_has_the_tails_that_quadrature_gives(either, shape):
    """SciPy's own quantile drifts in the lower tail here."""
    uniforms = np.array([2.0**-33, 1e-6, 0.3])
    logs, _ = logs_and_slopes(uniforms, np.full(3, shape))

    def mass_below(end):
        def density(z):
            return np.exp(shape * (z / shape**0.5 - np.expm1(z / shape**0.5)))

        return integrate.quad(density, -12, end, epsabs=0, epsrel=1e-9)[0]

    masses = [mass_below((each - np.log(shape)) * shape**0.5) for each in logs]
    np.testing.assert_allclose(np.divide(masses, mass_below(12)), uniforms, rtol=1e-8)


@pytest.mark.parametrize(("form", "tolerance"), [("cpu", 1e-13), ("numpy", 1e-13), ("f4", 1e-5)])
def test_a_quantile_too_small_for_a_double_has_its_logarithm(forms, form, tolerance):
    """There P = x^a / gamma(a + 1), and log gamma(a + 1) is nearly -0.577 a."""
    u, a = np.array([2.0**-30, 0.5, 1 - 2.0**-10]), np.full(3, 2.0**-26)
    precision = "single" if form == "f4" else "double"
    found, slopes = logs_and_slopes(u, a, device=forms[form], precision=precision)
    exact = np.log(u) / a - np.euler_gamma + a * np.pi**2 / 12
    np.testing.assert_allclose(found, exact, rtol=tolerance)
    np.testing.assert_allclose(slopes, -np.log(u) / a**2, rtol=max(tolerance, 1e-9))


@pytest.mark.parametrize(("form", "tolerance"), [("cpu", 1e-11), ("f4", 1e-4)])
def test_the_rare_large_draws_of_a_tiny_shape(forms, form, tolerance):
    q, a = (
        each.ravel() for each in np.meshgrid(2.0 ** -np.arange(14, 25), 2.0 ** -np.arange(5, 20))
    )
    precision = "single" if form == "f4" else "double"
    found, _ = logs_and_slopes(1 - q, a, device=forms[form], precision=precision)
    exact = np.log(special.gammainccinv(a, q))
    np.testing.assert_allclose(found, exact, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("form", "precision", "tolerance"),
    [("cpu", "double", 1e-11), ("numpy", "double", 1e-11), ("f4 gpu", "single", 1e-5)],
)
def test_the_slope_in_nonc_is_a_ratio_of_scipys_densities(forms, form, precision, tolerance):
    grid = np.meshgrid([0.01, 0.5, 0.999999], [0.1, 1, 3, 200], [0, *np.geomspace(1e-3, 1e4, 30)])
    level, df, nonc = (each.ravel() for each in grid)
    x = np.maximum(stats.ncx2.ppf(level, df, nonc), 1e-20)
    settings = {"device": forms[form], "precision": precision}
    found = on_data(lambda *each: apply("non_central_slope", *each), x, df, nonc, **settings)
    exact = stats.ncx2.pdf(x, df + 2, nonc) / stats.ncx2.pdf(x, df, nonc)
    np.testing.assert_allclose(found, exact, rtol=tolerance)


def test_a_quantile_does_not_depend_on_its_neighbours():
    a, u = (each.ravel() for each in np.meshgrid(SHAPES, UNIFORMS, indexing="ij"))
    order = np.random.default_rng(1).permutation(len(a))
    shuffled = logs_and_slopes(u[order], a[order])
    np.testing.assert_array_equal(shuffled, logs_and_slopes(u, a)[:, order])
