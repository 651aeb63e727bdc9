"""The record of every kind of node. Here are those that are not operations of `ops.py`.

A *loop* is the nodes from a `loop` to its `end` that depend on its round. A *branch* is those from
a `when` to its `end` that nothing else needs. It may be skipped where no path takes it, and it may
be computed for all paths: whatever would do harm there has a mask among its arguments.

A region is run, lowered and differentiated as a whole, so its nodes have a `role` in place of rules
of their own.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clexplore.graph.ops import OPS, on_numbers
from clexplore.graph.record import (
    AdjointSweep,
    Arguments,
    DomainRule,
    Doubles,
    Evaluator,
    Form,
    HostBatch,
    Index,
    Kind,
    Reals,
    RegionRole,
    TangentSweep,
    at,
)
from clexplore.graph.terms import Term, times
from clexplore.regression.basis import Evaluation, Regression
from clexplore.regression.solver import Fit, fit_of_record


class Stretch(NamedTuple):
    """Consecutive entries of `Inputs.numbers`."""

    start: int
    size: int


class Along(NamedTuple):
    """A fold by `op` along the middle axis of a table of this shape."""

    op: str
    shape: tuple[int, int, int]
    running: bool

    @property
    def size(self) -> int:
        before, length, after = self.shape
        return before * after * (length if self.running else 1)


def _number(position: int, args: Sequence[Index], first_number: int) -> int:
    return first_number + position


def _itself(number: int) -> int:
    return number


_INPUTS = (
    # The attribute is a position in `Inputs.numbers`.
    Kind("parameter", form=Form.GIVEN, view=_number, parameters=lambda at: range(at, at + 1)),
    Kind("constant", form=Form.GIVEN, view=_number, is_unnamed=True),
    # The attribute is the number. A whole is always small.
    Kind("whole", form=Form.GIVEN, on_host=_itself, literal=_itself, is_unnamed=True, detail=str),
    Kind(
        "integer",
        form=Form.GIVEN,
        on_host=_itself,
        literal=lambda number: number if abs(number) < 2 else None,
        is_unnamed=True,
        detail=str,
    ),
    # Stands where a variable has no value yet. No path reads it. The attribute is 0.
    Kind("unset", form=Form.GIVEN, on_host=_itself, literal=_itself),
    # The attribute is a position in `Inputs.columns`.
    Kind(
        "pathwise",
        form=Form.DATA,
        on_paths=lambda paths, position: paths.column(position),
        is_lazy=True,
        noun="data",
        detail="column {}".format,
    ),
)


def _normal(paths: Evaluator, number: int, base: int = 0, stream: tuple[int, ...] = ()) -> Reals:
    return paths.draw("normal", int(base) + number, stream)


def _uniform(paths: Evaluator, number: int, base: int = 0, stream: tuple[int, ...] = ()) -> Reals:
    """Rounding to single must not make it 1."""
    drawn = np.asarray(paths.draw("uniform", int(base) + number, stream), paths.dtype)
    below_one: Reals = np.minimum(drawn, 1 - np.finfo(paths.dtype).epsneg)
    return below_one


def _draw(name: str, on_paths: Callable[..., Reals], noun: str) -> Kind:
    """([base[, stream]]): the draw whose number is the attribute plus the base.

    The shortcut is also told the draw's place among the generator's four.
    """
    return Kind(
        name,
        f"draw_{name}(&{{0}}, {{1}})",
        form=Form.DRAW,
        shortcut=f"draw_{name}_at(&{{0}}, {{1}}, {{2}})",
        on_paths=on_paths,
        cost=30,
        is_lazy=True,
        noun=noun,
        detail="draw {}".format,
    )


_DRAWS = (
    _draw("normal", _normal, "z"),
    _draw("uniform", _uniform, "u"),
    # (loop, ordinal[, parent stream]): the stream of a loop whose length differs by path.
    Kind(
        "stream",
        "substream(&{0}, {1})",
        form=Form.CONTROL,
        role=RegionRole.ENTRY,
        on_paths=lambda paths, _, loop, ordinal, parent=(): (*parent, int(ordinal)),
        shown_as=0,
    ),
)


def _fitted_adjoint(sweep: AdjointSweep, value: int, g: Term) -> None:
    """For the fit Xb with filter W, solve X'WX c = X'g. The regressand gets WXc, and the basis
    gets (g - WXc) b' + W(y - Xb) c'. Without the second part, a vega can be 2% off.
    """
    m, (fit, *regressors) = g.apply, sweep.arguments(value)
    y, where, *_ = sweep.arguments(fit)
    xb, xc, kept = sweep.term(value), sweep.adjoint_fit(fit, g, regressors), sweep.term(where)
    wxc = m("where", kept, xc, 0)
    sweep.add(y, wxc)
    for which, regressor in enumerate(regressors):
        if regressor in sweep.live:
            by_b, by_c = xb.slope(which), xc.slope(which)
            residual = m("where", kept, sweep.term(y) - xb, 0)
            sweep.add(regressor, m("chain", g - wxc, by_b) + m("chain", residual, by_c))


def _evaluated(
    paths: Evaluator, evaluation: Evaluation, fit: Fit | Reals, *points: Reals
) -> Doubles:
    if not isinstance(fit, Fit):
        fit = fit_of_record(evaluation.basis, fit.astype(np.float64))
    return fit(list(map(paths.per_path, points)), evaluation.slope_by)


def _evaluated_adjoint(sweep: AdjointSweep, value: int, g: Term) -> None:
    for which, point in enumerate(sweep.arguments(value)[1:]):
        if point in sweep.live:
            sweep.add(point, times(g, sweep.term(value).slope(which)))


def _evaluated_tangent(sweep: TangentSweep, value: int, direction: int) -> Term:
    terms = (
        times(sweep.tangent(point, direction), sweep.term(value).slope(which))
        for which, point in enumerate(sweep.arguments(value)[1:])
    )
    return reduce(operator.add, terms)


def _slope_detail(by: int | None) -> str:
    return "" if by is None else f"slope by regressor {by}"


def _fit_detail(regression: Regression) -> str:
    return "mean" if regression.is_mean else regression.name or f"{regression.basis.size} terms"


_FITS = (
    # (regressand, filter, regressors...), with a `Regression`. The adjoint of `fitted` covers it.
    Kind(
        "fit",
        form=Form.FIT,
        on_paths=lambda paths, regression, *args: paths.fit(regression, *map(paths.per_path, args)),
        smooth=lambda args: (args[0], *args[2:]),
        detail=_fit_detail,
    ),
    # (fit, regressors...): the fitted value, or its slope by the regressor in the attribute.
    Kind(
        "fitted",
        form=Form.FITTED,
        on_paths=lambda paths, by, fit, *given: fit(list(map(paths.per_path, given)), by),
        is_pure=True,
        smooth=tuple,
        adjoint=_fitted_adjoint,
        detail=_slope_detail,
    ),
    # (fit or table of its record, points...), with an `Evaluation`: the same at any points. No
    # derivative passes through the fit, so whatever moves it is bumped.
    Kind(
        "evaluated",
        form=Form.FITTED,
        on_paths=_evaluated,
        is_pure=True,
        smooth=lambda args: args[1:],
        adjoint=_evaluated_adjoint,
        tangent=_evaluated_tangent,
        noun="estimate",
        detail=lambda evaluation: _slope_detail(evaluation.slope_by),
    ),
    # (value): its mean on the two paths of an antithetic pair. It is only ever tallied.
    Kind(
        "pair_mean",
        "pair_mean({0})",
        on_paths=lambda paths, _, x: (x + paths.partners(x)) / 2,
        library="pairs",
        noun="paired",
    ),
)


def _along(along: Along, table: Doubles) -> Doubles:
    ufunc = OPS[along.op].numpy
    assert isinstance(ufunc, np.ufunc)
    fold = ufunc.accumulate if along.running else ufunc.reduce
    return np.ravel(fold(table.reshape(along.shape), axis=1))


def _along_pull_back(
    batch: HostBatch, incoming: Doubles, found: Doubles, adjoints: Doubles
) -> None:
    assert isinstance(batch.attribute, Along)
    (places,) = batch.args
    np.add.at(adjoints, places, _back_along(batch.attribute, np.asarray(found[places]), incoming))


def _back_along(along: Along, table: Doubles, incoming: Doubles) -> Doubles:
    """Step by step, each result is `op` of the one before and an entry."""
    (before, length, after), partials = along.shape, OPS[along.op].partials
    seeds = incoming.reshape(before, -1, after, incoming.shape[1])
    seeds = np.pad(seeds, [(0, 0), (length - seeds.shape[1], 0), (0, 0), (0, 0)])
    if along.op == "add":
        return np.cumsum(seeds[:, ::-1], axis=1)[:, ::-1].reshape(len(table), -1)
    if partials:
        entries = table.reshape(*along.shape, 1)
        so_far = _along(along._replace(running=True), table).reshape(entries.shape)
        for k in reversed(range(1, length)):
            by_earlier, by_entry = partials(
                on_numbers, so_far[:, k], so_far[:, k - 1], entries[:, k]
            )
            seeds[:, k - 1] += seeds[:, k] * by_earlier
            seeds[:, k] *= by_entry
    return seeds.reshape(len(table), -1)


def _along_push_forward(batch: HostBatch, found: Doubles, tangents: Doubles) -> Doubles:
    along, (places,) = batch.attribute, batch.args
    assert isinstance(along, Along)
    moved = tangents[places].reshape(*along.shape, -1)
    if along.op == "add":
        moved = np.cumsum(moved, axis=1)
    elif partials := OPS[along.op].partials:
        entries = np.reshape(found[places], (*along.shape, 1))
        so_far = _along(along._replace(running=True), entries).reshape(entries.shape)
        for k in range(1, along.shape[1]):
            by_earlier, by_entry = partials(
                on_numbers, so_far[:, k], so_far[:, k - 1], entries[:, k]
            )
            moved[:, k] = scaled(moved[:, k - 1], by_earlier) + scaled(moved[:, k], by_entry)
    else:
        moved[:] = 0
    return (moved if along.running else moved[:, -1]).reshape(along.size, -1)


def scaled(derivatives: Doubles, partial: ArrayLike) -> Doubles:
    """Their product. As in `chain`, a factor that is not finite matters only where it is used."""
    product: Doubles = derivatives * np.asarray(partial)
    if not np.isfinite(product).all():
        product[np.equal(partial, 0) | (derivatives == 0)] = 0
    return product


def _block(stretch: Stretch, args: Sequence[Index], first_number: int) -> NDArray[np.intp]:
    return first_number + stretch.start + np.arange(stretch.size)


def _size(attribute: Stretch | Along, args: Arguments) -> int:
    return attribute.size


def _entries(stretch: Stretch) -> str:
    return f"{stretch.size:,} entries"


# Tables are the host's. A view needs no rule for its adjoint, which lands on what it shows.
_TABLES = (
    # (entries...)
    Kind(
        "table",
        form=Form.GIVEN,
        view=lambda _, places, first_number: np.array(places),
        entries=lambda _, args: len(args),
        smooth=tuple,
    ),
    # The attribute is a `Stretch`.
    Kind(
        "block",
        form=Form.GIVEN,
        view=_block,
        entries=_size,
        parameters=lambda stretch: range(stretch.start, stretch.start + stretch.size),
        detail=_entries,
    ),
    # All the integers below the attribute.
    Kind(
        "positions",
        form=Form.GIVEN,
        on_host=np.arange,
        domain=DomainRule.ITSELF,
        detail=lambda count: f"0 to {count - 1:,}",
    ),
    # (value), with a `Stretch` for the size: a table of a value that depends on `positions`.
    Kind(
        "tabulate",
        form=Form.GIVEN,
        view=lambda stretch, places, first_number: np.broadcast_to(places[0], stretch.size),
        entries=_size,
        domain=DomainRule.NONE,
        smooth=tuple,
        detail=_entries,
    ),
    # (table), with an `Along`.
    Kind(
        "along",
        form=Form.GIVEN,
        on_host=_along,
        entries=_size,
        smooth=tuple,
        pull_back=_along_pull_back,
        push_forward=_along_push_forward,
        detail=lambda along: along.op,
    ),
)

# Zeros on each path, as many as the attribute.
_ARRAY = Kind(
    "array",
    "clear({0})",
    form=Form.ARRAY,
    on_paths=lambda paths, size: [paths.dtype(0)] * size,
    domain=DomainRule.OPEN,
    library="arrays",
    is_lazy=True,
    noun="entries",
    detail="{:,} entries".format,
)

_REGIONS = (
    # (count): the round, from 0. The attribute is "for", or "while" if the count is only a limit.
    Kind("loop", form=Form.CONTROL, role=RegionRole.OPENER, is_free=True, detail=str),
    # (mask, condition): opens a branch. The mask is true where the condition and all outer are.
    Kind("when", form=Form.CONTROL, role=RegionRole.OPENER, domain=DomainRule.OPEN, shown_as=1),
    # (loop, initial value): a variable at the start of a round.
    Kind(
        "carry",
        form=Form.CONTROL,
        role=RegionRole.ENTRY,
        source=1,
        domain=DomainRule.OPEN,
        smooth=at(1),
        is_taped=True,
        noun="running",
    ),
    # (carry, value): what it is at the start of the next.
    Kind(
        "next",
        form=Form.CONTROL,
        role=RegionRole.UPDATE,
        on_paths=lambda paths, _, carry, value: value,
        source=1,
        domain=DomainRule.OPEN,
        cost=0,
        smooth=at(1),
        shown_as=1,
    ),
    # (loop[, going]) or (when). A loop also ends after a round in which no path is going.
    Kind("end", form=Form.CONTROL, role=RegionRole.END, shown_as=0),
    # (end, carry): its last value. (end, value, otherwise): the value on the mask, and otherwise
    # where the condition is false. On the other paths the two are equal, or nothing reads it.
    Kind(
        "result",
        form=Form.CONTROL,
        role=RegionRole.RESULT,
        source=1,
        domain=DomainRule.OF_REGION,
        smooth=lambda args: args[1:],
    ),
)

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (*OPS.values(), *_INPUTS, *_DRAWS, *_FITS, *_TABLES, _ARRAY, *_REGIONS)
}


def kinds_where(test: Callable[[Kind], object]) -> frozenset[str]:
    """The names of some kinds, for a quick test in a loop over all nodes."""
    return frozenset(name for name, kind in KINDS.items() if test(kind))


def with_form(form: Form) -> frozenset[str]:
    return kinds_where(lambda kind: kind.form is form)


def with_role(*roles: RegionRole) -> frozenset[str]:
    return kinds_where(lambda kind: kind.role in roles)


DRAWS, DATA, SCATTERS = with_form(Form.DRAW), with_form(Form.DATA), with_form(Form.SCATTER)
FITTED = with_form(Form.FITTED)
ACROSS_PATHS = kinds_where(lambda kind: kind.adjoint and not kind.tangent)
"""The kinds whose value on one path has a derivative by what happens on the others."""


def smooth_arguments(op: str, args: Arguments) -> Arguments:
    """The arguments that a derivative passes through."""
    pick = KINDS[op].smooth
    return pick(args) if pick else ()
