import functools

import pytest

import clexplore as cx


@pytest.fixture(params=[False, True], ids=["in process", "isolated"])
def build(request):
    return functools.partial(cx.program, isolate=request.param)
