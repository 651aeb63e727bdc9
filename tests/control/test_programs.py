"""Random programs, judged by the same function on plain floats."""

import numpy as np
import pytest
from hypothesis import given, note, settings

import clexplore as cx
from tests.control.judge import assert_as_python, module_of, normals, slopes_in_python
from tests.control.programs import programs
from tests.helpers import slopes_on_paths


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


def check_values(folder, text, **options):
    note(text)
    assert_as_python(module_of(folder, text).model, columns=4, tolerance=1e-9, **options)


def check_adjoints(folder, text, **options):
    note(text)
    function, z = module_of(folder, text).model, normals(9, 4)
    parameters = {"p": np.array(0.713), "q": function.__defaults__[1]}
    found = slopes_on_paths(cx.model(function)(cx.pathwise(z)), **options)
    expected = np.concatenate([slopes_in_python(function, z, *each) for each in parameters.items()])
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@settings(max_examples=80)
@given(programs(with_while=True))
def test_the_interpreter_gives_pythons_values(folder, text):
    check_values(folder, text, device="numpy")


@settings(max_examples=60)
@given(programs(with_while=False))
def test_the_interpreter_gives_pythons_slopes(folder, text):
    check_adjoints(folder, text, device="numpy")


@settings(max_examples=12)
@given(programs(with_while=True))
def test_a_device_gives_pythons_values(folder, text):
    check_values(folder, text)


@settings(max_examples=10)
@given(programs(with_while=False))
def test_a_device_gives_pythons_slopes(folder, text):
    check_adjoints(folder, text)


@settings(max_examples=5)
@given(programs(with_while=True))
def test_a_gpus_form_gives_pythons_values(folder, gpu_form, text):
    check_values(folder, text, device=gpu_form)
