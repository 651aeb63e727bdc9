"""What a saved run keeps, and what loading refuses."""

import dataclasses
import datetime
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import clexplore as cx
from clexplore.examples import european, put, scripts
from clexplore.records.values import decoded, encoded

FRAMES = "summary", "greeks", "regressions", "parts", "timings", "events"
RELEASED = Path(__file__).with_name("version-1.clrun")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "run.clrun"


def reloaded(run, file):
    run.save(file)
    return cx.load(file)


def test_a_record_shows_as_the_run_did_and_has_its_frames(file):
    run = put(spot=38, dates=3).run(2000, seed=2**63 + 1, greeks=["spot"])
    record = reloaded(run, file)
    assert (repr(record), record._repr_html_()) == (repr(run), run._repr_html_())
    for name in FRAMES:
        pd.testing.assert_frame_equal(getattr(record, name), getattr(run, name), check_exact=True)
    for name in "source", "seed", "paths", "device", "precision", "parameters":
        assert getattr(record, name) == getattr(run, name)
    assert record.parameters["spot"] == 38 and "cx.expect(" in record.python
    assert record.versions["clexplore"] == cx.__version__
    assert record.device_info().loc["name"].item() == run.device_info().loc["name"].item()
    with pytest.raises(cx.Error, match="Repeat the run"):
        record.values("price")


@cx.model
def call(spot=100.0):
    s = spot * np.exp(0.2 * cx.normal() - 0.02)
    return {"price": max(s - 100, 0), "stock": s}


@pytest.mark.parametrize(
    ("model", "given"),
    [
        (call, {"rng": "sobol", "paths": 1024, "precision": "single"}),
        (call, {"antithetic": True, "controls": {"stock": np.float64(100)}, "greeks": True}),
        (call, {"stderr": {"price": 0.1}}),
        (put(dates=3), {"paths": 500, "replicates": 3, "seed": 7}),
        (cx.vectorised(scripts.european).model, {"paths": 500}),
    ],
)
def test_its_settings_repeat_the_run(model, given, file):
    record = reloaded(model.run(device="numpy", **given), file)
    again = model(**record.parameters).run(**record.settings)
    pd.testing.assert_frame_equal(again.summary, record.summary, check_exact=True)
    assert reloaded(again, file).hashes == record.hashes


def test_a_record_serves_as_fits_and_keeps_those_that_it_was_given(file):
    model, given = put(dates=4), {"paths": 1000, "device": "numpy"}
    fitted = model.run(**given)
    live, loaded = (model.run(seed=1, fits=x, **given) for x in (fitted, reloaded(fitted, file)))
    assert live.summary.equals(loaded.summary)
    assert model.run(**reloaded(loaded, file).settings).summary.equals(live.summary)


@dataclasses.dataclass
class Market:
    vol: float
    name: str = "<b>"


def test_what_cannot_be_stored_is_listed_and_hashed(file):
    def priced(market, z, rates, shape=abs):
        return shape(market.vol * z) + rates["usd"]

    def hashes(market, z):
        model = cx.model(priced)(market, cx.pathwise(z), pd.Series({"usd": 0.1}))
        record = reloaded(model.run(device="numpy"), file)
        assert list(record.unstored) == ["market", "z", "shape"] and "not stored" in repr(record)
        assert record.parameters["rates"].to_dict() == {"usd": 0.1}
        return record.hashes

    first = hashes(Market(0.2), [1, 2])
    assert first == hashes(Market(0.2), [1, 2])
    for other, name in (
        (hashes(Market(0.2, "b"), [1, 2]), "market"),
        (hashes(Market(0.2), [1, 3]), "z"),
    ):
        assert [x for x, its in other["parameters"].items() if its != first["parameters"][x]] == [
            name
        ]


