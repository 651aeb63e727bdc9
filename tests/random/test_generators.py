import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import clexplore as cx
from clexplore.examples import asian
from clexplore.random import MT19937, LaggedFibonacci, Philox, Sobol, Threefry
from clexplore.random.lagged_fibonacci import SHORT_LAGS

MAKERS = [MT19937, Philox, Threefry, functools.partial(LaggedFibonacci, streams=37, state_size=17)]
MAKERS += [functools.partial(Sobol, dimensions=5)]


def from_hex(words):
    return [int(word, 16) for word in words]


def test_random123_vectors(reference, either):
    for vector in reference["random123"]["vectors"]:
        counter, key, expected = (from_hex(vector[part]) for part in ("counter", "key", "expected"))
        kind = Philox if vector["generator"] == "philox4x32" else Threefry
        make = functools.partial(kind, rounds=vector["rounds"])
        assert make(0).blocks([counter], [key]).tolist() == [expected]
        assert make(key[0] | key[1] << 32).blocks(counter).tolist() == expected


def test_boost_threefry_stream(reference, either):
    expected = from_hex(reference["boost_threefry"]["words"])
    assert Threefry(0).words(len(expected)).tolist() == expected


def test_mt19937_is_quantlibs(reference, either):
    known = reference["mt19937"]
    words, normals = MT19937(42).words(1_000_001), MT19937(42).normal(1_000_001)
    assert words[:8].tolist() == known["words"]
    np.testing.assert_allclose(normals[:8], known["normals"], rtol=1e-13)
    for position, entry in known["at_position"].items():
        assert words[int(position)] == entry["word"]
        assert normals[int(position)] == pytest.approx(entry["normal"], rel=1e-13)


@pytest.mark.parametrize("make", MAKERS)
@settings(max_examples=10)
@given(
    st.integers(0, 2**32 - 1),
    st.lists(
        st.tuples(
            st.sampled_from(["words", "uniform", "normal"]),
            st.sampled_from([0, 1, 2, 3, 623, 624, 625, 1999]),
        ),
        max_size=6,
    ),
)
def test_the_device_equals_its_twin_however_the_calls_are_split(make, seed, calls):
    generator, done = make(seed), 0
    for method, count in calls:
        expected = getattr(make(seed, device="numpy"), method)(done + count)[done:]
        np.testing.assert_allclose(getattr(generator, method)(count), expected, rtol=1e-12)
        done += count


@pytest.mark.parametrize("make", [Philox, Threefry])
def test_the_counter_does_not_wrap_at_32_bits(make, either):
    generator = make(5)
    generator._position = (2**32 - 1) * make._BLOCK
    counters = np.array([[2**32 - 1, 0, 0, 0], [0, 1, 0, 0]])[:, : make._BLOCK]
    np.testing.assert_array_equal(
        generator.words(counters.size), generator.blocks(counters).ravel()
    )


@pytest.mark.parametrize("precision", ["single", "double"])
def test_no_word_gives_0_or_1_or_an_infinite_normal(reference, precision, either):
    extremes = np.concatenate([np.arange(200), 2**32 - 1 - np.arange(200)]).astype("u4")

    class Extreme(Philox):
        def _fill(self, words):
            words.write(extremes)

        def _twin(self, count):
            return extremes

    uniforms, normals = (
        draw(400, precision=precision) for draw in (Extreme().uniform, Extreme().normal)
    )
    assert uniforms.min() > 0 and uniforms.max() < 1
    assert (
        normals[0]
        == -normals[200]
        == pytest.approx(reference["mt19937"]["normal_of_word_0"], rel=1e-7)
    )
    np.testing.assert_allclose(normals, stats.norm.ppf((extremes + 0.5) / 2**32), rtol=1e-6)


def test_out_fills_a_buffer(either):
    buffer, generator = cx.Buffer(np.zeros((3, 2), "f4")), Philox(3)
    assert generator.normal(out=buffer[1:]) is not None
    np.testing.assert_array_equal(
        buffer.numpy().ravel(), [0, 0, *Philox(3).normal(4, precision="single")]
    )


def test_lagged_fibonacci_follows_its_recurrence():
    generator = LaggedFibonacci(9, streams=3, state_size=55)
    x = [int(each) for each in generator._ring[:, 1]]
    for _ in range(200):
        x.append(x[-24] * x[-55] % 2**64)
    assert generator.words(600)[1::3].tolist() == [each >> 32 for each in x[55:]]


