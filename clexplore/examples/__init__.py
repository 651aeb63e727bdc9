"""Ready models and kernels.

>>> from clexplore.examples import put
>>> put(spot=38).run()
"""

from clexplore.examples.books import book_by_row, book_by_table, book_by_trade
from clexplore.examples.bounds import max_call_gap, put_gap
from clexplore.examples.markets import cir, credit_losses, local_vol
from clexplore.examples.products import (
    autocallable,
    barrier,
    bermudan_swaption,
    claims,
    european,
    jump_diffusion,
    nested,
    target_note,
)
from clexplore.examples.scaling import SCALE_SOURCE, scale
from clexplore.examples.workloads import asian, heston, max_call, put, swap_cva

__all__ = [
    "SCALE_SOURCE",
    "asian",
    "autocallable",
    "barrier",
    "bermudan_swaption",
    "book_by_row",
    "book_by_table",
    "book_by_trade",
    "cir",
    "claims",
    "credit_losses",
    "european",
    "heston",
    "jump_diffusion",
    "local_vol",
    "max_call",
    "max_call_gap",
    "nested",
    "put",
    "put_gap",
    "scale",
    "swap_cva",
    "target_note",
]
