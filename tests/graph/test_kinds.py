"""Walks the table of kinds, so that a kind which lacks a piece fails by being added."""

import re
from importlib.resources import files

import numpy as np
import pytest

from clexplore.graph.adjoint import differentiated
from clexplore.graph.builder import Builder
from clexplore.graph.interpreter import Interpreter
from clexplore.graph.kinds import KINDS
from clexplore.graph.ops import ARRAY, OPS, REAL, on_numbers
from clexplore.graph.record import Form, RegionRole
from clexplore.graph.ssa import Inputs, Line
from clexplore.graph.terms import Term

every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


@every_kind
def test_a_kind_has_a_value(kind):
    if kind.form is Form.GIVEN:
        assert bool(kind.on_host) != bool(kind.view)
    elif kind.form is Form.CONTROL:
        assert kind.role
        assert kind.on_paths or kind.role is not RegionRole.UPDATE
    else:
        assert kind.on_paths and not kind.role


@every_kind
def test_a_kind_has_its_c(kind):
    if kind.form in (Form.EXPRESSION, Form.DRAW, Form.ARRAY, Form.SCATTER):
        assert kind.template
    if kind.form in (Form.DRAW, Form.SCATTER):
        assert kind.shortcut
    if kind.name in OPS:
        filled = set(map(int, re.findall(r"\{(\d+)\}", kind.template)))
        # The other arguments of these are for the host and for the adjoint.
        only_first = "ranked", "sloped_as", "non_central", "reweighted"
        used = 1 if kind.name in only_first else len(kind.takes)
        assert filled == set(range(used))
        assert (kind.gives == ARRAY) == (kind.form is Form.ARRAY) == (kind.source is not None)
    if kind.library:
        text = (
            files("clexplore")
            .joinpath("compiler", "cl", f"{kind.library.split()[-1]}.cl")
            .read_text()
        )
        assert re.search(rf"\b{kind.template.partition('(')[0]}[(,]", text)


@every_kind
def test_a_kind_that_passes_a_derivative_has_a_rule_for_it(kind):
    if kind.form is Form.FIT:
        assert KINDS["fitted"].adjoint
    elif kind.smooth and kind.form is Form.GIVEN:
        assert kind.view or kind.pull_back
    elif kind.smooth:
        assert kind.partials or kind.adjoint or kind.role
    else:
        assert not (kind.partials or kind.adjoint or kind.pull_back)


def test_the_kinds_that_stop_a_derivative_are_known():
    """One that is not listed would silently give a Greek of 0."""
    others = {name for name, kind in KINDS.items() if name not in OPS and not kind.smooth}
    assert others == {
        *("parameter", "block", "constant", "whole", "integer", "unset", "positions", "pathwise"),
        *("normal", "uniform", "stream", "array", "loop", "when", "end", "pair_mean"),
    }
    ops = {op.name for op in OPS.values() if op.gives == REAL and not (op.smooth or op.jumps)}
    slopes = {"digamma", "log_gamma_slope", "non_central_slope"}
    assert ops == {"indicator", "from_integer", "piece", "scatter", "ranked", "held", *slopes}


def test_the_partials_of_chain_equal_finite_differences():
    chain, bump = OPS["chain"], 1e-6
    g, p = np.array([0.0, 0.0, 1.5, -2.0]), np.array([3.0, 0.0, 0.0, 0.7])
    by_g, by_p = chain.partials(on_numbers, chain.numpy(g, p), g, p)
    for found, (dg, dp) in ((by_g, (bump, 0)), (by_p, (0, bump))):
        difference = chain.numpy(g + dg, p + dp) - chain.numpy(g - dg, p - dp)
        np.testing.assert_allclose(found, difference / (2 * bump), atol=1e-8)


def test_the_partials_of_chain_hide_what_its_value_hides():
    g, p = np.zeros(3), np.array([np.nan, np.inf, -np.inf])
    np.testing.assert_array_equal(OPS["chain"].partials(on_numbers, g, g, p), np.zeros((2, 3)))


def slope_of(graph):
    """A graph of the derivative on each path by the parameter. Its seed is the second number."""
    adjoint = differentiated(graph, tuple(graph.tallied), frozenset([0]), 1)
    ((slope, _),) = adjoint.sums
    return adjoint.pruned({"slope": slope})


def test_an_adjoint_can_be_differentiated_again():
    z, builder = np.array([-1.3, 0.0, 0.4, 2.0]), Builder()
    builder.line_number(Line("model.py", 1, "exp(a * z) * sin(a * z)"))
    x = Term(builder, builder.parameter("a", 0.0)) * Term(builder, builder.column(z))
    first = slope_of(builder.graph({"y": (x.apply("exp", x) * x.apply("sin", x)).node}))
    second = slope_of(first)
    assert any(node.op == "chain" for node in first.nodes)

    def on_paths(graph, a):
        inputs = Inputs(np.array([a, 1.0]), (z,))
        interpreter = Interpreter(graph, inputs, range(len(z)), None, np.float64, {})
        return interpreter.values(graph.tallied)[graph.tallied[0]]

    for a in (0.0, 0.7):
        difference = (on_paths(first, a + 1e-5) - on_paths(first, a - 1e-5)) / 2e-5
        np.testing.assert_allclose(on_paths(second, a), difference, rtol=1e-7)
        np.testing.assert_allclose(on_paths(second, a), 2 * z**2 * np.exp(a * z) * np.cos(a * z))
