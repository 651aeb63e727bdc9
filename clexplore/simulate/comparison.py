"""One model across devices, precisions and path counts."""

import itertools
from collections.abc import Iterable
from typing import Any

import pandas as pd

from clexplore.errors import InputError, UsageError
from clexplore.runtime.health import health
from clexplore.runtime.selection import NUMPY, all_devices
from clexplore.simulate.model import Model
from clexplore.simulate.run import Run


def compare(
    model: Model,
    devices: object = None,
    precisions: object = None,
    paths: float | Iterable[float] | None = None,
    **settings: object,
) -> pd.DataFrame:
    """Run a model on the same seed with each combination of device, precision and path count.

    With nothing to vary, it compares all usable devices and the NumPy interpreter. Each combination
    runs twice, so that the time of compiling shows apart.

    Args:
        model: The model to run.
        devices: A device or a list of them, each as `Model.run` takes it.
        precisions: "single", "double", or a list of both.
        paths: A number of paths, or a list of them.
        **settings: Other arguments of `Model.run`, for every run.

    Returns:
        A frame with a row for each combination and output, which `cx.plot.comparison` draws. Beside
        `mean` and `stderr`, `difference` is the mean less that of the first combination.
        `first_call` is the first run's wall time. `seconds` is the second run's, and four more
        columns split it by phase.

    Example:
        >>> cx.compare(put, devices=["cpu", "numpy"], precisions=["double", "single"])
    """
    if not isinstance(model, Model):
        raise UsageError(f"cx.compare takes a model, not {type(model).__name__}.")
    # The singular names are those of `run`, and mean the same here.
    devices, precisions = settings.pop("device", devices), settings.pop("precision", precisions)
    if devices is None and precisions is None and len(_listed(paths)) == 1:
        usable = (device for device in all_devices() if not health(device, may_crash=True).problem)
        devices = [*(device for device in usable if device.type != "simulator"), NUMPY]
    frames = [
        _measured(model, device=device, precision=precision, paths=count, **settings)
        for device, precision, count in itertools.product(
            *map(_listed, (devices, precisions, paths))
        )
    ]
    if not frames:
        raise InputError("cx.compare was given an empty list, so there is nothing to run.")
    for frame in frames:
        frame.insert(6, "difference", frame["mean"] - frames[0]["mean"])
    return pd.concat(frames, ignore_index=True)


def _listed(values: Any) -> list[object]:
    return list(values) if pd.api.types.is_list_like(values) else [values]


def _finished(run: Run) -> Run:
    """A run with `stderr=` returns when it is interrupted, and no more must then follow."""
    if run.inspection.is_interrupted:
        raise KeyboardInterrupt
    return run


def _measured(model: Model, **settings: Any) -> pd.DataFrame:
    first, run = _finished(model.run(**settings)), _finished(model.run(**settings))
    seconds = run.timings["seconds"]
    results = run.summary[["mean", "stderr"]].reset_index()
    described = {"device": run.device, "precision": run.precision, "paths": run.paths}
    times = {"seconds": seconds.sum(), **seconds, "first_call": first.timings["seconds"].sum()}
    return pd.DataFrame({**described, **results, **times})
