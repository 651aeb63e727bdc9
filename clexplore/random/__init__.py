"""Random number generators: each is OpenCL C beside a NumPy twin that gives the same words.

>>> cx.random.Philox(seed=1).normal(1000)
"""

from clexplore.random.lagged_fibonacci import LaggedFibonacci
from clexplore.random.mt19937 import MT19937
from clexplore.random.philox import Philox
from clexplore.random.quality import report
from clexplore.random.sobol import Sobol
from clexplore.random.threefry import Threefry

__all__ = ["MT19937", "LaggedFibonacci", "Philox", "Sobol", "Threefry", "report"]
