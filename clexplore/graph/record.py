"""`Kind`, the record that defines a kind of node: its value, its C and its derivatives.

The records themselves are in `ops.py` and `kinds.py`. The protocols here are all that their rules
may ask of the interpreter and of the two sweeps, which import the records.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clexplore.graph.terms import Term
from clexplore.regression.basis import Regression

Doubles = NDArray[np.float64]
Reals = NDArray[np.float32 | np.float64]
"""Numbers in the precision of a run."""
Flags = NDArray[np.bool_]
Index = int | NDArray[np.intp]
"""One place or many in the host's array of values."""
Arguments = tuple[int, ...]


class Form(Enum):
    """What the compiler writes for a node."""

    GIVEN = auto()
    """A literal, or a read of the tables that the host fills."""
    DATA = auto()
    """A read of the user's data, which the host puts in per-path state."""
    EXPRESSION = auto()
    """The template, of the arguments."""
    DRAW = auto()
    """The template, of a stream and the draw's number."""
    ARRAY = auto()
    """The template as a statement, with the array that it writes first."""
    SCATTER = auto()
    """The template as a statement that adds to rows of sums."""
    FIT = auto()
    """Nothing. It ends a stage, and the regression's own kernels compute it."""
    FITTED = auto()
    """A call of the function that evaluates a fit's basis."""
    CONTROL = auto()
    """A piece of a loop or a branch; `RegionRole` says which."""


class RegionRole(Enum):
    """Where a node stands in the frame of a loop or a branch, in the order of execution."""

    OPENER = auto()
    ENTRY = auto()
    """Set once before the first round."""
    UPDATE = auto()
    """Done at the end of each round."""
    END = auto()
    RESULT = auto()


class DomainRule(Enum):
    """Which loops a node has a value for each round of."""

    OF_ARGUMENTS = auto()
    OPEN = auto()
    """All that are open where it is made."""
    OF_REGION = auto()
    """Those around the region that it leaves."""
    ITSELF = auto()
    NONE = auto()


class HostBatch(NamedTuple):
    """Known values of one kind, which the host computes in one NumPy call."""

    kind: "Kind"
    attribute: object
    results: Index
    args: tuple[Index, ...]


class Evaluator(Protocol):
    """What `Kind.on_paths` may ask of the interpreter."""

    @property
    def dtype(self) -> type[np.float32 | np.float64]: ...
    def draw(self, distribution: str, number: int, stream: tuple[int, ...], /) -> Reals: ...
    def column(self, position: int) -> Doubles: ...
    def per_path(self, value: ArrayLike) -> Reals:
        """With an entry for each path, though it be alike on all."""

    def partners(self, values: Reals) -> Reals:
        """Those of the other path of each antithetic pair."""

    def fit(self, regression: Regression, y: Reals, where: Flags, *regressors: Reals) -> object: ...


class AdjointSweep(Protocol):
    """What `Kind.adjoint` may ask of the reverse sweep. A value is a node of the original graph."""

    live: set[int]
    """The values that have a derivative by a parameter."""
    adjoints: dict[int, Term]

    def arguments(self, value: int) -> Arguments: ...
    def term(self, value: int) -> Term:
        """The value itself, in the new graph."""

    def so_far(self, value: int) -> Term:
        """Its adjoint up to now, or zeros."""

    def add(self, value: int, term: Term) -> None:
        """Add to its adjoint."""

    def scatter(self, take: int, adjoint: Term) -> None:
        """Sum an adjoint over the paths, into the entry of the table that `take` read."""

    def adjoint_fit(self, fit: int, adjoint: Term, regressors: Sequence[int]) -> Term:
        """Xc, where c solves X'WX c = X'g for the basis X and the filter W of `fit`."""


class TangentSweep(Protocol):
    """What `Kind.tangent` may ask of the forward sweep. A value is a node of the original graph."""

    def arguments(self, value: int) -> Arguments: ...
    def term(self, value: int) -> Term:
        """The value itself, in the new graph."""

    def tangent(self, value: int, direction: int) -> Term:
        """Its derivative in a direction, or zeros."""


