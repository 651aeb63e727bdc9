"""The explorer's plots, for papers and scripts. Each takes `ax=` and returns it.

>>> cx.plot.fit(run, regression=10, ax=plt.gca())
"""

from clexplore.notebook.plot.fits import fit, regressions, residuals
from clexplore.notebook.plot.generators import pairs, quantiles
from clexplore.notebook.plot.matrix import risk_matrix
from clexplore.notebook.plot.results import distribution, histogram, profile
from clexplore.notebook.plot.sensitivities import ladder, sweep
from clexplore.notebook.plot.settling import convergence
from clexplore.notebook.plot.times import comparison, timeline, timings
from clexplore.notebook.plot.tuning import effects, heat_map

__all__ = [
    "comparison",
    "convergence",
    "distribution",
    "effects",
    "fit",
    "heat_map",
    "histogram",
    "ladder",
    "pairs",
    "profile",
    "quantiles",
    "regressions",
    "residuals",
    "risk_matrix",
    "sweep",
    "timeline",
    "timings",
]
