"""The checked settings of one run, and the choice of its backend."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from clexplore.errors import InputError, MissingExtraError, UnknownNameError, suggestion
from clexplore.executor.backend import Backend, target_for
from clexplore.executor.interpreter import InterpreterBackend
from clexplore.executor.local import LocalBackend
from clexplore.graph.ssa import Inputs
from clexplore.quantities import byte_count, whole_number
from clexplore.random.bridges import Bridges
from clexplore.random.draws import GENERATORS, SOBOL, Sampler
from clexplore.random.sobol import DIGITS
from clexplore.runtime.device import Device
from clexplore.runtime.events import Timeline
from clexplore.runtime.precision import checked_precision
from clexplore.runtime.selection import (
    NUMPY,
    current_precision,
    matching,
    resolve,
    resolve_fast,
    resolve_opencl,
)
from clexplore.simulate.accuracy import Accuracy
from clexplore.simulate.controls import Controls
from clexplore.simulate.held_fits import HeldFits
from clexplore.target import Target

DEFAULT_PATHS = 100_000
SETS = 16


@dataclass(frozen=True)
class RunSettings:
    """How a model is run: everything but its parameters."""

    paths: int
    seed: int
    rng: str
    precision: str
    backend: Backend
    memory_limit: int | None = None
    fast: bool = False
    fits: HeldFits | None = None
    antithetic: bool = False
    controls: Controls | None = None
    accuracy: Accuracy | None = None
    bridges: Bridges | None = None
    """A Sobol run's. They are found once, so that all its graphs and bumps share their draws."""
    most_sets: int = 1
    """The independent sets that share out `paths`, if there are enough of those."""
    first_set: int = 0

    @property
    def unit(self) -> int:
        """The paths that are drawn together."""
        return 1 + self.antithetic

    @property
    def sets(self) -> int:
        return min(self.most_sets, self.paths // self.unit)

    @property
    def most_paths(self) -> int:
        return SETS << DIGITS if self.rng == SOBOL else 1 << 47

    @property
    def sampler(self) -> Sampler:
        scramblings = range(self.first_set, self.first_set + self.sets if self.bridges else 0)
        return Sampler(self.rng, self.antithetic, self.bridges, scramblings)

    @property
    def arguments(self) -> dict[str, object]:
        """Those of `Model.run` that give these settings."""
        names = "paths", "seed", "rng", "precision", "memory_limit", "fast"
        given = {name: getattr(self, name) for name in names} | dict(self.backend.arguments)
        if self.accuracy:
            given |= {"paths": self.accuracy.most_paths, "stderr": self.accuracy.given}
        controls = self.controls and self.controls.given
        more = {"antithetic": self.antithetic, "controls": controls, "fits": self.fits}
        return given | {name: value for name, value in more.items() if value}

    @property
    def bits(self) -> int:
        return 64 if self.precision == "double" else 32

    @property
    def device(self) -> Device | str:
        """The one device that does the work, or else the backend's name."""
        device = self.backend.arguments["device"]
        return device if isinstance(device, Device) else str(self.backend)

    @cached_property
    def target(self) -> Target:
        """The first device's. The interpreter has a GPU's, so that its run has source to show."""
        for capacity in self.backend.capacities:
            return target_for(capacity, self.bits, self.sampler, self.fast)
        return Target(self.bits, generator=self.sampler.source, fast=self.fast)


def backend_for(device: object, client: object = None, timeline: Timeline | None = None) -> Backend:
    """The backend that the arguments `device` and `client` ask for."""
    if client is not None:
        try:
            from clexplore.executor.cluster import DaskBackend
        except ModuleNotFoundError:
            raise MissingExtraError("client= needs Dask: pip install 'clexplore[dask]'.") from None
        return DaskBackend(client, device)
    devices = _listed(device)
    if not devices:
        raise InputError("device is an empty list. cx.devices() lists the choices.")
    if len(devices) == 1:
        found = resolve(devices[0], timeline)
        return LocalBackend([found]) if isinstance(found, Device) else InterpreterBackend()
    if any(isinstance(each, str) and each.lower() == NUMPY for each in devices):
        raise InputError("'numpy' cannot share a run with other devices. Leave it out of the list.")
    return LocalBackend([resolve_opencl(each, timeline) for each in devices])


def _listed(device: object) -> Sequence[object]:
    if isinstance(device, str) and len(names := re.split(r" \+ (?=OpenCL/)", device)) > 1:
        return _distinct(names)
    return device if isinstance(device, list | tuple | range) else [device]


def _distinct(names: list[str]) -> list[Device]:
    """The devices of a `run.device`. Cards of one make share a name, so a repeat is the next."""
    seen, devices = Counter[str](), []
    for name in names:
        found = matching(name)
        devices.append(found[seen[name] % len(found)])
        seen[name] += 1
    return devices


def checked(
    paths: object,
    seed: object,
    rng: object,
    precision: object,
    backend: Backend,
    inputs: Inputs | None = None,
    memory_limit: object = None,
    fast: object = False,
    fits: HeldFits | None = None,
) -> RunSettings:
    lacking = next((each.label for each in backend.capacities if not each.double), None)
    precision = checked_precision(current_precision() if precision is None else precision, lacking)
    if not isinstance(rng, str) or rng not in GENERATORS:
        raise UnknownNameError(f"There is no rng {rng!r}. {suggestion(rng, GENERATORS)}")
    limit = None if memory_limit is None else byte_count("memory_limit", memory_limit)
    if limit and not backend.capacities:
        raise InputError("memory_limit needs an OpenCL device: NumPy runs all paths at once.")
    seed = whole_number("seed", seed, bits=64)
    fast = resolve_fast(fast)
    return RunSettings(_paths(paths, inputs), seed, rng, precision, backend, limit, fast, fits)


def _paths(paths: object, inputs: Inputs | None) -> int:
    fixed = len(inputs.columns[0]) if inputs and inputs.columns else None
    if paths is None:
        return fixed or DEFAULT_PATHS
    count = whole_number("paths", paths, least=1, bits=48)
    if fixed and count != fixed:
        raise InputError(
            f"paths is {count:,}, but the cx.pathwise data has {fixed:,} rows. Leave paths out."
        )
    return count