@pytest.mark.parametrize(("long", "short"), SHORT_LAGS.items())
def test_the_lags_are_of_primitive_trinomials(long, short):
    def x_to_the(exponent):
        result = 1
        for bit in bin(exponent)[2:]:
            result = int("0".join(bin(result)[2:]), 2) << int(bit)
            while high := result >> long:
                result = result & (1 << long) - 1 ^ high ^ high << short
        return result

    period = 2**long - 1
    # The other periods are Mersenne primes.
    factors = [23, 31, 89, 881, 3191, 201961] if long == 55 else [period]
    assert functools.reduce(int.__mul__, factors) == period and (
        long == 55 or pow(3, period - 1, period) == 1
    )
    assert x_to_the(period) == 1
    assert all(x_to_the(period // factor) != 1 for factor in factors)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LaggedFibonacci(1, 4, 56), r"17, 31, 55"),
        (lambda: LaggedFibonacci(1, 0), "streams"),
        (lambda: Threefry(1, 33), "at most 32"),
        (lambda: MT19937(2**32), "seed"),
        (lambda: asian.run(rng="mt19937", seed=2**32), "seed"),
        (lambda: asian.run(rng="lfg", paths=1e10), "more than fits on the device"),
        (lambda: Philox().words(-1), "n must be"),
        (lambda: Philox().words(out=cx.Buffer([1.0])), "uint32"),
        (lambda: Philox().normal(5, out=cx.Buffer([1.0])), "room for 1"),
        (lambda: Philox().blocks([1, 2, 3]), "4 words"),
        (lambda: Threefry().blocks([-1, 2]), "whole numbers"),
        (
            lambda: Threefry().blocks(np.ones((3, 2), int), np.ones((2, 2), int)),
            "3 counters and 2 keys",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(cx.Error, match=message):
        call()


@pytest.mark.parametrize("rng", ["threefry", "mt19937", "lfg"])
def test_models_draw_the_same_on_the_device_and_in_the_interpreter(rng):
    model = cx.model(lambda: [*cx.normal(5), cx.uniform()])
    expected = model.run(paths=1009, rng=rng, seed=3, device="numpy").values("value")
    for precision, tolerance in (("double", 1e-12), ("single", 2e-6)):
        found = model.run(paths=1009, rng=rng, seed=3, precision=precision).values("value")
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
    assert stats.kstest(expected[:, :5].ravel(), "norm").pvalue > 1e-3


def test_a_pool_is_kept_between_runs_and_never_outlives_its_seed():
    model, runs = cx.model(lambda: cx.normal(50)[-1]), []
    for seed, paths, precision in (
        (1, 100_000, "double"),
        (1, 100_000, "single"),
        (1, 777, "double"),
        (2, 777, "double"),
    ):
        runs.append(model.run(paths=paths, rng="mt19937", seed=seed, precision=precision))
        expected = MT19937(seed, device="numpy").normal(50 * paths)[-paths:]
        np.testing.assert_allclose(runs[-1].values(), expected, atol=1e-6)
    assert [int((run.events["name"] == "fill").sum()) for run in runs] == [1, 0, 0, 1]


def test_a_hand_written_kernel_can_include_the_counter_based_ones():
    program = cx.program("""
        #include <clexplore/random/philox.cl>
        #include <clexplore/random/threefry.cl>
        kernel void draw(global uint *words) {
            uint four[4] = {0}, two[2] = {0};
            philox(four, 7, 0);
            threefry(two, 7, 0, 20);
            words[0] = four[0], words[1] = two[0];
        }""")
    program.draw(words := np.zeros(2, "u4"), global_size=1)
    assert words.tolist() == [make(7, device="numpy").words(1)[0] for make in (Philox, Threefry)]


@pytest.mark.parametrize("make", [MT19937, Philox, Threefry, LaggedFibonacci])
def test_the_report_passes_a_good_generator(make):
    report = cx.random.report(make(1), n=300_000)
    assert report["passed"].all()
    assert report.loc["normals per second", "statistic"] > 0


def test_the_report_fails_bad_generators():
    class Randu:
        def uniform(self, n):
            return np.cumprod(np.full(n, 65539, np.uint64)) % 2**31 / 2**31

        def normal(self, n):
            return stats.norm.ppf(self.uniform(n))

    assert not cx.random.report(Randu()).loc["uniformity of triples", "passed"]
    assert (~cx.random.report(Threefry(1, rounds=4), n=100_000)["passed"]).sum() > 2
