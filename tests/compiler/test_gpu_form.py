"""The kernels that a GPU gets, on the runtimes that every machine has."""

import numpy as np
import pytest

from clexplore.examples import asian, autocallable, heston, max_call, put, swap_cva
from clexplore.kernels.oclgrind import _driver
from tests.helpers import needs_oclgrind, python

MODELS = {
    "asian": asian(steps=30),
    "heston": heston(steps=30),
    "put": put(dates=6),
    "put of order 6": put(dates=3, order=6),
    "max_call": max_call(assets=3, dates=3),
    "swap_cva": swap_cva,
    "autocallable": autocallable,
}


@pytest.mark.parametrize("name", MODELS)
def test_prices_equal_the_interpreters(name, gpu_form):
    found, expected = (MODELS[name].run(paths=3001, device=each) for each in (gpu_form, "numpy"))
    assert "#define WIDTH 1\n" in found.source and "#define GROUP 32\n" in found.source
    np.testing.assert_allclose(found.summary["mean"], expected.summary["mean"], rtol=1e-8)


@pytest.mark.parametrize("name", ["put", "autocallable"])
def test_greeks_equal_the_interpreters(name, gpu_form):
    found, expected = (
        MODELS[name].run(paths=1001, device=each, greeks=True) for each in (gpu_form, "numpy")
    )
    np.testing.assert_allclose(found.greeks["value"], expected.greeks["value"], atol=1e-8)


def test_batches_give_the_same_price(gpu_form):
    whole, batched = (
        put(dates=6).run(paths=20_000, device=gpu_form, memory_limit=limit)
        for limit in (None, "500kB")
    )
    np.testing.assert_allclose(batched.summary["mean"], whole.summary["mean"], rtol=1e-10)


UNDER_OCLGRIND = """
import numpy as np
from clexplore.examples import asian, cir, put
from clexplore.runtime.selection import resolve_opencl
from tests.helpers import as_gpu

device = as_gpu(resolve_opencl("oclgrind"), group=16)
for model, greeks in [(asian(steps=20), True), (put(dates=3), None), (cir(steps=2), True)]:
    found, expected = (model.run(paths=70, device=d, greeks=greeks) for d in (device, "numpy"))
    np.testing.assert_allclose(found.summary["mean"], expected.summary["mean"], rtol=1e-8)
    if greeks:
        np.testing.assert_allclose(found.greeks["value"], expected.greeks["value"], atol=1e-8)
print("agreed")
"""


@needs_oclgrind
def test_oclgrind_finds_no_race_and_no_bad_access(tmp_path):
    (tmp_path / "oclgrind.icd").write_text(f"{_driver()}\n")
    (tmp_path / "models.py").write_text(UNDER_OCLGRIND)
    log = tmp_path / "report"
    done = python(
        str(tmp_path / "models.py"),
        OCL_ICD_VENDORS=str(tmp_path),
        OCLGRIND_LOG=str(log),
        OCLGRIND_DATA_RACES="1",
    )
    assert done.stdout.strip() == "agreed", done.stderr
    assert not log.read_text()
