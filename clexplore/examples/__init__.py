"""Ready models and kernels.

>>> from clexplore.examples import put
>>> put(spot=38).run()
"""

from clexplore.examples.products import (
    autocallable,
    barrier,
    bermudan_swaption,
    european,
    jump_diffusion,
)
from clexplore.examples.scaling import SCALE_SOURCE, scale
from clexplore.examples.workloads import asian, heston, max_call, put, swap_cva

__all__ = [
    "SCALE_SOURCE",
    "asian",
    "autocallable",
    "barrier",
    "bermudan_swaption",
    "european",
    "heston",
    "jump_diffusion",
    "max_call",
    "put",
    "scale",
    "swap_cva",
]
