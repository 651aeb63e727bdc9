"""Makes the record of a live run."""

import platform
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pandas as pd

from clexplore.errors import UsageError
from clexplore.graph.ssa import Graph
from clexplore.records.record import Contents, Record, stored_fit
from clexplore.records.values import Unstorable, encoded
from clexplore.simulate.digests import digest, hash_of, named_entries, sorted_out
from clexplore.simulate.held_fits import HeldFits
from clexplore.simulate.inspection import Inspection
from clexplore.simulate.user_code import passages
from clexplore.version import __version__

_FACTS = "device", "paths", "seed", "rng", "precision", "fast", "memory", "log"
_LIBRARIES = "numpy", "scipy", "pandas", "pyopencl"


def recorded(run: Any) -> Record:
    """`run` is a `Run`, whose module imports this one."""
    inspection: Inspection = run.inspection
    traced, card, source = inspection.trace or inspection.simulation, run.card, run.source
    stored, unstored, hashes = sorted_out(parameters := run.parameters)
    python, fits = _python(inspection, traced.graph), _fits(inspection.held_fits)
    contents = Contents(
        card={
            "title": card.title,
            "facts": card.facts,
            "notes": card.notes,
            "starred": card.summary["fitted"].tolist(),
        },
        run={name: getattr(run, name) for name in _FACTS} | {"saved": datetime.now(UTC)},
        settings=_settings(inspection.settings, run.device, fits),
        parameters=stored,
        unstored=unstored,
        entries=named_entries(parameters),
        hashes={
            "python": digest([python.encode()]),
            "graph": digest([repr([node[:3] for node in traced.graph.nodes]).encode()]),
            "data": digest(x.tobytes() for x in (traced.inputs.numbers, *traced.inputs.columns)),
            "constants": digest([traced.inputs.numbers[len(traced.graph.parameters) :].tobytes()]),
            "parameters": hashes,
        },
        frames=_frames(run),
        sections=inspection.estimates.pairing._asdict(),
        fits=fits,
        sources={"python": python, "opencl": str(source), "library_line": source.library_line},
        versions={"clexplore": __version__, "python": platform.python_version()}
        | {x: version(x) for x in _LIBRARIES},
    )
    return Record(contents)


def _python(inspection: Inspection, graph: Graph) -> str:
    found = passages(inspection.sources, graph.lines)
    return "\n\n".join("\n".join(each.texts) for each in found)


def _frames(run: Any) -> dict[str, pd.DataFrame]:
    names = ["summary", "regressions", "parts", "timings", "events"]
    frames = {name: getattr(run, name) for name in names + ["greeks"] * run.inspection.has_greeks}
    try:
        return frames | {"device_details": run.device_info().map(_plain)}
    except UsageError:  # The run was shared.
        return frames


def _plain(value: Any) -> Any:
    """What can be stored of a setting or of a device's detail."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    try:
        encoded(value)
    except Unstorable:
        return list(value) if pd.api.types.is_list_like(value) else str(value)
    return value


def _settings(given: Mapping[str, object], device: str, fits: dict[str, Any]) -> dict[str, Any]:
    """A Dask client is left out, and with it the workers' device."""
    own = {name: _plain(x) for name, x in given.items() if name not in ("client", "device", "fits")}
    own |= {} if "client" in given else {"device": device}
    return own | ({"fits": f"#{hash_of(fits)[:8]}"} if "fits" in given else {})


def _fits(held: HeldFits) -> dict[str, Any]:
    fits = list(map(stored_fit, held.fits))
    return {"names": list(held.names), "fits": fits, "seed": held.seed, "paths": held.paths}


def held_fits(record: Record) -> HeldFits:
    stored = record.contents.fits
    return HeldFits(tuple(stored["names"]), record.fitted, stored["seed"], stored["paths"])
