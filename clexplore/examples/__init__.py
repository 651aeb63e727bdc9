"""Ready models.

>>> from clexplore.examples import put
>>> put(spot=38).run()
"""

from clexplore.examples.workloads import asian, heston, max_call, put, swap_cva

__all__ = ["asian", "heston", "max_call", "put", "swap_cva"]
