"""The C function that evaluates a fit, or its slope, inside a model's kernel."""

from clexplore.regression.basis import Evaluation, Term


def fitted_name(evaluation: Evaluation) -> str:
    basis, slope_by, is_held = evaluation
    order = "listed" if basis.order is None else f"order_{basis.order}"
    terms = f"{basis.regressors}_{order}" if basis.regressors else "mean"
    return f"fitted_{terms}" + f"_slope_{slope_by}" * (slope_by is not None) + "_held" * is_held


def fitted_function(evaluation: Evaluation) -> str:
    """Horner's rule, with a variable for each term that has terms of higher degree above it."""
    basis, slope_by, is_held = evaluation
    count = basis.regressors
    parameters = "".join(f", real r{which}" for which in range(count))
    lines = [
        f"const wide x{which} = (to_wide(r{which}) - fit[{which}]) * fit[{count + which}];"
        for which in range(count)
    ]
    coefficients = {term: f"fit[{2 * count + at}]" for at, term in enumerate(basis.terms)}
    if slope_by is not None:
        coefficients = {
            term: f"({factor} * fit[{2 * count + at}] * fit[{count + slope_by}])"
            for term, (factor, at) in basis.slope_terms(slope_by).items()
        }
    above: dict[Term, list[str]] = {term: [] for term in ((), *coefficients)}
    for position, term in reversed(list(enumerate(sorted(coefficients, key=len)))):
        total = f"(wide){coefficients[term]}"
        if term and above[term]:
            lines.append(f"const wide h{position} = {' + '.join([total, *above[term]])};")
            total = f"h{position}"
        above[term[:-1]].insert(0, f"x{term[-1]} * {total}" if term else total)
    lines.append(f"return to_real({' + '.join(above[()]) or '(wide)0'});")
    body = "".join(f"    {line}\n" for line in lines)
    record = "scalar *fit, int size" if is_held else "wide_scalar *fit"
    head = f"INLINE real {fitted_name(evaluation)}(global const {record}{parameters})"
    return f"{head}\n{{\n{body}}}\n"
