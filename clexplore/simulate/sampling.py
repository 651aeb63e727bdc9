"""Adds the settings that reduce a run's error, and refuses those that do not go together."""

from dataclasses import replace

import pandas as pd

from clexplore.errors import InputError, UsageError
from clexplore.quantities import true_or_false
from clexplore.random.bridges import bridges_of
from clexplore.random.draws import SOBOL
from clexplore.records.record import Record
from clexplore.simulate.accuracy import checked_accuracy
from clexplore.simulate.controls import checked_controls
from clexplore.simulate.held_fits import HeldFits
from clexplore.simulate.recording import held_fits
from clexplore.simulate.run import Run
from clexplore.simulate.settings import SETS, RunSettings
from clexplore.tracing.tracer import Trace

_SOBOL_PATHS = 1 << 17


def checked_fits(fits: object) -> HeldFits | None:
    if fits is None or isinstance(fits, HeldFits):
        return fits
    if not isinstance(fits, Run | Record):
        raise UsageError(
            f"fits takes an earlier Run, or one from cx.load, not a {type(fits).__name__}."
        )
    held = held_fits(fits) if isinstance(fits, Record) else fits.inspection.held_fits
    if not held.fits:
        raise InputError("The run in fits= has no regression. A mean is always computed afresh.")
    return held


def with_sampling(
    settings: RunSettings,
    trace: Trace,
    has_paths: bool,
    antithetic: object,
    controls: object,
    stderr: object,
) -> RunSettings:
    """`trace` has any `fits=` applied. `has_paths` says whether the user gave the path count."""
    if true_or_false("antithetic", antithetic):
        settings = _in_pairs(settings, trace)
    if settings.rng == SOBOL:
        settings = _bridged(settings if has_paths else replace(settings, paths=_SOBOL_PATHS), trace)
    controls = controls.to_dict() if isinstance(controls, pd.Series) else controls
    if controls is not None and not (isinstance(controls, dict) and not controls):
        settings = replace(settings, controls=checked_controls(controls, trace.graph))
    if stderr is not None:
        _refuse_data(trace, "stderr= adds paths")
        own = settings.controls.own_rows if settings.controls else ()
        accuracy = checked_accuracy(stderr, trace.graph, own, settings.paths if has_paths else None)
        most_sets = SETS if trace.graph.fits else settings.most_sets
        settings = replace(settings, accuracy=accuracy, most_sets=most_sets)
    return settings


def _in_pairs(settings: RunSettings, trace: Trace) -> RunSettings:
    _refuse_data(trace, "antithetic=True mirrors the draws of a path")
    if settings.rng == SOBOL:
        raise InputError(
            "antithetic=True does not go with rng='sobol': those points are balanced already, and "
            "mirroring would use only half as many. Choose one of the two."
        )
    if settings.paths % 2:
        raise InputError(
            f"antithetic=True makes paths in pairs, so paths must be even, not {settings.paths:,}."
        )
    return replace(settings, antithetic=True)


def _bridged(settings: RunSettings, trace: Trace) -> RunSettings:
    _refuse_data(trace, "rng='sobol' spreads the draws evenly over the paths")
    if settings.paths > settings.most_paths:
        raise InputError(f"rng='sobol' has at most 2**36 paths, not {settings.paths:,}.")
    assert trace.draw_sites
    bridges = bridges_of(trace.draw_sites.streams(trace.inputs.numbers))
    return replace(settings, bridges=bridges, most_sets=SETS)


def _refuse_data(trace: Trace, what: str) -> None:
    if trace.inputs.columns:
        raise InputError(f"{what}, and the paths of cx.pathwise data are given. Leave it out.")
