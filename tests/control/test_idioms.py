import inspect

import numpy as np
import pytest

import clexplore as cx
from tests.control.idioms import IDIOMS
from tests.control.judge import assert_as_python, normals, slopes_in_python
from tests.helpers import slopes_on_paths


def smooth_parameters(function):
    defaults = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    return {name: np.array(x) for name, x in defaults.items() if name != "z" and type(x) is not int}


@pytest.mark.parametrize("name", IDIOMS)
def test_a_model_means_what_its_python_means(name, either):
    assert_as_python(IDIOMS[name])


@pytest.mark.parametrize("name", ["early_exits_traced_once", "nested_whiles", "writes", "book"])
def test_so_it_does_in_a_gpus_form_and_in_single_precision(name, gpu_form):
    assert_as_python(IDIOMS[name], device=gpu_form)
    assert_as_python(IDIOMS[name], precision="single", tolerance=1e-4)


@pytest.mark.parametrize("name", [name for name in IDIOMS if smooth_parameters(IDIOMS[name])])
def test_adjoints_are_the_slopes_of_the_python(name, either):
    function, z = IDIOMS[name], normals(5, 8)
    model, parameters = cx.model(function)(cx.pathwise(z)), smooth_parameters(function)
    found = slopes_on_paths(model, list(parameters))
    expected = [slopes_in_python(function, z, *each) for each in parameters.items()]
    assert not model.trace().escaped
    np.testing.assert_allclose(found, np.concatenate(expected), rtol=1e-5, atol=1e-6)
