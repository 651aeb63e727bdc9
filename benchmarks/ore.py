"""ORE's put through its calculation interface, its largest test case, and the generators."""

import numpy as np

import clexplore as cx
from benchmarks.measure import describe, timed
from clexplore.ore import Context, Settings
from clexplore.ore import OpCode as Op

ORE_SECONDS = 1.2
"""The faster end of ORE 1.8.17's own times for this put on two cores. It is not run here."""


def record_put(context, log_spot, drift, shock, strike, zero, one, *discounts):
    """The operations that ORE's scripted trade engine emits for a Bermudan put."""

    def apply(code, *args):
        return context.apply_operation(code, args)

    spots, level = [], log_spot
    for variate in context.create_input_variates(1, len(discounts))[0]:
        level = apply(Op.Add, apply(Op.Add, level, apply(Op.Mult, shock, variate)), drift)
        spots.append(apply(Op.Exp, level))
    value = None
    for spot, discount in zip(spots[::-1], discounts[::-1], strict=True):
        payoff = apply(Op.Mult, apply(Op.Max, apply(Op.Subtract, strike, spot), zero), discount)
        if value is not None:
            worth = apply(Op.IndicatorGt, payoff, zero)
            hold = apply(Op.ConditionalExpectation, value, worth, spot)
            stop = apply(Op.Mult, worth, apply(Op.IndicatorGt, payoff, hold))
            held = apply(Op.Mult, apply(Op.Subtract, one, stop), value)
            payoff = apply(Op.Add, apply(Op.Mult, stop, payoff), held)
        value = payoff
    context.declare_output_variable(value)


def put(context, calculation, seed):
    settings, dt = Settings(use_double_precision=True, rng_seed=seed), 1 / 50
    _, is_new = context.initiate_calculation(100_000, calculation, 0, settings)
    numbers = [
        np.log(36),
        0.04 * dt,
        0.2 * dt**0.5,
        40,
        0,
        1,
        *np.exp(-0.06 * dt * np.arange(1, 51)),
    ]
    inputs = [context.create_input_variable(number) for number in numbers]
    if is_new:
        record_put(context, *inputs)
    return context.finalize_calculation()[0].mean()


def large_case():
    context = Context()
    context.initiate_calculation(65536)
    value = x = context.create_input_variable(np.full(65536, 0.9))
    for _ in range(8192):
        value = context.apply_operation(Op.Mult, [context.apply_operation(Op.Add, [value, x]), x])
    context.declare_output_variable(value)
    context.finalize_calculation()
    return context.last_run.timings["seconds"]


def generators(count=20_000_000):
    numpy, out = np.random.default_rng(0), np.empty(count)
    yield "NumPy PCG64", timed(lambda _: numpy.standard_normal(out=out)).median, np.nan
    for make in (
        cx.random.MT19937,
        cx.random.Philox,
        cx.random.Threefry,
        cx.random.LaggedFibonacci,
    ):
        generator, buffer = make(1), cx.Buffer(out)
        to_host = timed(lambda _, generator=generator: generator.normal(count).size).median
        on_device = timed(
            lambda _, generator=generator, buffer=buffer: generator.normal(out=buffer)
        ).median
        yield make.__name__, to_host, on_device


if __name__ == "__main__":
    print(describe())
    context = Context()
    print(f"put: {put(context, 0, 42):.12f}, and ORE gives 4.474509670307")
    for name, seed_of in (("same seed", lambda _: 42), ("new seed", lambda call: call)):
        replay = timed(lambda call, seed_of=seed_of: put(context, 1, seed_of(call)), 11).median
        print(
            f"replay, {name}: {1e3 * replay:.1f} ms, {ORE_SECONDS / replay:.0f} times ORE's "
            f"{ORE_SECONDS} s"
        )
    seconds = large_case()
    print(f"8,192 rounds: compiled in {seconds['host']:.2f} s, built in {seconds['build']:.2f} s")
    for name, to_host, on_device in generators():
        print(
            f"{name:16} {20 / to_host:6.0f} million normals/s to the host, {20 / on_device:6.0f} "
            "to a Buffer"
        )
