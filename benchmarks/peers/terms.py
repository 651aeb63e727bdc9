"""The monomials of a cubic in five regressors: each is an earlier one times a regressor."""

from itertools import combinations_with_replacement

_TERMS = [term for degree in range(4) for term in combinations_with_replacement(range(5), degree)]
STEPS = tuple((_TERMS.index(term[:-1]), term[-1]) for term in _TERMS[1:])
