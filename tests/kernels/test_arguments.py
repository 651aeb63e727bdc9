import numpy as np
import pandas as pd
import pyopencl as cl
import pyopencl.array
import pyopencl.cltypes
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clexplore as cx

SOURCE = """
#define I get_global_id(0)
#define COUNT unsigned short
typedef float real;
kernel void saxpy(real a, global const real *x, global real *y) { y[I] += a * x[I]; }
kernel void first(global float *y, int change) { if (change && !I) y[0] = 7; }
kernel void count(global int *y, global const int *x, COUNT n) { y[I] = x[I] + n; }
kernel void shift(global float3 *p, float3 by) { p[I] += by; }
kernel void swap(global float2 *z) { z[I] = z[I].yx; }
kernel void both(global int *a, global int *b) { a[I] += 1; b[I] += 10; }
kernel void table(constant float *c, global float *y, int timeout) { y[I] = c[I] + timeout; }
kernel void raw(global void *bytes) { ((global uchar *)bytes)[I] = 1; }
"""

STRUCTS = """
#define VECTOR(name) float3 name;
enum Kind { DUST, ROCK };
struct Charge { char sign; double size; };
typedef struct {
    char id;
    VECTOR(position)
#ifdef NEVER
    int absent;
#endif
    struct Charge charges[2];
    short grid[2][3];
    enum Kind kind;
} Particle;
typedef Particle Body;
typedef struct { float dt; uchar2 steps; struct Charge field; } Settings;

kernel void advance(global Body *bodies, Settings settings)
{
    global Body *b = bodies + get_global_id(0);
    b->position += settings.dt * settings.steps.y * b->id;
    b->charges[1].size = b->charges[0].sign * settings.field.size + b->grid[1][2];
    b->charges[1].size += b->kind == ROCK;
}
"""
CHARGE = [("sign", "i1"), ("size", "f8")]
PARTICLE = [
    ("kind", "u4"),
    ("id", "i1"),
    ("position", "f8", 3),
    ("charges", CHARGE, 2),
    ("grid", "i2", (2, 3)),
]


def test_other_float_types_are_converted_and_only_changes_come_back(build):
    program, y = build(SOURCE), np.full(3, 0.1)
    program.first(y, 1)
    assert y.tolist() == [7, 0.1, 0.1]
    for x in (np.arange(3.0), np.arange(3), [0, 1, 2], range(3), pd.Series([0.0, 1, 2])):
        y = np.ones(3, np.float32)
        program.saxpy(2, x, y)
        assert y.tolist() == [1, 3, 5]


def test_strided_transposed_and_big_endian_arrays(build):
    base = np.arange(24, dtype=">f4").reshape(4, 6)
    expected, x = base.astype("f4"), np.arange(12.0).reshape(4, 3).T
    expected[::-1, ::2].T[...] += 2 * x
    build(SOURCE).saxpy(2, x, base[::-1, ::2].T)
    np.testing.assert_array_equal(base, expected)


def read_only():
    array = np.zeros(2, np.float32)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "make", [read_only, lambda: [0, 0], lambda: pd.Series([0, 0], dtype="Float32")]
)
def test_what_cannot_be_written_is_an_error_only_if_the_kernel_changed_it(build, make):
    program, y = build(SOURCE), make()
    program.first(y, 0)
    try:
        program.first(y, 1)
    except cx.Error as error:
        assert "y = np.array(y)" in str(error)
        assert list(y) == [0, 0]
    else:  # Some versions of pandas give a column's own memory.
        assert isinstance(y, pd.Series) and list(y) == [7, 0]


def test_vectors_are_padded_going_in_and_stripped_coming_out(build):
    program, points = build(SOURCE), np.arange(6, dtype="f4").reshape(2, 3)
    launch = program.shift(points, (10, 20, 30))
    assert points.tolist() == [[10, 21, 32], [13, 24, 35]]
    assert "global size 2" in repr(launch)
    theirs = np.zeros(2, cl.cltypes.float3)
    program.shift(theirs, cl.cltypes.make_float3(1, 2, 3))
    assert theirs["z"].tolist() == [3, 3]
    z = np.array([1 + 2j, 3 + 4j])
    program.swap(z)
    assert z.tolist() == [2 + 1j, 4 + 3j]


@pytest.mark.parametrize("align", [False, True])
def test_structs_are_laid_out_as_the_compiler_does(build, align):
    bodies = np.zeros(3, np.dtype(PARTICLE, align=align))
    bodies["id"], bodies["position"], bodies["kind"] = [0, 1, 2], 0.1, [0, 1, 0]
    bodies["charges"]["sign"], bodies["grid"] = [-1, 5], np.arange(6).reshape(2, 3)
    settings = {"dt": 0.5, "steps": (9, 4), "field": (0, 0.25)}
    build(STRUCTS).advance(bodies, settings)
    np.testing.assert_allclose(bodies["position"][:, 2], [0.1, 2.1, 4.1], rtol=1e-6)
    assert bodies["charges"]["size"].tolist() == [[0, 4.75], [0, 5.75], [0, 4.75]]