@dataclass(frozen=True, eq=False)
class Kind:
    """All that the passes know about one kind of node. Each field's default is "does not apply"."""

    name: str
    template: str = ""
    """OpenCL C with `{0}`, `{1}`... to fill as `form` says. It holds for scalars and vectors."""
    _: KW_ONLY

    # Its value.
    on_host: Callable[..., ArrayLike] | None = None
    """Of the attribute and the arguments, where all are known or vary by round alone."""
    view: Callable[..., Index] | None = None
    """For a known value that is not computed, where it is found in the host's array. Of the
    attribute, the places of the arguments, and the place of the first of `Inputs.numbers`."""
    on_paths: Callable[..., object] | None = None
    """Of an `Evaluator`, the attribute and the arguments."""
    entries: Callable[..., int] | None = None
    """The size of a table, of the attribute and the arguments."""
    source: int | None = None
    """Where it gives an array, the argument that this is a new version of."""
    domain: DomainRule = DomainRule.OF_ARGUMENTS
    role: RegionRole | None = None

    # Its C.
    form: Form = Form.EXPRESSION
    shortcut: str = ""
    """Cheaper C, for where the compiler can prove what it assumes."""
    library: str | None = None
    """The `.cl` files with the functions that the template calls, between spaces."""
    precedence: int | None = None
    """How tightly the template binds, if it is an arithmetic operator."""
    literal: Callable[[int], int | None] | None = None
    """Of the attribute: the number to write in the source, if it is small enough."""
    is_unnamed: bool = False
    """Whether a number of the host's is read where it is used, with no variable of its own."""
    cost: int = 1
    """Rough time in additions. A value of cost 1 is cheaper to recompute than to store."""
    is_pure: bool = False
    """Whether a later stage may compute it again from its arguments."""
    is_lazy: bool = False
    """Whether it waits for its first use, since computing it ends no other value's life."""
    is_free: bool = False
    """Whether a kernel computes it faster than it would read it from an array by round."""

    # Its derivatives.
    parameters: Callable[..., range] | None = None
    """Of the attribute: the `Inputs.numbers` that it stands for, if Greeks can be taken by them."""
    smooth: Callable[[Arguments], Arguments] | None = None
    """Picks the arguments that a derivative passes through."""
    partials: Callable[..., tuple[Any, ...]] | None = None
    """The derivative by each argument, of `m` (which applies an op), the result and the arguments.
    It runs on terms for kernels and on arrays for the host. A flag passes on or drops."""
    adjoint: Callable[[AdjointSweep, int, Term], None] | None = None
    """In place of `partials`, for kernels: passes the adjoint of a value on to its arguments."""
    pull_back: Callable[..., None] | None = None
    """The same for the host, of a `HostBatch`, its adjoints, all values, and all adjoints."""
    tangent: Callable[[TangentSweep, int, int], Term] | None = None
    """In place of `partials`, for kernels: the derivative of a value in a direction. A kind that
    depends on other paths has only an `adjoint`, which forward mode then uses too."""
    push_forward: Callable[..., Doubles] | None = None
    """The same for the host, of a `HostBatch`, all values, and all tangents."""
    is_taped: bool = False
    """Whether the adjoint of a loop must record it, because a round cannot compute it again."""
    jumps: bool = False
    """Whether the result is discontinuous, which a pathwise derivative misses."""

    # How it is shown.
    noun: str = ""
    """What its variable is called in the C, if the user gave it no name."""
    detail: Callable[..., str] = lambda attribute: ""
    """Its attribute in words, for `run.ssa`."""
    shown_as: int | None = None
    """If it is no number, the argument that stands for it when a user asks for its values."""


def at(*positions: int) -> Callable[[Arguments], Arguments]:
    """For `Kind.smooth`: picks these arguments."""
    return lambda args: tuple([args[position] for position in positions])
