"""Run NumPy Monte Carlo models and OpenCL C on any device, and see what the device did."""

import pkgutil as _pkgutil
import sys as _sys
import typing as _typing

from clexplore import random as random
from clexplore.bounds import limits
from clexplore.errors import CompilerWarning, Error, ModelWarning
from clexplore.kernels.binding import local
from clexplore.kernels.buffer import Buffer
from clexplore.kernels.images import sampler
from clexplore.kernels.kernel import Kernel
from clexplore.kernels.launch import Launch
from clexplore.kernels.program import Program, program
from clexplore.records.record import load
from clexplore.runtime.history import last
from clexplore.runtime.inventory import device_info, devices
from clexplore.runtime.recorded import Recorded as _Recorded
from clexplore.runtime.selection import use
from clexplore.simulate.comparison import compare
from clexplore.simulate.difference import diff
from clexplore.simulate.model import Model, model
from clexplore.simulate.run import Run
from clexplore.simulate.vectorised import vectorised
from clexplore.tracing.control.rounds import range as range
from clexplore.tracing.control.rounds import rows
from clexplore.tracing.draws import (
    binomial,
    chisquare,
    choice,
    exponential,
    gamma,
    normal,
    poisson,
    student_t,
    uniform,
)
from clexplore.tracing.fits import fit
from clexplore.tracing.language import (
    expect,
    mean,
    normal_cdf,
    normal_pdf,
    normal_ppf,
    pathwise,
    step,
    zeros,
)
from clexplore.tracing.lookups import take
from clexplore.tracing.spread import quantile, std
from clexplore.tracing.surfaces import interp2
from clexplore.version import __version__ as __version__

if _typing.TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from clexplore import flow as flow
    from clexplore import ore as ore
    from clexplore.shaders.shader import shader
    from clexplore.tuning.tuner import tune

_ON_FIRST_USE = {
    "flow": "clexplore.flow",
    "ore": "clexplore.ore",
    "plot": "clexplore.notebook.plot",
    "DevicePicker": "clexplore.notebook.picker:DevicePicker",
    "shader": "clexplore.shaders.shader:shader",
    "tune": "clexplore.tuning.tuner:tune",
}
"""They keep matplotlib, ipywidgets and a fifth of the time out of `import clexplore`."""

# Without `range`, which would hide Python's own after `from clexplore import *`.
__all__ = [
    "Buffer",
    "CompilerWarning",
    "Error",
    "Kernel",
    "Launch",
    "Model",
    "ModelWarning",
    "Program",
    "Run",
    "binomial",
    "chisquare",
    "choice",
    "compare",
    "device_info",
    "devices",
    "diff",
    "expect",
    "exponential",
    "fit",
    "gamma",
    "interp2",
    "last",
    "limits",
    "load",
    "local",
    "mean",
    "model",
    "normal",
    "normal_cdf",
    "normal_pdf",
    "normal_ppf",
    "pathwise",
    "poisson",
    "program",
    "quantile",
    "rows",
    "sampler",
    "shader",
    "std",
    "step",
    "student_t",
    "take",
    "tune",
    "uniform",
    "use",
    "vectorised",
    "zeros",
]


def __getattr__(name: str) -> _typing.Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'clexplore' has no attribute {name!r}")
    return _pkgutil.resolve_name(_ON_FIRST_USE[name])


def __dir__() -> list[str]:
    return sorted({*__all__, *_ON_FIRST_USE, "random", "range"})


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """Called by `%load_ext clexplore`."""
    from clexplore.notebook.magics import register

    register(shell, _sys.modules[__name__])


def _open_explorer(recorded: _Recorded) -> object:
    from clexplore.notebook.explorer import Explorer

    return Explorer(recorded)


_Recorded._open_explorer = _open_explorer
