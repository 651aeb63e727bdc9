"""The rules for derivatives that are too long to stand in an operation's record."""

from collections.abc import Callable

import numpy as np

from clexplore.graph.record import AdjointSweep, Doubles, HostBatch, TangentSweep
from clexplore.graph.terms import Term, times


def either(m: Callable[..., Term], first: Term) -> tuple[Term, Term]:
    return first, m("logical_not", first)


def chain_partials(m: Callable[..., Term], r: Term, g: Term, p: Term) -> tuple[Term, Term]:
    """Those of a product, except that a NaN or an infinity which the result hides stays hidden."""
    return m("where", m("logical_or", m("nonzero", g), m("isfinite", p)), p, 0), g


def power_partials(m: Callable[..., Term], r: Term, x: Term, y: Term) -> tuple[Term, Term]:
    # A root of a value floored at 0 has no slope, as with sqrt.
    at_root = m("logical_and", m("equal", x, 0), m("less", y, 1))
    by_base = m("where", at_root, 0, y * m("power", x, y - 1))
    return by_base, m("where", m("equal", r, 0), 0, r * m("log", x))


def angle_partials(m: Callable[..., Term], r: Term, y: Term, x: Term) -> tuple[Term, Term]:
    return x / (x * x + y * y), -y / (x * x + y * y)


def is_between(m: Callable[..., Term], share: Term) -> Term:
    return m("logical_and", m("greater", share, 0), m("less", share, 1))


def blend_partials(
    m: Callable[..., Term], r: Term, share: Term, a: Term, b: Term
) -> tuple[Term, Term, Term]:
    """Outside the band, the side that is not chosen may be NaN."""
    return m("where", is_between(m, share), a - b, 0), share, 1 - share


def reweighted_adjoint(sweep: AdjointSweep, value: int, g: Term) -> None:
    """A path's weight in a fit pulls it by the path's residual."""
    fitted, share = sweep.arguments(value)
    fit, *regressors = sweep.arguments(fitted)
    residual = sweep.term(sweep.arguments(fit)[0]) - sweep.term(fitted)
    pull = residual * sweep.adjoint_fit(fit, g, regressors)
    sweep.add(share, g.apply("where", is_between(g.apply, sweep.term(share)), pull, 0))
    sweep.add(fitted, g)


def erf_slope(m: Callable[..., Term], x: Term) -> Term:
    return m("normal_pdf", x * m("sqrt", 2)) * m("sqrt", 8)


def take_pull_back(batch: HostBatch, incoming: Doubles, found: Doubles, adjoints: Doubles) -> None:
    table, index = np.asarray(batch.args[0]), np.broadcast_to(found[batch.args[1]], len(incoming))
    valid = ~np.isnan(np.atleast_1d(found[batch.results]))
    np.add.at(adjoints, table[index[valid].astype(int)], incoming[valid])


def read_adjoint(read: str, write: str) -> Callable[[AdjointSweep, int, Term], None]:
    """The adjoint of a read adds to that entry of the array's adjoint."""

    def rule(sweep: AdjointSweep, value: int, g: Term) -> None:
        array, index = sweep.arguments(value)
        rows, place = sweep.so_far(array), sweep.term(index)
        sweep.adjoints[array] = g.apply(write, rows, place, g.apply(read, rows, place) + g, 1)

    return rule


def write_adjoint(read: str, write: str) -> Callable[[AdjointSweep, int, Term], None]:
    """The adjoint of a write hands that entry to what was written, and the rest to the source."""

    def rule(sweep: AdjointSweep, value: int, rows: Term) -> None:
        array, index, written, mask = sweep.arguments(value)
        place, where = sweep.term(index), sweep.term(mask)
        sweep.add(written, times(rows.apply(read, rows, place), where))
        sweep.add(array, rows.apply(write, rows, place, 0, where))

    return rule


def linear_tangent(op: str, *linear: int) -> Callable[[TangentSweep, int, int], Term]:
    """A read or a write only moves numbers, so it does the same to these arguments' tangents."""

    def rule(sweep: TangentSweep, value: int, direction: int) -> Term:
        args = [
            sweep.tangent(each, direction) if position in linear else sweep.term(each)
            for position, each in enumerate(sweep.arguments(value))
        ]
        return args[0].apply(op, *args)

    return rule


def take_push_forward(batch: HostBatch, found: Doubles, tangents: Doubles) -> Doubles:
    table, valid = np.asarray(batch.args[0]), ~np.isnan(found[batch.results])
    index = np.where(valid, found[batch.args[1]], 0).astype(int)
    return np.where(np.expand_dims(valid, -1), tangents[table[index]], 0)
