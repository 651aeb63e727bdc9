"""Run NumPy Monte Carlo models as OpenCL kernels, and see what the device did."""

from typing import Any as _Any

from clexplore.bounds import limits
from clexplore.errors import Error, ModelWarning
from clexplore.runtime.history import last
from clexplore.runtime.inventory import device_info, devices
from clexplore.runtime.selection import use
from clexplore.simulate.model import Model, model
from clexplore.simulate.run import Run
from clexplore.tracing.language import (
    expect,
    mean,
    normal,
    normal_cdf,
    normal_pdf,
    normal_ppf,
    pathwise,
    poisson,
    step,
    uniform,
    zeros,
)
from clexplore.tracing.lookups import take

__all__ = [
    "Error", "Model", "ModelWarning", "Run", "device_info", "devices", "expect", "last", "limits",
    "mean", "model", "normal", "normal_cdf", "normal_pdf", "normal_ppf", "pathwise", "poisson",
    "step", "take", "uniform", "use", "zeros",
]  # fmt: skip


def load_ipython_extension(shell: _Any) -> None:
    """Called by `%load_ext clexplore`."""
    from clexplore.notebook.magics import register

    register(shell)
