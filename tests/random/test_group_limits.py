import dataclasses

import pytest

import clexplore as cx
from clexplore.kernels import loading
from clexplore.runtime.device import Profile

MAKERS = [cx.random.Philox, cx.random.Threefry, cx.random.MT19937, cx.random.LaggedFibonacci]
MAKERS += [cx.random.Sobol]


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
@pytest.mark.parametrize("make", MAKERS)
def test_a_generator_keeps_to_its_kernels_limit(make, kind, device, monkeypatch):
    """As on a GPU whose registers allow a kernel fewer work items than the device's limit."""
    real = loading.signature_of
    monkeypatch.setattr(
        loading, "signature_of", lambda *args: real(*args)._replace(work_group_limit=24)
    )
    limited = dataclasses.replace(device, programs=type(device.programs)(16))
    limited.type, limited.profile = kind, Profile(width=1, group=128, groups=4)
    generator, twin = make(7, device=limited), make(7, device="numpy")
    assert generator.words(1500).tolist() == twin.words(1500).tolist()
    assert generator.uniform(100).tolist() == twin.uniform(100).tolist()
