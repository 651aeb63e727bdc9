import numpy as np
import pytest

import clexplore as cx
from clexplore.compiler.library import comment
from clexplore.compiler.slots import allocate
from clexplore.examples import asian, put, swap_cva
from tests.helpers import kernel_lines, price


def interpreted(model):
    return model.run(paths=2, device="numpy")


def loops(run):
    return sum("for (" in line for line in kernel_lines(run))


@cx.model
def vector_asian(spot=100.0, strike=100.0, rate=0.05, vol=0.2, steps=252):
    dt = 1 / steps
    s = spot * np.exp(np.cumsum((rate - vol**2 / 2) * dt + vol * np.sqrt(dt) * cx.normal(steps)))
    return np.exp(-rate) * np.maximum(s.mean() - strike, 0)


def test_array_code_fuses_into_one_loop_with_no_scratch():
    short, long = interpreted(vector_asian(steps=25)), interpreted(vector_asian(steps=2520))
    assert len(kernel_lines(long)) <= 2 * len(kernel_lines(short))
    assert loops(long) == 1
    assert not any("stash" in line for line in kernel_lines(long))
    assert price(vector_asian.run(paths=1000)) == pytest.approx(
        price(asian.run(paths=1000)), rel=1e-12
    )


def test_loops_nest_even_when_the_inner_length_varies():
    @cx.model
    def triangle(dates=40):
        x, totals = 0.0, []
        for date in range(dates):
            x = x + cx.normal()
            totals.append(sum(np.exp(-0.01 * (j + date + 0.5) * x) for j in range(30 + date)))
        return totals

    assert len(kernel_lines(interpreted(triangle(80)))) == len(
        kernel_lines(interpreted(triangle(20)))
    )
    expected = triangle.run(paths=50, device="numpy").summary["mean"]
    np.testing.assert_allclose(triangle.run(paths=50).summary["mean"], expected, rtol=1e-12)


def test_code_that_does_not_fold_is_cut_into_parts():
    shapes = [np.sqrt, np.square, np.negative, np.abs, lambda x: x + 0.5, lambda x: 1 / (1 + x * x)]
    choices = np.random.default_rng(0).integers(len(shapes), size=700).tolist()

    @cx.model
    def portfolio():
        x, total = cx.uniform(), 0.0
        for choice in choices:
            x = np.minimum(shapes[choice](abs(x)), 2)
            total += x
        return total

    run = portfolio.run(paths=100)
    assert len(run.parts) > 1
    assert price(run) == pytest.approx(price(portfolio.run(paths=100, device="numpy")), rel=1e-9)


def test_independent_regressions_share_a_part_and_nested_ones_do_not():
    assert swap_cva.run(paths=100, device="numpy").parts["regressions"].tolist() == [9, 0]
    assert put(dates=4).run(paths=100, device="numpy").parts["regressions"].tolist() == [1, 1, 1, 0]


def test_equal_work_is_merged_and_dead_work_dropped():
    @cx.model
    def wasteful(vol=0.2):
        z = cx.normal()
        np.sin(z)
        return np.exp(vol * z) + np.exp(vol * z)

    assert interpreted(wasteful).ssa["op"].tolist() == [
        "parameter",
        "normal",
        "multiply",
        "exp",
        "add",
    ]


def test_numbers_stay_out_of_the_source_even_when_they_coincide():
    def source(a, b):
        return interpreted(cx.model(lambda: (z := cx.normal()) * a + z * b)).source

    assert source(float("0.75"), float("0.75")) == source(0.123, 4.56)
    assert "0.123" not in source(0.123, 4.56)


def test_source_has_the_users_line_beside_its_code():
    lines = [line.strip() for line in kernel_lines(interpreted(asian))]
    at = next(number for number, line in enumerate(lines) if line.endswith("total += s"))
    assert lines[at].startswith("// line ")
    assert " + " in "".join(lines[at + 1 : at + 3])


@pytest.mark.parametrize(
    "text", ["a */ b /* c", "ends in \\", "trigraph ??/", "two\nlines\r", "\\ \\  "]
)
def test_a_comment_stays_one_comment(text):
    line = comment(text)
    assert len(line.splitlines()) == 1
    assert not line.endswith("\\")
    assert not any(danger in line[2:] for danger in ("*/", "/*", "??/"))


def test_hostile_text_in_a_model_builds():
    model = cx.model(lambda: {"*/ <script> é": cx.uniform() * 0 + 2})  # */ #error ??/ \
    assert price(model.run(paths=10)) == 2


def test_slots_are_reused_only_after_the_last_read():
    assert allocate({"a": (0, 2), "b": (2, 5), "c": (3, 4), "d": (5, 6)}) == {
        "a": 0,
        "b": 1,
        "c": 0,
        "d": 0,
    }


def test_an_adjoint_recomputes_what_is_cheap_and_stores_recurrences():
    model = swap_cva(zero_rates=np.full(20, 0.03), accrual=0.5)
    run = model.run(paths=1000, greeks=True)
    # For each date: the draw, the state, the regressand, and the adjoint's regressand.
    assert run.parts["kept"].sum() <= 4 * 20 + 10
    expected = model.run(paths=1000, greeks=True, device="numpy").greeks["value"]
    np.testing.assert_allclose(run.greeks["value"], expected, rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize(
    ("before", "each", "skipped"),
    [(0, 1, 0), (3, 2, 0), (1, 3, 0), (0, 2, 1), (1, 1, 4)],
)
@pytest.mark.parametrize("mixed", [False, True])
def test_draws_in_a_loop_keep_their_numbers_at_every_phase(before, each, skipped, mixed):
    @cx.model
    def walk():
        total = cx.normal(before).sum() if before else 0.0
        for _ in range(70):
            total = 0.9 * total + cx.normal(each + skipped)[:each].sum() * (
                cx.uniform() if mixed else 1
            )
        return total + cx.normal()

    run = walk.run(paths=50)
    np.testing.assert_allclose(
        run.values(), walk.run(paths=50, device="numpy").values(), atol=1e-12
    )
    if not (mixed or skipped):
        assert not any("draw_normal(&draws, row" in line for line in kernel_lines(run))
