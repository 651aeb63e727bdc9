import numpy as np
import pytest

import clexplore as cx

SAXPY = """
kernel void saxpy(float a, global const float *x, global float *y) {
    int i = get_global_id(0);
    y[i] += a * x[i] + EXTRA;
}"""


def call(shell):
    shell.user_ns["y"] = np.ones(2)
    return shell.run_cell("saxpy(2, [1, 2], y)")


def test_kernels_are_bound_isolated_and_shown(shell):
    assert (
        "saxpy(float a"
        in shell.run_cell("%%clkernel -D EXTRA=10 --options -w" + SAXPY).result._repr_html_()
    )
    launch = call(shell).result
    assert shell.user_ns["y"].tolist() == [13, 15]
    assert "data copy" in launch._repr_html_()
    assert shell.run_line_magic("cltimings", "").equals(launch.timings)
    assert "y[i] +=" in shell.run_line_magic("clsource", "")
    explorer = shell.run_line_magic("clexplore", "")
    explorer.tabs.selected_index = 1
    assert explorer.tabs.titles == ("Source", "Assembly", "Timings")
    assert [page.problem.value for page in explorer.tabs.children] == [""] * 3
    assert "kernel's launch" in str(shell.run_cell("%clssa").error_in_exec)
    assert "past the end" in str(shell.run_cell("saxpy(2, [1, 2, 3], y)").error_in_exec)


def test_a_failed_build_points_at_the_cells_line_and_retires_the_old_kernel(shell, capsys):
    shell.run_cell("%%clkernel -DEXTRA --quiet --no-isolate" + SAXPY)
    assert not shell.run_cell("%%clkernel" + SAXPY).success
    printed = capsys.readouterr().out.splitlines()
    assert printed[0] == "BuildError: cell, line 4: use of undeclared identifier 'EXTRA'"
    assert len(printed) == 4
    assert "did not build" in str(call(shell).error_in_exec)


@pytest.mark.parametrize(
    ("before", "is_left_out"),
    [
        ("#if 0", True),
        ("#if 0\n#ifdef A\n#endif", True),
        ("#if 1\n#else", True),
        ("#if 0\n#else", False),
        ("#ifndef A", False),
    ],
)
def test_a_failed_build_leaves_a_kernel_that_its_preprocessor_skips(shell, before, is_left_out):
    shell.run_cell("%%clkernel --quiet --no-isolate\nkernel void other(int a) {}")
    cell = f"%%clkernel\n{before}\nkernel void other(int a) {{}}\n#endif\nkernel void f() {{ x; }}"
    assert not shell.run_cell(cell).success
    assert isinstance(shell.user_ns["other"], cx.Kernel) == is_left_out


def test_a_kernel_does_not_shadow_a_built_in_or_a_module(shell, capsys):
    shell.user_ns["np"] = np
    shell.run_cell("%%clkernel --out mine\nkernel void sum(int a) {}\n__kernel\nvoid np(int a) {}")
    assert "sum" not in shell.user_ns and shell.user_ns["np"] is np
    assert "mine['sum']" in capsys.readouterr().out
    assert isinstance(shell.user_ns["mine"]["sum"], cx.Kernel)


def test_printf_survives_capture(shell):
    shell.run_cell('%%clkernel\nkernel void say() { printf("hello\\n"); }')
    shell.run_cell("%%capture caught\nlaunch = say(global_size=1)")
    assert shell.user_ns["caught"].stdout == "hello\n"


def test_files_of_both_languages(shell, tmp_path):
    (tmp_path / "extra.h").write_text("#define EXTRA 0")
    (tmp_path / "my kernel.cl").write_text('#include "extra.h"' + SAXPY)
    (tmp_path / "model.py").write_text('def two():\n    "kernel void"\n    return 2')
    shell.run_line_magic("clkernel", f'"{tmp_path}/my kernel.cl"')
    assert call(shell).success and shell.user_ns["y"].tolist() == [3, 5]
    assert shell.run_line_magic("clkernel", f"{tmp_path}/model.py").summary["mean"].tolist() == [2]
    with pytest.raises(cx.Error, match="--paths is for python"):
        shell.run_line_magic("clkernel", f'"{tmp_path}/my kernel.cl" --paths 5')
