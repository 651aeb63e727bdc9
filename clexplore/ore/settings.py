"""ORE's settings of a calculation."""

from dataclasses import dataclass

import numpy as np


@dataclass(slots=True)
class Settings:
    """A calculation's precision, random numbers and regression order, with ORE's defaults.

    Args:
        debug: It has no effect here, since timings are always kept.
        use_double_precision: Whether to calculate in double precision instead of single.
        rng_sequence_type: The generator. Only "MersenneTwister" is accepted.
        rng_seed: The generator's seed, of up to 32 bits.
        regression_order: The order of the polynomial that `OpCode.ConditionalExpectation` fits.

    Example:
        >>> Settings(use_double_precision=True, rng_seed=7)
    """

    debug: bool = False
    use_double_precision: bool = False
    rng_sequence_type: str = "MersenneTwister"
    rng_seed: int = 42
    regression_order: int = 4


def tolerance(settings: Settings) -> float:
    """The relative tolerance of QuantLib's `close_enough`, in the settings' precision."""
    return 42 * float(np.finfo(np.float64 if settings.use_double_precision else np.float32).eps)
