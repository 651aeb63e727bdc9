import numpy as np
import pytest

import clexplore as cx
from tests.helpers import needs_oclgrind

pytestmark = needs_oclgrind

SOURCE = """// line 1
kernel void sloppy(global int *y, global const int *x, int extra, int racy) {
    int i = get_global_id(0);
    y[i] = x[i + extra];
    if (racy) y[0] = i;
}"""


def test_bad_accesses_and_races_are_found_by_line_and_nothing_is_changed():
    sloppy, y, x = cx.program(SOURCE).sloppy, np.zeros(8, "i4"), cx.Buffer(np.ones(8, "i4"))
    assert sloppy.check(y, x, 0, 0).empty
    (bad,) = sloppy.check(y, x, 2, 0).to_dict("records")
    assert (bad["line"], bad["count"], bad["code"]) == (4, 2, "y[i] = x[i + extra];")
    assert "Invalid read" in bad["problem"]
    races = sloppy.check(y, x, 0, 1)
    assert races["problem"].str.contains("race").all()
    assert 5 in races["line"].tolist()
    assert not y.any()


def test_a_failure_of_oclgrind_is_not_blamed_on_the_kernel():
    source = "kernel void k(global float *x) { x[0] = sub_group_reduce_add(x[1]); }"
    kernel = cx.program(source).k
    with pytest.raises(cx.Error, match=r"Oclgrind (itself crashed|gave up)"):
        kernel.check(np.ones(2, "f4"))
