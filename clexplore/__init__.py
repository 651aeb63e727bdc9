"""Run NumPy Monte Carlo models and OpenCL C on any device, and see what the device did."""

from importlib import import_module as _import
from typing import Any as _Any

from clexplore import flow as flow
from clexplore import ore as ore
from clexplore import random as random
from clexplore.bounds import limits
from clexplore.errors import CompilerWarning, Error, ModelWarning
from clexplore.kernels.binding import local
from clexplore.kernels.buffer import Buffer
from clexplore.kernels.images import sampler
from clexplore.kernels.kernel import Kernel
from clexplore.kernels.launch import Launch
from clexplore.kernels.program import Program, program
from clexplore.runtime.history import last
from clexplore.runtime.inventory import device_info, devices
from clexplore.runtime.selection import use
from clexplore.shaders.shader import shader
from clexplore.simulate.comparison import compare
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
from clexplore.tuning.tuner import tune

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
    "compare",
    "device_info",
    "devices",
    "expect",
    "last",
    "limits",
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
    "sampler",
    "shader",
    "step",
    "take",
    "tune",
    "uniform",
    "use",
    "zeros",
]


def __getattr__(name: str) -> _Any:
    """`cx.plot` and `cx.DevicePicker` load matplotlib and ipywidgets only when they are used."""
    if name == "plot":
        return _import("clexplore.notebook.plot")
    if name == "DevicePicker":
        return _import("clexplore.notebook.picker").DevicePicker
    raise AttributeError(f"module 'clexplore' has no attribute {name!r}")


def load_ipython_extension(shell: _Any) -> None:
    """Called by `%load_ext clexplore`."""
    from clexplore.notebook.magics import register

    register(shell)
