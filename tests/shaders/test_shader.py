import os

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
