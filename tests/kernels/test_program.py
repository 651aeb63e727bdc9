import io
import json
import uuid
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

import clexplore as cx
from tests.kernels.test_arguments import PARTICLE, STRUCTS

DATA = Path(__file__).parent / "data"
FILL = "kernel void fill(global float *y) { y[get_global_id(0)] = VALUE; }"


def filled(program):
    program.fill(y := np.zeros(1, "f4"))
    return y[0]


def test_defines_and_options(build):
    assert filled(build(FILL, defines={"VALUE": "1.5f + TWICE(1)", "TWICE(x)": "2 * x"})) == 3.5
    assert filled(build(FILL, options="-DVALUE=4 -cl-mad-enable")) == 4
    for defines in ({"A B": 1}, {"VALUE": "1\n#error"}, {"VALUE": "1 /*"}):
        with pytest.raises(cx.Error, match="define"):
            build(FILL, defines=defines)


def test_an_error_shows_the_line_with_a_caret_and_keeps_the_log(build):
    with pytest.raises(cx.Error) as caught:
        build("\nkernel void k(global float *y) {\n\ty[0] = not_declared;\n}", defines={"A": 1})
    assert str(caught.value).splitlines()[:3] == [
        "source, line 3: use of undeclared identifier 'not_declared'",
        "    \ty[0] = not_declared;",
        "    \t       ^",
    ]
    assert "undeclared identifier" in caught.value.log


def test_a_warning_is_shown_and_chatter_is_not(build):
    with pytest.warns(cx.CompilerWarning, match="line 2: .*take care"):
        # NVIDIA's own cache keeps no log, so the text must be new.
        build(f"kernel void k{uuid.uuid4().hex}(global int *y) {{\n#warning take care\n}}")
    with warnings.catch_warnings(action="error"):
        assert filled(build(FILL, defines={"VALUE": 8})) == 8


def test_an_edited_header_is_rebuilt_and_errors_name_it(build, tmp_path):
    folder = tmp_path / "with spaces é"
    folder.mkdir()
    source = (
        '#ifdef NO\n#include "my value.h"\n#endif\n#include "my value.h"\n#include "my value.h"\n'
        + FILL
    )
    for value in (1, 2):
        (folder / "my value.h").write_text(f"#pragma once\nconstant int VALUE = {value};\n")
        assert filled(build(source, include=[folder])) == value
    with pytest.raises(cx.Error, match="source, line 7"):
        build(source + "\noops;;(", options=["-I", str(folder)])
    (folder / "my value.h").write_text("\n\nconstant int VALUE = nothing;")
    with pytest.raises(cx.Error, match=r"my_value\.h, line 3"):
        build(source, include=folder)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_files_as_people_save_them(tmp_path, encoding):
    file = tmp_path / "a kernel.cl"
    file.write_bytes(f"// café\r\n#define VALUE \\\r\n 3 /* naïve */\r\n{FILL}".encode(encoding))
    assert filled(cx.program(file)) == 3


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (Path("absent.cl"), "cannot be read"),
        ("kernels.cl", r"Pass Path\("),
        (b"kernel void", "not SPIR-V"),
        (b"\x03\x02\x23\x07" + bytes(40), "damaged|does not take"),
        ("int helper(int x) { return x; }", "no kernel"),
        (3, "not int"),
    ],
)
def test_a_wrong_source_is_named(source, message):
    with pytest.raises(cx.Error, match=message):
        cx.program(source)


def test_kernels_are_attributes_and_items():
    program = cx.program(FILL.replace("fill", "source") + FILL, defines={"VALUE": 1})
    assert program.kernels.loc["fill", "signature"] == "fill(global float *y)"
    assert program["source"].__name__ == "source"
    assert program.source.startswith("kernel void source")
    with pytest.raises(AttributeError, match="Did you mean 'fill'"):
        program.fil  # noqa: B018


def test_printf_reaches_the_output_and_the_launch(build, capsys):
    launch = build('kernel void k(int n) { printf("<b>%d\\n", n); }').k(7, global_size=2)
    assert launch.output == capsys.readouterr().out == "<b>7\n<b>7\n"


def test_a_launch_has_timings_and_copies_back_only_what_can_be_written(build):
    program = build("kernel void k(global const int *x, global int *y) { y[0] = x[0]; }")
    launch = program.k(np.ones(100, "i4"), np.ones(10, "i4"), global_size=1)
    assert launch.events.groupby("name")["bytes"].sum()[["x", "y"]].tolist() == [400, 80]
    assert launch.timings["share"].sum() == pytest.approx(1)
    assert launch.timings.loc["calc", "seconds"] > 0
    assert cx.last() is launch
    assert program.k(np.ones(0, "i4"), np.ones(0, "i4")).timings.loc["calc", "seconds"] == 0


def test_double_on_a_device_without_it(device_without_double):
    with pytest.raises(cx.Error, match="no double precision"):
        cx.program("kernel void k(global double *y) { y[0] = 1; }", device=device_without_double)


def edited(binary, **changes):
    data = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(binary)) as old, zipfile.ZipFile(data, "w") as new:
        new.writestr("manifest.json", json.dumps(json.loads(old.read("manifest.json")) | changes))
        new.writestr("program.bin", old.read("program.bin"))
    return data.getvalue()


def test_a_saved_binary_keeps_its_signatures(build, tmp_path):
    (tmp_path / "saved").write_bytes(build(STRUCTS).binary)
    loaded, bodies = build(tmp_path / "saved"), np.ones(1, PARTICLE)
    loaded.advance(bodies, settings=(0.5, (0, 4), (0, 0)))
    assert bodies["position"].tolist() == [[3, 3, 3]]
    assert loaded.kernels["signature"].equals(build(STRUCTS).kernels["signature"])


def test_a_binary_of_format_version_1_opens():
    binary = cx.program(FILL, defines={"VALUE": 6}).binary
    leaf = {"path": [], "dtype": "f4", "offset": 0, "shape": [], "strides": []}
    layout = {"size": 4, "leaves": [leaf], "signless": False}
    y = {"name": "y", "kind": "global", "type_name": "float", "writable": True, "layout": layout}
    assert (
        filled(cx.program(edited(binary, version=1, kernels={"fill": [y]}, text="", files={}))) == 6
    )


def test_a_binary_for_another_driver_or_release_or_a_damaged_one_is_refused():
    binary = cx.program(FILL, defines={"VALUE": 6}).binary
    middle = len(binary) - 300
    for wrong, message in (
        (edited(binary, built_for="OpenCL/Other/Card, driver 1"), "built for OpenCL/Other/Card"),
        (edited(binary, version=2), "Upgrade"),
        (binary[:middle], "damaged"),
        (binary[:middle] + bytes([binary[middle] ^ 1]) + binary[middle + 1 :], "damaged"),
    ):
        with pytest.raises(cx.Error, match=message):
            cx.program(wrong)


@pytest.mark.parametrize(
    ("file", "extension"), [("shift.spv", "cl_khr_il_program"), ("shift.bc", "cl_khr_spir")]
)
def test_compiled_modules_run_where_the_device_takes_them(build, device, file, extension):
    if extension not in device.handle.extensions.split():
        with pytest.raises(cx.Error, match="does not take SPIR"):
            build(DATA / file)
        return
    shift, y = build((DATA / file).read_bytes()).shift, np.zeros(2)
    pair = np.array([(3, 0.5)], np.dtype("i1, f4", align=file.endswith("bc")))
    shift(2, np.array([1, 2**31], "u4"), y, pair)
    assert y.tolist() == [7.5, 2**31]
