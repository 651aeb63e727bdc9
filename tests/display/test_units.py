import pytest

from clexplore.display.units import estimate_text, size_text, time_text


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (estimate_text(4.477940, 0.005698), "4.4779 ± 0.0057"),
        (estimate_text(1234567.8, 345.6), "1,234,568 ± 346"),
        (estimate_text(1.23456e-12, 2.5e-15), "1.2346e-12 ± 2.5e-15"),
        (estimate_text(2.0, 0.0), "2 ± 0"),
        (estimate_text(2.0, float("nan")), "2"),
        (time_text(0.0999), "99.9 ms"),
        (time_text(0.99999), "1 s"),
        (time_text(4.2e-5), "42 µs"),
        (size_text(432_100_000), "432 MB"),
    ],
)
def test_text(found, expected):
    assert found == expected
