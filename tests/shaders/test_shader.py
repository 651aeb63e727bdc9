import os
import warnings

import numpy as np
import pytest

import clexplore as cx
from clexplore.shaders import glsl

pytestmark = pytest.mark.skipif(
    not glsl.compiler() and not os.environ.get("CI"), reason="glslang is not installed"
)

AFFINE = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_float64 : require
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int PER_ITEM = 1;
layout(binding = 0, std430) buffer Values { VECTOR x[]; };
layout(push_constant, std430) uniform Factors { uint skip; double alpha; double beta; } given;
void main() {
    for (int turn = 0; turn < PER_ITEM; turn++) {
        uint at = gl_GlobalInvocationID.x * PER_ITEM + turn;
        if (at >= given.skip) x[at] = given.alpha * x[at] + given.beta;
    }
}"""
BODIES = """#version 450
layout(local_size_x = 1) in;
struct Body { vec3 at; int mass; float age; };
layout(binding = 0) readonly buffer In { Body bodies[]; };
layout(binding = 2) writeonly buffer Out { vec3 moments[]; };
layout(binding = 1) uniform Settings { float weights[2]; vec3 shift; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    moments[i] = (bodies[i].at + shift) * bodies[i].mass * weights[1] + bodies[i].age;
}"""


def test_doubles_defines_push_and_specialisation_constants():
    x = np.arange(64.0) / 8
    expected = np.concatenate([x[:2], 2.5 * x[2:] + 0.125])
    affine = cx.shader(AFFINE, {"VECTOR": "dvec2"}, {0: 4, "PER_ITEM": 2})
    launch = affine(x=x, skip=1, alpha=2.5, beta=0.125, global_size=16)
    np.testing.assert_array_equal(x, expected)
    assert (
        launch.events["bytes"].sum() == 2 * x.nbytes and launch.timings.loc["calc", "seconds"] > 0
    )
    with pytest.raises(cx.Error, match="multiple of the local size"):
        affine(x=x, skip=1, alpha=1, beta=0, global_size=5)
    with pytest.raises(cx.Error, match=r"cannot hold 0\.5"):
        affine(x=x, skip=0.5, alpha=1, beta=0)


def test_structs_padding_and_uniform_blocks_are_laid_out_as_the_shader_says():
    bodies = np.array(
        [(9, [1, 2, 3], 2), (0, [4, 5, 6], 1)], [("age", "f8"), ("at", "f8", 3), ("mass", "i8")]
    )
    moments = cx.Buffer(np.zeros((2, 3), "f4"))
    cx.shader(BODIES)(
        bodies=bodies, moments=moments, weights=[0, 10], shift=(0, 0, 1), global_size=2
    )
    assert moments.numpy().tolist() == [[29, 49, 89], [40, 50, 70]]


def test_errors_name_the_line_or_what_to_install(monkeypatch):
    with pytest.raises(cx.Error, match=r"source, line 5: .*\n.*VECTOR x"):
        cx.shader(AFFINE, {"OTHER": 1})
    with pytest.raises(cx.Error, match="Did you mean 'PER_ITEM'"):
        cx.shader(AFFINE, constants={"PER_ITEMS": 1})
    monkeypatch.setattr(glsl, "compiler", lambda: None)
    with pytest.raises(cx.Error, match="glslang-tools"):
        cx.shader(AFFINE)


def test_a_shader_can_be_tuned():
    x, space = np.arange(64.0), {"VECTOR": ["double", "dvec2", "oops"], "PER_ITEM": [1, 2]}
    args = {"x": x, "skip": 0, "alpha": 2, "beta": 1}
    result = cx.tune(
        AFFINE,
        None,
        args,
        space,
        lambda c: 32 // c["PER_ITEM"],
        expect={"x": 2 * x + 1},
        store=False,
    )
    assert result.table["status"].tolist() == [*["wrong"] * 2, *["ok"] * 2, *["build failed"] * 2]
    result.kernel(**args)
    assert x[3] == 7


def test_glsl_in_a_cell(shell):
    assert shell.run_cell("%%clkernel --name affine -D VECTOR=double\n" + AFFINE).success
    shell.user_ns["affine"](x=(x := np.ones(2)), skip=0, alpha=2, beta=1)
    assert x.tolist() == [3, 3]
    assert "cell, line 6" in str(
        shell.run_cell("%%clkernel --name affine\n" + AFFINE).error_in_exec
    )
    assert "did not build" in str(shell.run_cell("affine()").error_in_exec)


COPY = """#version 450
layout(local_size_x = 1) in;
layout(push_constant) uniform Push {{ float scale; }};
layout(binding = 0) {2} buffer In {{ float {0}[]; }} source;
layout(binding = 1) buffer Out {{ float {1}[]; }} target;
void main() {{ uint i = gl_GlobalInvocationID.x; target.{1}[i] = scale * source.{0}[i]; }}"""


@pytest.mark.parametrize(("members", "names"), [("ab", "a, b"), ("xx", "source, target")])
def test_arguments_follow_their_bindings_and_a_changed_order_warns(members, names):
    copy, (source, target) = cx.shader(COPY.format(*members, "")), np.eye(2, dtype="f4")
    with pytest.warns(RuntimeWarning, match=f"bindings: {names}, scale.*first use"):
        copy(source, target, 3)
    assert (source.tolist(), target.tolist()) == ([1, 0], [3, 0])


@pytest.mark.filterwarnings("error")
def test_a_call_by_name_does_not_warn_and_counts_the_buffer_that_is_used_first():
    cx.shader(COPY.format("a", "b", ""))(a=np.ones(2, "f4"), b=(b := np.zeros(1, "f4")), scale=2)
    table = COPY.format("a", "b", "").replace("a[i]", "a[0]")
    cx.shader(table)(a=b, b=(many := np.zeros(3, "f4")), scale=2)
    assert many.tolist() == [4, 4, 4]


def test_values_that_share_a_name_go_by_their_blocks():
    source = """#version 450
    layout(binding = 0) buffer Out { int x[]; };
    layout(binding = 1) uniform Grid { int size; int step; } grid;
    layout(push_constant) uniform Push { int size; };
    void main() { x[0] = 10 * grid.size + size + grid.step; }"""
    shader, x = cx.shader(source), np.zeros(1, "i4")
    shader(x=x, grid_size=1, Push=2, step=0)
    assert x[0] == 12
    shader(x=x, size=3, step=0)
    assert x[0] == 33


def test_wgpus_limits_have_plain_errors():
    copy, x = cx.shader(COPY.format("a", "b", "readonly")), np.ones(70_000, "f4")
    with pytest.raises(cx.Error, match=r"70,000 work groups.*65,535"):
        copy(a=x, b=x.copy(), scale=1)
    with pytest.raises(cx.Error, match="bound twice, as b and as the read-only a"):
        copy(a=x, b=x, scale=1, global_size=1)
    with pytest.raises(cx.Error, match="largest allocation"):
        copy(a=np.broadcast_to(x[0], 2**40), b=x, scale=1, global_size=1)
    with pytest.raises(cx.Error, match="no null pointers"):
        copy(a=None, b=x, scale=1, global_size=1)
    with pytest.raises(cx.Error, match=r"defines=\{'WIDTH'"):
        cx.shader(COPY.format("a", "b", "").replace("scale *", "WIDTH *"))


def test_a_long_loop_is_whole_or_warned_of():
    source = """#version 450
    layout(binding = 0) buffer Out { uint x[]; };
    void main() { uint n = x[0], odd = 0; while (n-- > 0) odd += n * n & 1; x[0] = odd; }"""
    with warnings.catch_warnings(record=True, action="always") as caught:
        cx.shader(source)(x := np.array([200_000], "u4"))
    assert (x[0] != 100_000) == any("silently ends" in str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("head", "constants"),
    [
        ("#define N 2 /* one\n two */ + 1", {}),
        ("#define ID 2\nlayout(constant_id = ID) const int N = 1;", {2: 3}),
        ("layout(constant_id = 1 + 1) const int N = 1;", {"N": 3}),
        (
            "#if 0\nlayout(local_size_x_id = 0) in;\n#elif 0\nlayout(local_size_x = 1) in;\n#else\n"
            "layout(local_size_x = 3) in;\n#endif\n#define N gl_WorkGroupSize.x",
            {},
        ),
        ("layout(constant_id = 0x10) const highp int N = 1;", {16: 3}),
        ("const layout(\nconstant_id\n=\n7u) int N =\n1;", {"N": 3}),
        ("layout(local_size_x = 3, local_size_x_id = 4) in;\n#define N gl_WorkGroupSize.x", {}),
        ("layout(local_size_x_id = 4, local_size_x = 1) in;\n#define N gl_WorkGroupSize.x", {4: 3}),
    ],
)
def test_corners_of_the_grammar(head, constants):
    body = "layout(binding = 0) buffer Out { int x[]; };\nvoid main() { x[0] = int(N); }"
    cx.shader(f"// one\n#version 450 /*\n*/\n{head}\n{body}", constants=constants)(
        x := np.zeros(3, "i4")
    )
    assert x[0] == 3
