"""Numbers inside containers are parameters. The judge is the same function on plain numbers."""

import copy
import dataclasses
import datetime
import enum
import functools
import json
import math
import pickle
from collections import OrderedDict, defaultdict
from dataclasses import InitVar, dataclass, field
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import clexplore as cx
from clexplore.notebook.explorer.parameters import Followers, ParametersTab
from clexplore.tracing.parameters import assigned, mirror, moved
from tests.helpers import builds, price, wait_until

pytestmark = pytest.mark.filterwarnings("error::clexplore.ModelWarning")
QUICK = {"paths": 256, "device": "numpy"}


def greeks(model, which=True):
    return model.run(greeks=which, **QUICK).greeks.droplevel("output")


def slopes(model, which=True):
    return greeks(model, which)["value"].to_dict()


def result(model):
    return price(model.run(**QUICK))


@dataclass(frozen=True)
class Frozen:
    spot: float = 100.0
    vol: float = 0.2


@dataclass(slots=True)
class Slotted:
    spot: float
    vol: float


class Named(NamedTuple):
    spot: float
    vol: float


class Attributes(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class Side(enum.IntEnum):
    BUY, SELL = 1, -1


def read(market, name):
    return (
        market[name] if isinstance(market, dict) else {"spot": market.spot, "vol": market.vol}[name]
    )


@cx.model
def call(market=Frozen(), strike=100.0):
    vol = read(market, "vol")
    return max(read(market, "spot") * np.exp(vol * cx.normal() - vol**2 / 2) - strike, 0)


KINDS = [Frozen, Slotted, Named, dict, OrderedDict, Attributes, SimpleNamespace]


@pytest.mark.parametrize("kind", [*KINDS, functools.partial(defaultdict, float)])
def test_greeks_against_black_and_scholes_and_no_new_trace_or_build(kind):
    market = kind(spot=100.0, vol=0.2)
    found = call(market).run(400_000, greeks=["market"]).greeks.droplevel("output")
    expected = {"market.spot": norm.cdf(0.1), "market.vol": 100 * norm.pdf(0.1)}
    assert found["value"].to_dict() == pytest.approx(expected, rel=0.02)
    assert set(found["method"]) == {"adjoint"}
    assert type(read(market, "vol")) is float
    other = call(kind(spot=90.0, vol=0.3))
    assert builds(other.run(400_000, greeks=["market"])) == 0
    assert other.trace().script is call(market).trace().script or kind is Attributes


BOOK = {
    "curve": [0.01, 0.02],
    "vols": {"3M": 0.2, 5: np.array([0.3]), "5": pd.Series({"a": 0.4})},
    "trades": [Named(1.0, 2.0), {"steps": 3, "on": True, "cap": None, "gap": math.nan}],
    "terms": (Side.SELL, "EUR", datetime.date(2027, 1, 1)),
}


@cx.model
def book(book=BOOK):
    first, second = book["trades"]
    assert second["on"] is True and second["cap"] is None and book["terms"][0] is Side.SELL
    vols = book["vols"]["3M"] + 2 * book["vols"][5][0] + 3 * book["vols"]["5"]["a"]
    return sum(first.spot * book["curve"][1] for _ in range(second["steps"])) + vols


def test_labels_and_what_is_no_parameter():
    assert slopes(book) == pytest.approx(
        {
            "book.curve[0]": 0,
            "book.curve[1]": 3,
            "book.vols['3M']": 1,
            "book.vols[5][0]": 2,
            "book.vols['5'][a]": 3,
            "book.trades[0].spot": 0.06,
            "book.trades[0].vol": 0,
        }
    )
    assert list(slopes(book, ["book.trades"])) == ["book.trades[0].spot", "book.trades[0].vol"]
    with pytest.raises(cx.Error, match="count"):
        greeks(book, ["book.trades[1].steps"])
    with pytest.raises(cx.Error, match=r"Did you mean 'book\.curve'"):
        greeks(book, ["book.curv"])


@pytest.mark.parametrize("name", ["market.vol", "market[vol]", "market['vol']", 'market["vol"]'])
def test_each_spelling_names_a_greek_and_a_sweep(name):
    assert list(slopes(call, [name])) == ["market.vol"]
    swept = call.sweep({name: [0.1, 0.3]}, **QUICK)
    assert list(swept["mean"]) == [result(call(Frozen(vol=vol))) for vol in (0.1, 0.3)]


def test_sweeps_of_counts_tables_entries_and_scenarios():
    before = copy.deepcopy(BOOK)
    values = {"book.trades[1].steps": [4], "book.curve": [[0, 1.0]], "book.vols[5][0]": [0.5]}
    assert book.sweep(values, **QUICK)["mean"][0] == pytest.approx(4 + 0.2 + 1 + 1.2)
    assert repr(before) == repr(BOOK)
    swept = call.sweep({"market": {"flat": Frozen(110.0, 0.0)}}, **QUICK)
    assert swept[["market", "mean"]].to_numpy().tolist() == [["flat", 10]]
    with pytest.raises(cx.Error, match="holds several numbers"):
        book.sweep({"book.trades[0]": [1]})


def test_moves_by_position():
    arguments = {"a": 1.0, "b": {"n": 2, "matrix": np.eye(2), "inner": Frozen()}}
    assert moved(arguments, 7, 0.5)["b"]["inner"] == Frozen(100.0, 0.7)
    assert repr(assigned(arguments, 1, 3.0)["b"]["n"]) == "3"
    assert (mirror(arguments, 3), arguments["b"]["inner"]) == (4, Frozen())


@dataclass
class Derived:
    vol: float
    variance: float = field(init=False)

    def __post_init__(self):
        if self.vol < 0:
            raise ValueError("vol is negative")
        self.variance = self.vol**2


@dataclass(frozen=True)
class ThroughMath:
    vol: float

    def __post_init__(self):
        object.__setattr__(self, "variance", math.pow(self.vol, 2))


@dataclass
class Cached:
    vol: float

    @functools.cached_property
    def variance(self):
        return self.vol**2


@dataclass(frozen=True)
class Memoised:
    vol: float

    @functools.cache  # noqa: B019
    def power(self, exponent):
        return self.vol**exponent

    variance = property(lambda self: self.power(2))


@dataclass
class OwnCache:
    vol: float
    _cache: dict = field(default_factory=dict)

    @property
    def variance(self):
        return self._cache.setdefault("variance", self.vol**2)


@dataclass
class Closing:
    vol: float

    def __post_init__(self):
        self.find = lambda: self.vol**2

    variance = property(lambda self: self.find())


variance = cx.model(lambda market, scale=1.0: scale * market.variance)


@pytest.mark.parametrize("kind", [Derived, ThroughMath, Cached, Memoised, Closing])
def test_what_is_derived_follows_its_fields(kind):
    market = kind(0.3)
    for _ in range(2):
        assert market.variance == pytest.approx(0.09)
        assert slopes(variance(market), ["market"]) == pytest.approx({"market.vol": 0.6})
    swept = variance(market).sweep({"market.vol": [0.5, 2]}, **QUICK)
    assert (list(swept["mean"]), type(market.variance)) == ([0.25, 4], float)


@dataclass
class InPercent:
    vol: float

    def __post_init__(self):
        self.vol /= 100
        self.variance = self.vol**2


@dataclass
class Scaled:
    vol: float
    times: InitVar[float]

    def __post_init__(self, times):
        self.variance = times * self.vol**2


def stale(market):
    assert market.variance
    market.vol = 0.5
    return market


@pytest.mark.parametrize(
    "market",
    [stale(Derived(0.3)), stale(Cached(0.3)), stale(OwnCache(0.3)), InPercent(30), Scaled(0.3, 1)],
)
def test_what_a_constructor_does_not_give_again_is_passed_through(market):
    model = variance(market)
    assert result(model) == pytest.approx(0.09)
    with pytest.warns(cx.ModelWarning, match=r"market has no Greeks, because \w+\(\)"):
        assert slopes(model) == pytest.approx({"scale": 0.09})
    with pytest.raises(cx.Error, match="market has no Greeks"):
        greeks(model, ["market.vol"])
    with pytest.raises(cx.Error, match="cannot be set alone"):
        model.sweep({"market.vol": [0.1]})


def test_a_field_assigned_after_a_run_does_not_move_what_was_derived():
    model = variance(market := Derived(0.3))
    assert result(model) == result(variance(stale(market))) == pytest.approx(0.09)


def test_the_model_writes_only_to_copies():
    @cx.model
    def writer(state, market):
        state["total"] += market.variance
        state["log"].append(state["total"])
        return state["log"][-1]

    state, market = {"total": 1.0, "log": []}, OwnCache(0.5)
    assert slopes(writer(state, market)) == {"state.total": 1, "market.vol": 1}
    assert (state, market._cache) == ({"total": 1.0, "log": []}, {})


def test_replace_asdict_and_keywords():
    def product(spot, vol):
        return spot * vol

    @cx.model
    def shocked(market=Frozen(), other=Named(2.0, 3.0)):
        up = dataclasses.replace(market, vol=2 * market.vol)
        return product(**dataclasses.asdict(up)) + product(**other._replace(vol=5)._asdict())

    assert list(slopes(shocked).values()) == pytest.approx([0.4, 200, 5, 0])


@dataclass(eq=False)
class Trade:
    size: float
    parent: object = None


def test_shared_objects_cycles_and_keys_keep_their_identity():
    @cx.model
    def total(book, hedge):
        assert book["trades"][0] is hedge and hedge.parent is book
        return sum(book["weights"][trade] * trade.size for trade in book["trades"])

    hedge, other = Trade(2.0), Trade(3.0)
    hedge.parent = {"trades": [hedge, other, hedge], "weights": {hedge: 10.0, other: 20.0}}
    with pytest.warns(cx.ModelWarning, match=r"hedge .* same object as book\.trades\[0\]"):
        assert list(slopes(total(hedge.parent, hedge)).values()) == [20, 20, 4, 3]
    assert total(hedge.parent, hedge).sweep({"book.trades[0].size": [1]}, **QUICK)["mean"][0] == 80


def test_an_object_that_the_model_knows_by_another_route_is_passed_through_alone():
    special = Trade(2.0)
    doubled = {special}
    model = cx.model(lambda trades: sum(x.size * (1 + (x in doubled)) for x in trades))
    assert result(model([special, Trade(3.0)])) == 7
    with pytest.warns(cx.ModelWarning, match=r"trades\[0\] has no Greeks, because the model also"):
        assert slopes(model([special, Trade(3.0)])) == {"trades[1].size": 1}


def test_a_table_that_another_object_holds_is_passed_through():
    class Curve:
        def __init__(self, rates):
            self.rates = rates

    rates = np.array([0.5])
    model = cx.model(lambda market: market["spot"] * market["curve"].rates[0])
    with pytest.warns(cx.ModelWarning, match=r"market\.rates has no Greeks"):
        found = slopes(model({"spot": 1.0, "rates": rates, "curve": Curve(rates)}))
    assert found == {"market.spot": 0.5}


def swallowing(terms):
    try:
        return len(json.dumps(terms))
    except TypeError:
        return 0


def dividing(terms):
    try:
        return 1 / (terms["days"] - 1.5)
    except ZeroDivisionError:
        return 12


def in_a_branch(terms):
    return datetime.timedelta(terms["days"]).days if cx.uniform() < 2 else 0


@pytest.mark.parametrize(
    "use, expected",
    [
        (lambda terms: datetime.timedelta(terms["days"]).seconds, 43200),
        (lambda terms: (terms["days"] > 1) is True, 1),
        (swallowing, 13),
        (dividing, 12),
        (in_a_branch, 1),
    ],
)
def test_a_model_that_needs_plain_numbers_gets_them(use, expected):
    model = cx.model(lambda terms, market=Frozen(): use(terms) + market.vol)
    for days in (1.5, 1.5):
        assert result(model({"days": days})) == pytest.approx(expected + 0.2)
    with pytest.warns(cx.ModelWarning, match="terms has no Greeks, because"):
        assert slopes(model({"days": 1.5})) == {"market.spot": 0, "market.vol": 1}


def test_a_container_that_is_passed_through_is_seen_to_change():
    model = cx.model(lambda terms: len(json.dumps(terms)) * terms["a"])
    assert list(model({"a": 1.5}).sweep({"terms.a": [1.5, 2.25]}, **QUICK)["mean"]) == [15, 24.75]


def test_integers_that_must_be_plain_cost_the_floats_nothing():
    model = cx.model(lambda terms: datetime.timedelta(terms["days"]).days * terms["rate"])
    with pytest.warns(cx.ModelWarning, match=r"terms\.days has no Greeks"):
        assert slopes(model({"days": 30, "rate": 0.1})) == {"terms.rate": 30}


def test_a_cache_outside_the_model_is_never_left_with_stand_ins():
    memo = {}

    @cx.model
    def remembering(market=Frozen(), scale=1.0):
        return scale * memo.setdefault(market.vol, market.vol**2)

    with pytest.warns(cx.ModelWarning, match="keeps its numbers in a cache"):
        assert slopes(remembering) == pytest.approx({"scale": 0.04})
    assert repr(memo) == repr({0.2: 0.2**2})
    trace = remembering.tracer.thorough()(remembering.parameters)
    assert [trace.graph.parameters[at] for at, _ in trace.stepped] == ["market.vol"]


def test_a_change_to_a_method_or_to_text_is_seen(monkeypatch):
    model = cx.model(lambda market, terms: market.variance * len(terms["name"]) * terms["n"])
    market, terms = Cached(2.0), {"name": "a", "n": 1.0}
    assert result(model(market, terms)) == 4
    terms["name"] = "ab"
    assert result(model(market, terms)) == 8
    monkeypatch.setattr(Cached, "variance", property(lambda self: self.vol))
    assert result(model(market, terms)) == 4


def test_a_long_book_is_opened_only_for_greeks():
    model = cx.model(lambda trades: trades[-1].spot * trades[0].vol)([Named(2.0, 3.0)] * 11_000)
    assert (result(model), len(model.trace().graph.parameters)) == (6, 0)
    assert list(slopes(model).values()) == [3, 2]


def test_a_long_sum_of_known_numbers_is_traced_only_for_greeks():
    model = cx.model(lambda market=Frozen(): sum(market.vol for _ in range(40_000)))
    assert model.trace().fixed == {0, 1}
    assert slopes(model, ["market.vol"]) == {"market.vol": 40_000}


def test_a_pinned_model_and_a_pickled_one():
    market = {"spot": 100.0, "vol": 0.2, "curve": np.ones(2)}
    model = call(market)
    first, trace = result(model), model.trace()
    assert result(pickle.loads(pickle.dumps(model))) == first
    market["vol"], market["curve"][0] = 0.5, 7
    pinned = model.pinned_to(trace)
    assert result(pinned) == first != result(model)
    assert pinned.parameters["market"]["curve"][0] == 1
    assert pinned.sweep({"market.vol": [0.5]}, **QUICK)["mean"][0] == result(model)


def test_studies():
    model = variance(Derived(0.3))
    assert model.check_greeks(["market.vol"], **QUICK)["bump"].iloc[0] == pytest.approx(0.6)
    assert model.second_order_greeks(["market"], **QUICK)["value"].iloc[0] == pytest.approx(2)


def test_the_magic_and_the_parameters_tab(shell):
    cell = "def f(m={'a': 2.0, 'b': [3.0]}):\n    return m['a'] * m['b'][0]"
    run = shell.run_cell_magic("clkernel", "--greeks m.a --paths 256", cell) or cx.last()
    assert run.greeks["value"].to_dict() == {("value", "m.a"): 3}
    shown = []
    tab = ParametersTab(run, Followers(shown.append, lambda *_: None))
    tab.controls["m.a"].value, tab.controls["m.b"].value = 5, 1
    assert wait_until(lambda: shown and price(shown[-1]) == 20, 20)


TRADES = pd.DataFrame(
    {
        "kind": ["call", "put", "call", "put"],
        "start": pd.date_range("2027-01-01", periods=4),
        "strike": [1.5, 2.5, 4.0, 3.0],
        "lots": [1, 2, 3, 4],
        "desk": [7, 8, 7, 7],
        "cap": [np.nan, 2.0, np.nan, 5.0],
        "live": [True, True, False, True],
    },
    list("abcd"),
)
RATES = pd.DataFrame({"kind": ["put", "call"], "rate": [2.0, 3.0]})


def by_rows(trades):
    total = 0.0
    for trade in cx.rows(trades):
        if trade.kind == "call" and trade.live:
            total += trade.strike**2 * trade.lots
    return total


def with_a_new_column(trades):
    trades = trades.copy()
    trades["value"] = trades.strike * trades["lots"]
    trades["value"] *= 2
    return sum(row.value for row in trades.itertuples())


def above(trades):
    level = 2.7  # noqa: F841
    return trades.query("strike > @level and kind == 'put'").strike.iloc[0]


FOLLOWED = [
    lambda t: t["strike"].iloc[1] * t.strike["c"] * t.loc["a", "strike"] * t.at["b", "strike"],
    lambda t: t.iloc[2].strike * t.loc["b"]["strike"] * t.iat[0, 2] * t.start.iloc[1].day,
    lambda t: sum(x.strike * x.lots for x in t.itertuples() if x.kind == "put"),
    lambda t: sum(x["strike"] * len(x["kind"]) for _, x in t.iterrows()),
    lambda t: sum(x.strike * (1 if pd.isna(x.cap) else x.cap) for x in t.itertuples(index=False)),
    lambda t: sum(x["strike"] ** 2 for x in t.to_dict("records")),
    lambda t: t[t.kind == "call"].strike.to_numpy().prod(),
    lambda t: t[(t.strike > 2) & t.live]["strike"].to_numpy().prod(),
    lambda t: t.loc[t.start > "2027-01-02", ["strike", "lots"]].to_numpy().prod(),
    lambda t: np.where(t.kind == "call", t.strike, -2 * t.strike).sum(),
    lambda t: t.sort_values("strike", ascending=False).head(2).reset_index().strike[1],
    lambda t: t.set_index("kind").loc["put"].strike.values.prod(),
    lambda t: sum(len(k) * g.strike.values.prod() for k, g in t.groupby("kind")),
    lambda t: sum(x.strike * x.rate for x in t.merge(RATES, on="kind").itertuples()),
    lambda t: sum(x.strike * x.rate for x in pd.merge(RATES, t).itertuples()),
    lambda t: sum(x.strike * x.rate for x in RATES.merge(t, how="left").itertuples()),
    lambda t: t.join(RATES.set_index("kind"), on="kind").strike.iloc[0],
    lambda t: t.assign(twice=lambda x: 2 * x.strike).drop(columns="kind").twice.iloc[-1],
    lambda t: t.select_dtypes("float").shape[1] * t.strike.iloc[0] * (type(t) is pd.DataFrame),
    lambda t: (t[["strike", "lots"]] @ np.array([2.0, 3.0])).iloc[0],
    lambda t: t[t.strike > 100].strike.sum() + t.strike.iloc[0],
    lambda t: t[lambda x: x.strike > 2].pipe(lambda x: x.strike.iloc[0]),
    by_rows,
    with_a_new_column,
    above,
]
BUMPED = [
    lambda t: t.groupby("kind")["strike"].sum()["put"],
    lambda t: t.groupby("desk").agg({"strike": "mean"}).loc[7, "strike"],
    lambda t: t.apply(lambda x: x.strike * x.lots, axis=1).sum(),
    lambda t: t.dropna().strike.sum() + t.cap.fillna(0).sum(),
    lambda t: pd.concat([t, t]).strike.mean(),
    lambda t: pd.DataFrame(t.itertuples()).select_dtypes("float").strike.sum(),
    lambda t: t.pivot_table("strike", "kind").iloc[0, 0] + t.describe().loc["mean", "strike"],
]


@pytest.mark.parametrize("use", [*FOLLOWED, *BUMPED])
@pytest.mark.parametrize("more", [0, 35])
def test_a_mixed_frame(use, more):
    frame = pd.concat([TRADES, *(TRADES.add_suffix(str(at), axis=0) for at in range(more))])
    frame = frame.assign(strike=frame.strike + np.arange(len(frame)) / 1000)
    model, before = cx.model(lambda trades: use(trades))(frame), frame.copy()
    assert result(model) == pytest.approx(use(frame), rel=1e-12)
    found = greeks(model, [f"trades[{row}, strike]" for row in "abcd"])
    for row, slope in zip("abcd", found["value"], strict=True):
        up, down = (
            frame.assign(strike=frame.strike + (frame.index == row) * x) for x in (1e-6, -1e-6)
        )
        assert slope == pytest.approx((use(up) - use(down)) / 2e-6, rel=1e-4, abs=1e-6)
    assert set(found["method"]) == {"adjoint"} or use in BUMPED
    pd.testing.assert_frame_equal(frame, before)


def test_columns_and_entries_of_a_mixed_frame_by_name():
    model = cx.model(
        lambda trades: sum(k * len(g) for k, g in trades.groupby("desk")) + by_rows(trades)
    )(TRADES)
    found = slopes(model)
    assert not {"trades[a, desk]", "trades[a, cap]"} & set(found) and "trades[b, cap]" in found
    assert list(slopes(model, ["trades.strike"]).values()) == [3, 0, 0, 0]
    assert list(slopes(model, ["trades[a].lots"])) == ["trades[a, lots]"]
    swept = model.sweep({"trades.strike": [2, [3, 0, 0, 0]], "trades[a, lots]": [2]}, **QUICK)
    assert list(swept["mean"]) == [29 + 8, 29 + 18]
    assert model(TRADES.assign(strike=1.0)).trace().script is model.trace().script
    assert result(model(TRADES.assign(kind="put"))) == 29


NUMBERS = st.floats(0.5, 2) | st.integers(1, 5)
LEAVES = (
    NUMBERS
    | st.sampled_from([None, True, "text", math.nan, datetime.date(2027, 1, 1)])
    | st.lists(NUMBERS, min_size=1, max_size=3).map(np.array)
    | st.lists(st.floats(0.5, 2), min_size=1, max_size=2).map(pd.Series)
)


def containers(inner):
    pairs = (st.builds(kind, spot=inner, vol=inner) for kind in KINDS)
    keyed = st.dictionaries(st.sampled_from(["a", "3M", "a.b", 1, "1", (1, 2)]), inner, max_size=3)
    return st.one_of(*pairs, keyed, st.lists(inner, max_size=3), st.tuples(inner, inner))


def numbers_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    elif isinstance(value, Frozen | Slotted | SimpleNamespace):
        value = [value.spot, value.vol]
    if isinstance(value, list | tuple | np.ndarray | pd.Series):
        return [number for item in value for number in numbers_in(item)]
    is_number = isinstance(value, int | float | np.number) and value is not True
    return [value] if is_number and value == value else []


def weighted(tree, scale=1.0):
    return scale * sum((at + 1) * x * x for at, x in enumerate(numbers_in(tree)))


@settings(max_examples=60)
@given(st.recursive(LEAVES, containers, max_leaves=8))
def test_random_containers(inner):
    tree = {"inner": inner}
    model, before, numbers = cx.model(weighted)(tree), repr(tree), numbers_in(tree)
    found = slopes(model)
    expected = [2 * (at + 1) * x for at, x in enumerate(numbers)]
    assert list(found.values()) == pytest.approx([*expected, weighted(tree)])
    for at, label in enumerate(list(found)[:-1]):
        swept = model.sweep({label: [numbers[at] + 0.5]}, **QUICK)["mean"][0]
        assert swept - weighted(tree) == pytest.approx((at + 1) * (numbers[at] + 0.25))
    assert repr(tree) == before
