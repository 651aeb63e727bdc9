"""Names each Greek that cannot be taken as it stands, with the reason."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from clexplore.simulate.estimation import Estimator, Greeks

_MOST_NAMED = 8


def flags(estimator: Estimator, greeks: Greeks) -> list[str]:
    """A message for each reason."""
    labels, by_reason = estimator.point.trace.graph.parameters, defaultdict[str, list[str]](list)
    for parameter, reason in _reasons(estimator, greeks):
        by_reason[reason].append(labels[parameter])
    left_out = [_LEFT_OUT.format(names=listed(estimator.left_out))] * bool(estimator.left_out)
    return left_out + [f"The Greek by {listed(names)} {why}" for why, names in by_reason.items()]


def listed(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    rest = len(unique) - _MOST_NAMED
    return ", ".join(unique[:_MOST_NAMED]) + f" and {rest:,} more" * (rest > 0)


def _reasons(estimator: Estimator, greeks: Greeks) -> Iterator[tuple[int, str]]:
    trace, request, ties = estimator.point.trace, estimator.request, estimator.methods.ties
    values, stepped = greeks.estimate.sections.estimate()[0], dict(trace.stepped)
    names = np.array([trace.graph.outputs[at][0] for at in request.outputs], object)
    broken, diverges = ~np.isfinite(values), greeks.estimate.diverges
    unread = (greeks.methods == "bump").all(axis=0) & ~values.any(axis=0)
    doubtful = broken.any(axis=0) | diverges.any(axis=0) | unread
    doubtful |= np.isin(request.parameters, [*ties, *stepped])
    for column in np.flatnonzero(doubtful).tolist():
        at, tie = request.parameters[column], ties.get(request.parameters[column])
        if at in stepped:
            yield at, _THROUGH_A_COUNT.format(line=stepped[at])
        if tie and tie.side:
            yield at, _AT_AN_EDGE.format(line=tie.line)
        elif broken[:, column].any():
            yield at, _NOT_FINITE.format(outputs=listed(map(repr, names[broken[:, column]])))
        elif diverges[:, column].any():
            outputs = listed(map(repr, names[diverges[:, column]]))
            yield at, _NO_LIMIT.format(outputs=outputs, place=f", at {tie.line}" if tie else "")
        elif tie and at not in stepped and estimator.point.reshapes(at):
            yield at, _AT_A_BRANCH.format(line=tie.line)
        other = estimator.point.mirror(at) if unread[column] else None
        if other is not None and other not in request.parameters:
            yield at, _UNREAD.format(other=trace.graph.parameters[other])


_LEFT_OUT = (
    "greeks=True leaves out {names}: adjoints cannot follow these many numbers, so each would take "
    "runs of its own. Name them in greeks= to have them bumped."
)
_THROUGH_A_COUNT = (
    "is incomplete: the parameter also sets a count at {line}, and the Greek holds that count "
    "fixed. Make the count a parameter of its own, and work out the step from the two."
)
_AT_AN_EDGE = (
    "is one-sided, and may be rough or infinite: the parameter is at the edge of its domain, where "
    "{line} takes the root of exactly 0. Move it a little inside."
)
_AT_A_BRANCH = (
    "is one-sided: {line} takes another branch, with other draws or outputs, as soon as the "
    "parameter moves one way. There the slope may differ, or the mean jump. Move it a little."
)
_NOT_FINITE = (
    "is not finite for {outputs}: the derivative does not exist on some path, or the model refuses "
    "the parameter or takes another shape when it moves."
)
_NO_LIMIT = (
    "does not exist for {outputs}: the mean itself jumps, or is infinitely steep, at this very "
    "value of the parameter{place}. The number shown leaves that out or depends on the bump."
)
_UNREAD = (
    "is 0, as that entry alone changes nothing: a function such as np.linalg.cholesky reads only "
    "one triangle of a symmetric matrix. Ask for {other}."
)