def test_a_struct_that_does_not_match_names_both_sizes():
    advance, settings = cx.program(STRUCTS).advance, (1, (1, 1), (1, 1))
    with pytest.raises(
        cx.Error, match=r"80 bytes with the members id, position.*8 bytes with id, mass"
    ):
        advance(np.zeros(2, [("id", "i4"), ("mass", "f4")]), settings)
    with pytest.raises(cx.Error, match=r"no 'dtt'\. Did you mean 'dt'"):
        advance(np.zeros(2, PARTICLE), {"dtt": 1, "steps": (1, 1), "field": (1, 1)})


def test_one_array_twice_is_one_memory_and_interleaved_views_both_come_back(build):
    both, a = build(SOURCE).both, np.zeros(4, "i4")
    both(a, a)
    both(a[::2], a[1::2])
    assert a.tolist() == [12, 21, 12, 21]


def test_names_constants_untyped_pointers_and_launch_keywords(build):
    program, y = build(SOURCE), np.zeros(2, "f4")
    program.saxpy(y=y, x=[1, 2], a=np.float64(3))
    program.table(y.copy(), y, 1.0)
    assert y.tolist() == [4, 7]
    program.raw(z := np.zeros(2, "u2"), global_size=3)
    assert z.tolist() == [257, 1]


F, N = np.zeros(4, "f4"), np.zeros(4, "i4")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.saxpy(1, F, np.zeros(4, "i8")), r"\*y` holds float32, and the array is int64"),
        (lambda p: p.count(np.zeros(4, "i8"), N, 1), r"\*y` holds int32, and the array is int64"),
        (lambda p: p.count(N, np.zeros(4), 1), r"\*x` holds int32, and the array is float64"),
        (lambda p: p.count(N, [2**40] * 4, 1), "cannot hold 1099511627776"),
        (lambda p: p.saxpy(1, np.full(4, 1e300), F), r"cannot hold 1e\+300"),
        (lambda p: p.saxpy(1, np.zeros(4, "c8"), F), "complex64"),
        (lambda p: p.saxpy(1, np.ma.masked_all(4), F), "masked"),
        (lambda p: p.first(F, 2.5), "cannot hold 2.5"),
        (lambda p: p.first(F, 2**40), "cannot hold 1099511627776"),
        (lambda p: p.first(F, 2**70), "cannot hold"),
        (lambda p: p.count(N, N, -1), "cannot hold -1"),
        (lambda p: p.first(F, "1"), "one number"),
        (lambda p: p.saxpy(F, F, F), "takes one number"),
        (lambda p: p.saxpy(1, 2, F), "takes an array"),
        (lambda p: p.saxpy(1, F), "no argument for y"),
        (lambda p: p.saxpy(1, F, F, F), "4 arguments"),
        (lambda p: p.saxpy(1, F, F, a=1), "a was given twice"),
        (lambda p: p.saxpy(1, F, yy=F), "Did you mean 'y'"),
        (lambda p: p.shift(np.zeros(6, "f4"), (1, 2, 3)), r"shape \(n, 3\)"),
        (lambda p: p.shift(np.zeros((2, 3), "f4"), (1, 2)), r"shape \(3,\)"),
        (lambda p: p.swap(np.zeros((2, 3), "f4")), r"shape \(n, 2\)"),
        (
            lambda p: p.first(F, 1, global_size=10, local_size=4),
            r"\(10,\).*\(4,\).*multiple.*local_size=\(2,\).*\(12,\)",
        ),
        (lambda p: p.first(F, 1, global_size=2**20, local_size=2**20), "at most"),
        (lambda p: p.first(F, 1, global_size=(2, 2), local_size=2), "as many dimensions"),
        (lambda p: p.first(F, 1, global_size=-1), "whole number"),
    ],
)
def test_a_wrong_argument_is_an_error_that_shows_the_signature(call, message):
    with pytest.raises(cx.Error, match=message) as caught:
        call(cx.program(SOURCE))
    assert "(global " in str(caught.value) or "(real a, global const real *x" in str(caught.value)
    assert not F.any() and not N.any()


def test_pyopencl_arrays_run_in_this_process_in_their_own_context(build, device):
    context = cl.Context([device.handle])
    saxpy, queue = build(SOURCE).saxpy, cl.CommandQueue(context)
    y = cl.array.zeros(queue, 2048, "f4") + 1
    saxpy(2, np.ones(1024), y[1024:])
    saxpy(5, [1], y.data)
    assert y.get()[[0, 1, 1024]].tolist() == [6, 1, 3]
    with pytest.raises(cx.Error, match="float64"):
        saxpy(2, [1], y.astype("f8"))
    with pytest.raises(cx.Error, match="only an isolated call"):
        saxpy(2, [1], y, timeout=1)


TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "uint": "u4",
    "long": "i8",
    "float": "f4",
    "double": "f8",
}
PARAMETERS = st.tuples(
    st.sampled_from(list(TYPES)),
    st.sampled_from([1, 2, 3, 4, 8]),
    st.sampled_from(["global const", "constant", "global", "value"]),
    st.sampled_from(["plain", "typedef", "struct"]),
)
VIEWS = st.sampled_from(
    [
        lambda a: a,
        lambda a: np.asfortranarray(a),
        lambda a: a[::-1],
        lambda a: np.repeat(a, 2, 1)[:, ::2],
    ]
)


@settings(max_examples=8)
@given(
    st.lists(PARAMETERS, min_size=2, max_size=6), st.integers(1, 4), st.integers(1, 3), st.data()
)
def test_the_kernel_sees_what_numpy_holds(parameters, rows, columns, data):
    head, declared, body, arguments, expected = [], [], [], [], []
    for at, (scalar, lanes, space, spelling) in enumerate(parameters):
        name = f"{scalar}{lanes if lanes > 1 else ''}"
        head += [
            f"typedef {name} typedef{at}; typedef struct {{ char pad; {name} v; }} struct{at};"
        ]
        declared_type = name if spelling == "plain" else f"{spelling}{at}"
        declared += [
            f"{declared_type} p{at}" if space == "value" else f"{space} {declared_type} *p{at}"
        ]
        element = f"p{at}{'[i]' * (space != 'value')}{'.v' * (spelling == 'struct')}"
        for lane in range(lanes):
            place = element + f".s{lane}" * (lanes > 1)
            body += [f"*seen++ = {place};"] + [f"{place} += 1;"] * (space == "global")
        others = ["f8", "f4"] * (TYPES[scalar][0] == "f") + ["i8", "u2"] * (space != "global")
        dtype = data.draw(st.sampled_from("<>")) + data.draw(
            st.sampled_from([TYPES[scalar], *others])
        )
        shape = (lanes,) * (lanes > 1)
        array = np.zeros((rows, columns), [("pad", "i1"), ("v", dtype, shape)])
        array["v"] = np.random.default_rng(at).integers(0, 100, array["v"].shape)
        array = data.draw(VIEWS)(array)
        values = array["v"].reshape(-1, lanes).astype(float)
        expected += [values if space != "value" else np.tile(values[0], (rows * columns, 1))]
        array = array if spelling == "struct" else array["v"]
        arguments += [array[0, 0] if space == "value" else array]
    seen = np.zeros((rows * columns, sum(lanes for _, lanes, _, _ in parameters)))
    source = f"""{"".join(head)} kernel void look(global double *seen, {", ".join(declared)})
        {{ int i = get_global_id(0); seen += i * {seen.shape[1]}; {"".join(body)} }}"""
    cx.program(source).look(seen, *arguments, global_size=rows * columns)
    np.testing.assert_array_equal(seen, np.hstack(expected))
    for (_, lanes, space, spelling), array, before in zip(
        parameters, arguments, expected, strict=True
    ):
        if space != "value":
            after = (array["v"] if spelling == "struct" else array).reshape(-1, lanes)
            np.testing.assert_array_equal(after, before + (space == "global"))


def test_members_pair_by_name_and_by_position_only_if_nameless():
    source = "typedef struct { float spot, strike; } O;"
    gain = cx.program(
        source + "kernel void k(global const O *o, global float *y) { *y = o->spot - o->strike; }"
    ).k
    for options in (pd.DataFrame({"strike": [90], "spot": [100]}), np.array([(100, 90)], "f8, f8")):
        gain(options, y := np.zeros(1))
        assert y == 10
    with pytest.raises(cx.Error, match="Strike, Spot"):
        gain(pd.DataFrame({"Strike": [90], "Spot": [100]}), y)


TWO_AXES = """
kernel void rows(global float *a) { a[get_global_id(0)] = 1; /* get_global_id(1) */ }
kernel void tiled(global float *a) {
    local float tile[16];
    tile[get_local_id(0)] = 2;
    barrier(CLK_LOCAL_MEM_FENCE);
    a[get_global_id(1) * 6 + get_global_id(0)] = tile[0];
}"""


def test_a_kernel_on_two_axes_needs_its_sizes(recwarn):
    program, image = cx.program(TWO_AXES), np.zeros((2, 6), np.float32)
    program.rows(image)
    assert not recwarn
    with pytest.warns(RuntimeWarning, match=r"second axis.*global_size=\(columns, rows\)"):
        program.tiled(image)
    with pytest.raises(cx.Error, match="several dimensions, so it needs global_size"):
        program.tiled(image, local_size=(2, 2))
    with pytest.raises(
        cx.Error, match=r"Use global_size=\(8, 2\) with a bounds check in the kernel.$"
    ):
        program.tiled(image, global_size=(6, 2), local_size=(4, 2))
