"""What is kept of a run."""

import copy
import os
from dataclasses import asdict, dataclass, fields
from typing import Any

import pandas as pd

from clexplore.display import cards
from clexplore.display.source import Source
from clexplore.errors import InputError, MissingAttributeError
from clexplore.records import archive
from clexplore.records.sections import Pairing
from clexplore.regression.basis import Basis
from clexplore.regression.solver import Fit

_ONLY_LIVE = frozenset(
    ("values", "quantiles", "expected_shortfall", "inspect", "follow", "ssa", "assembly",
     "explore", "inspection")
)  # fmt: skip


@dataclass(frozen=True)
class Contents:
    """The fields of the file, which `docs/runs.md` describes. Each holds only storable values."""

    card: dict[str, Any]
    run: dict[str, Any]
    settings: dict[str, Any]
    parameters: dict[str, Any]
    unstored: dict[str, str]
    entries: dict[str, dict[str, Any]]
    hashes: dict[str, Any]
    frames: dict[str, pd.DataFrame]
    sections: dict[str, Any]
    fits: dict[str, Any]
    sources: dict[str, Any]
    versions: dict[str, str]


class Record:
    """A run as `cx.load` gives it. It needs neither the model nor a device.

    It shows as the run did, and serves as `fits=` and in `cx.diff`. As a `Run` does, it has
    `summary`, `greeks`, `regressions`, `parts`, `timings`, `events`, `source`, `device`, `paths`,
    `seed`, `rng`, `precision`, `fast`, `memory`, `log` and `parameters`.
    """

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.pairing = Pairing(**contents.sections)
        self.fitted = tuple(
            Fit(**each | {"basis": Basis(*each["basis"])}) for each in contents.fits["fits"]
        )

    def __getattr__(self, name: str) -> Any:
        if name != "contents" and not name.startswith("_"):
            if name in self.contents.frames:
                return self.contents.frames[name].copy()
            if name in self.contents.run:
                return self.contents.run[name]
        raise MissingAttributeError(_lacking(name))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.contents.frames, *self.contents.run]

    @property
    def parameters(self) -> dict[str, Any]:
        """The values that it ran with, but for those in `unstored`."""
        return copy.deepcopy(self.contents.parameters)

    @property
    def unstored(self) -> dict[str, str]:
        """The type of each parameter that could not be stored."""
        return dict(self.contents.unstored)

    @property
    def entries(self) -> dict[str, Any]:
        """The single values in all parameters, stored or not, by labels such as `market.vol`."""
        return {label: x for own in self.contents.entries.values() for label, x in own.items()}

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments of `Model.run` that repeat it."""
        settings = copy.deepcopy(self.contents.settings)
        return settings | {"fits": self} if "fits" in settings else settings

    @property
    def hashes(self) -> dict[str, Any]:
        """Those of the model's `python`, its `graph`, its `data`, and each of its `parameters`."""
        return copy.deepcopy(self.contents.hashes)

    @property
    def versions(self) -> dict[str, str]:
        """Those of clexplore, Python and the libraries that it ran on."""
        return dict(self.contents.versions)

    @property
    def python(self) -> Source:
        """The user's functions that the model went through."""
        return Source(self.contents.sources["python"], language="python")

    @property
    def source(self) -> Source:
        """The generated OpenCL C."""
        return Source(self.contents.sources["opencl"], self.contents.sources["library_line"])

    def device_info(self) -> pd.DataFrame:
        """The details of the device, if the run had only one."""
        if "device_details" not in self.contents.frames:
            raise InputError(f"This run was shared ({self.device}), so it has no one device.")
        return self.contents.frames["device_details"].copy()

    def save(self, file: str | os.PathLike[str]) -> None:
        archive.write(file, {x.name: getattr(self.contents, x.name) for x in fields(Contents)})

    @property
    def card(self) -> cards.Card:
        own, frames = self.contents.card, self.contents.frames
        summary = frames["summary"].assign(fitted=own["starred"])
        notes = own["notes"] + [
            f"The parameter {name} was not stored: it is {kind}."
            for name, kind in self.unstored.items()
        ]
        return cards.Card(
            own["title"], own["facts"], frames["timings"], notes, summary, frames.get("greeks")
        )

    def __repr__(self) -> str:
        return cards.text(self.card)

    def _repr_html_(self) -> str:
        return cards.html(self.card, self.source, {"parts": self.parts})


def _lacking(name: str) -> str:
    if name == "greeks":
        return "This run has no Greeks. Ask for them with greeks=True."
    if name in _ONLY_LIVE:
        return (
            f"A saved run has no {name}, which needs the model. Repeat the run with "
            "model(**record.parameters).run(**record.settings)."
        )
    return f"A saved run has no attribute {name!r}."


def stored_fit(fit: Fit) -> dict[str, Any]:
    return asdict(fit) | {"basis": list(fit.basis)}


def load(file: str | os.PathLike[str]) -> Record:
    """Open a run that `run.save` wrote. This runs no code from the file, and needs no device.

    Args:
        file: The saved run. One that is cut short, foreign or of a newer format is refused.

    Returns:
        A record that shows as the run did, has its frames, `parameters` and `settings`, and serves
        as `fits=` and in `cx.diff`.

    Example:
        >>> put.run(paths=10_000).save("put.clrun")
        >>> cx.load("put.clrun").summary
    """
    with archive.opened(file) as stored:
        record = Record(Contents(**stored))
        (
            repr(record),
            record.source,
        )  # What cannot be shown is refused now, and not at its first use.
        return record
