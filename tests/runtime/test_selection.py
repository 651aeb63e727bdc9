import dataclasses

import pandas as pd
import pyopencl as cl
import pytest

import clexplore as cx
from clexplore.examples import asian
from clexplore.runtime import health, selection
from clexplore.runtime.events import timings_of
from tests.helpers import price


def test_the_frame_of_devices_agrees_with_pyopencl(device):
    row = cx.devices().iloc[selection.all_devices().index(device)]
    assert list(row.index) == [
        "platform",
        "name",
        "type",
        "version",
        "driver",
        "compute_units",
        "memory",
        "double",
        "usable",
        "note",
    ]
    assert (row["name"], row["memory"]) == (
        device.handle.name.strip(),
        device.handle.global_mem_size,
    )
    assert row["usable"] and not row["note"]


def test_details_include_the_health_checks():
    details = cx.device_info()["value"]
    assert details["device_sizeof(ulong)"] == details["host_sizeof(ulong)"] == 8
    assert details["double_arithmetic"] == "ok"
    assert "cl_khr_fp64" in details["extensions"]
    assert "inf_nan" in details["double_fp_config"]


def test_every_way_to_name_a_device(device):
    row = selection.all_devices().index(device)
    names = [
        row,
        str(row),
        device.type.upper(),
        device.name[1:].swapcase(),
        device.full_name,
        device.handle,
    ]
    assert [selection.resolve(name) for name in names] == [device] * len(names)


def test_a_users_context_or_queue_is_used(device):
    context = cl.Context([device.handle])
    expected = price(asian(steps=2).run(paths=100))
    for given in (context, cl.CommandQueue(context)):
        assert selection.resolve(given).context == context
        assert price(asian(steps=2).run(paths=100, device=given)) == expected


def test_a_queue_that_outlived_its_context_works_or_says_so(device):
    queue = cl.CommandQueue(cl.Context([device.handle]))
    try:
        found = price(asian(steps=2).run(paths=100, device=queue))
    except cx.Error as error:
        assert "Keep the cl.Context in a variable" in str(error)
    else:
        assert found == price(asian(steps=2).run(paths=100))


def test_use_sets_the_current_device_and_a_failure_keeps_it():
    cx.use("numpy")
    for wrong, kind in (
        ("no such thing", ValueError),
        (99, ValueError),
        ("", ValueError),
        (1.5, TypeError),
    ):
        with pytest.raises(kind, match="numpy") as caught:
            cx.use(wrong)
        assert isinstance(caught.value, cx.Error)
    assert asian.run(paths=1).device == "numpy"


@pytest.mark.parametrize("variable", ["CLEXPLORE_DEVICE", "PYOPENCL_CTX"])
def test_a_wrong_environment_variable_is_named(variable, monkeypatch):
    monkeypatch.delenv("CLEXPLORE_DEVICE", raising=False)
    monkeypatch.setenv(variable, "nonsense")
    with pytest.raises(cx.Error, match=f"{variable} is set to 'nonsense'"):
        asian.run()


def test_environment_variables_choose_in_order(monkeypatch, device):
    monkeypatch.setenv("PYOPENCL_CTX", device.platform)
    monkeypatch.setenv("CLEXPLORE_DEVICE", "numpy")
    assert selection.resolve() == "numpy"
    monkeypatch.delenv("CLEXPLORE_DEVICE")
    assert selection.resolve() is device


def test_a_device_that_cannot_build_is_unusable_and_never_the_default(device, monkeypatch):
    broken = dataclasses.replace(device, health=None)
    broken.type = "gpu"
    with monkeypatch.context() as patch:
        real_build, bad = health.build, "#error no back end"
        patch.setattr(health, "build", lambda *args, **how: real_build(*args[:3], bad, **how))
        assert "no back end" in health.health(broken).problem
    monkeypatch.delenv("CLEXPLORE_DEVICE", raising=False)
    monkeypatch.setattr(selection, "all_devices", lambda: [broken, device])
    assert selection.resolve() is device
    with pytest.raises(cx.Error, match=r"cannot be used.*no back end"):
        cx.use(0)


def test_overlapping_time_counts_once():
    spans = [("data copy", 0, 5), ("calc", 2, 2), ("calc", 3, 4), ("build", 6, 2)]
    events = pd.DataFrame(spans, columns=["phase", "start", "seconds"])
    assert timings_of(events, 10)["seconds"].to_dict() == {
        "data copy": 2,
        "build": 2,
        "calc": 4,
        "host": 2,
    }