def test_parameters_are_those_of_the_time_of_the_run():
    rates, trade = np.array([1.0, 2.0]), {"market": Market(0.2), "kinds": ["put"]}
    run = cx.model(lambda rates, trade: rates.sum())(rates, trade).run(10, device="numpy")
    rates[0], trade["kinds"][0], trade["market"].name = 5, "call", "other"
    assert run.parameters["rates"].tolist() == [1, 2]
    assert run.parameters["trade"] == {"market": Market(0.2), "kinds": ["put"]}


def through_json(value):
    return decoded(json.loads(json.dumps(encoded(value), allow_nan=False)))


SINGLES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.dates()
NESTS = st.recursive(
    SINGLES, lambda x: st.lists(x) | st.tuples(x, x) | st.dictionaries(SINGLES, x), max_leaves=8
)
DTYPES = st.sampled_from(["?", "i1", "u8", "f4", "f8", "U3", "M8[D]", "m8[s]"])


@given(NESTS | arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0, max_side=3)))
def test_any_value_comes_back_as_it_was(value):
    assert repr(through_json(value)) == repr(value)
    np.testing.assert_equal(
        *(x if type(x) is np.ndarray else 0 for x in (through_json(value), value))
    )


def test_a_book_of_trades_comes_back_as_it_was():
    book = pd.DataFrame(
        {
            "name": ["a", None],
            "end": pd.to_datetime(["2030-07-02", None]).tz_localize("Europe/London"),
            "count": pd.array([1, None], "Int64"),
            ("odd", 1): [datetime.date(2030, 1, 2), [np.inf]],
        },
        pd.MultiIndex.from_tuples([("x", 1), ("y", 2)], names=["desk", None]),
    )
    pd.testing.assert_frame_equal(through_json(book), book)


def with_document(file, change):
    with zipfile.ZipFile(RELEASED) as archive:
        document = json.loads(archive.read("run.json"))
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("run.json", json.dumps(document | change))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda file: None, "no file"),
        (lambda file: file.write_bytes(b""), "not a saved run"),
        (lambda file: file.write_bytes(RELEASED.read_bytes()[:-40]), "cut short"),
        (lambda file: zipfile.ZipFile(file, "w").close(), "not a saved run"),
        (lambda file: with_document(file, {"version": 2}), "newer clexplore"),
        (lambda file: with_document(file, {"frames": {"dict": []}}), "damaged"),
        (lambda file: with_document(file, {"run": {"pickle": "x"}}), "damaged"),
    ],
)
def test_a_bad_file_is_named(make, message, file):
    make(file)
    with pytest.raises(cx.Error, match=message):
        cx.load(file)


def test_a_record_past_the_limit_is_neither_written_nor_read(file, monkeypatch):
    run = european.run(10, device="numpy")
    run.save(file)
    old = file.read_bytes()
    monkeypatch.setattr("clexplore.records.archive.MOST_BYTES", 1000)
    for action in run.save, cx.load:
        with pytest.raises(cx.Error, match="limit of 1,000 bytes"):
            action(file)
    assert file.read_bytes() == old


def test_a_name_that_no_file_can_have_is_refused():
    with pytest.raises(cx.Error, match="NUL"):
        european.run(10, device="numpy").save("a\0b")


def test_a_failed_save_leaves_the_old_file(file, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    file.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(cx.Error, match="No space"):
        european.run(10, device="numpy").save(file)
    assert file.read_text() == "old" and list(file.parent.iterdir()) == [file]


def test_the_first_format_opens_whole():
    record = cx.load(RELEASED)
    assert all(len(getattr(record, name)) for name in FRAMES) and "put" in repr(record)
    model = put(**record.parameters)
    again = model.run(**record.settings | {"device": "numpy"})
    difference = cx.diff(record, again)
    assert difference.attrs["paired"] and (difference[["difference", "stderr"]].abs() < 1e-9).all(
        axis=None
    )
    held = model.run(record.paths, 1, device="numpy", fits=record).summary
    pd.testing.assert_frame_equal(
        held, model.run(record.paths, 1, device="numpy", fits=again).summary
    )
