from unittest import mock

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from clexplore.compiler import folding, parts
from clexplore.compiler.plan import compile_graph
from tests.compiler.programs import model_of, programs


@settings(max_examples=12)
@given(programs(), st.sampled_from([257, 1, 1009, 4099]), st.integers(0, 2**64 - 1))
def test_device_equals_interpreter(program, paths, seed):
    model = model_of(program)
    found, expected = (model.run(paths=paths, seed=seed, device=where) for where in (None, "numpy"))
    columns = ["mean", "std"]
    np.testing.assert_allclose(found.summary[columns], expected.summary[columns], atol=1e-9)
    np.testing.assert_allclose(found.values("value"), expected.values("value"), atol=1e-9)


def summary_with(model, module, **changes):
    compile_graph.cache_clear()
    with mock.patch.multiple(module, **changes):
        summary = model.run(paths=301).summary
    compile_graph.cache_clear()
    return summary


@settings(max_examples=4)
@given(programs())
def test_folding_and_cutting_change_no_bit(program):
    model = model_of([{**loop, "rounds": min(loop["rounds"], 9)} for loop in program])
    eager = (folding._Worth(statements=2, rounds=3, period=1),)
    unfolded = summary_with(model, folding, _PASSES=())
    assert summary_with(model, folding, _PASSES=eager).equals(unfolded)
    assert summary_with(model, parts, LONGEST_CODE=60).equals(unfolded)
