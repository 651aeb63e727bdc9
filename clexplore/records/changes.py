"""What differs between two runs, besides their results."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from clexplore.display.markup import notes
from clexplore.errors import warn
from clexplore.graph.labels import is_within
from clexplore.records.record import Contents, Record
from clexplore.records.sections import ENOUGH_SECTIONS, SURELY_OFF, differences, rounding_share

Change = tuple[str, tuple[Any, Any]]
_MOST_SHOWN, _WIDEST = 12, 100


class Difference(pd.DataFrame):
    """A frame that shows its `attrs` below it. What is made from it is a plain frame."""

    def _remarks(self) -> list[str]:
        own = self.attrs
        changes = [*own.get("parameters", {}).items(), *own.get("settings", {}).items()]
        lines = [f"{name}: {_cut(old)} → {_cut(new)}" for name, (old, new) in changes[:_MOST_SHOWN]]
        lines += [f"{len(changes) - _MOST_SHOWN:,} more in attrs"] * (len(changes) > _MOST_SHOWN)
        lines += ["The model's Python differs."] * own.get("code", False)
        if own.get("data"):
            doubt = ", unless that follows from the parameters" * bool(own["parameters"])
            lines.append(f"Something else that the model reads differs{doubt}.")
        lines += map(_stale, own.get("stale_controls", ()))
        unpaired = "The runs do not share their draws, so stderr treats them as independent."
        return lines + [unpaired] * (not own.get("paired", True))

    def __repr__(self) -> str:
        return "\n".join([repr(pd.DataFrame(self)), *self._remarks()])

    def _repr_html_(self) -> str:
        plain: Any = pd.DataFrame(self)
        return f"{plain._repr_html_() or ''}{notes(self._remarks())}"


def _cut(value: object) -> str:
    text = str(value)
    return text[:_WIDEST] + "…" * (len(text) > _WIDEST)


def _stale(control: str) -> str:
    return (
        f"The control {control!r} has moved, and the mean that controls= gives it has not moved "
        "with it, so the other differences are wrong. Give each run its own mean, or return the "
        "mean as an output and name that."
    )


def compared(before: Record, after: Record) -> Difference:
    old, new = before.contents, after.contents
    frame = Difference(differences([before.summary, after.summary], before.pairing, after.pairing))
    parameters = dict(_parameters(old, new))
    differs = {name: old.hashes[name] != new.hashes[name] for name in old.hashes}
    reads_other = differs["constants"] or differs["graph"] or (differs["data"] and not parameters)
    is_comparable = old.versions["clexplore"] == new.versions["clexplore"] and not differs["python"]
    frame.attrs = {
        "paired": before.pairing.goes_with(after.pairing),
        "parameters": parameters,
        "settings": dict(_unequal(*map(_settings, (old, new)))),
        "code": differs["python"],
        "data": reads_other if is_comparable else None,
        "stale_controls": list(_stale_controls(frame, old, new)),
    }
    for control in frame.attrs["stale_controls"]:
        warn(_stale(control))
    return frame


def _stale_controls(frame: pd.DataFrame, old: Contents, new: Contents) -> Iterator[str]:
    """A mean that is too little off for one run to show can still turn a difference round."""
    first, second = (_stated_means(each) for each in (old, new))
    is_rough = any(x.run["precision"] == "single" or x.run["fast"] for x in (old, new))
    for output in (name for name in first if name in second):
        before, after, change, error = frame.loc[output].to_numpy()
        rounding = (abs(before) + abs(after)) * rounding_share(is_rough)
        missed = abs(change - (second[output] - first[output]))
        if change and missed > SURELY_OFF * error + rounding:
            yield output


def _stated_means(contents: Contents) -> dict[str, float]:
    """By output, for the controls whose means were given as numbers, and can be judged."""
    if len(contents.sections["counts"]) < ENOUGH_SECTIONS:
        return {}
    found, outputs = dict[str, float](), contents.frames["summary"].index
    for name, mean in (contents.settings.get("controls") or {}).items():
        rows = [each for each in outputs if is_within(each, name)]
        if not isinstance(mean, str) and np.size(mean) in (1, len(rows)):
            found |= zip(rows, np.resize(np.asarray(mean, float), len(rows)), strict=True)
    return found


def _settings(contents: Contents) -> dict[str, Any]:
    """As text where `==` would not give one answer."""
    given = contents.settings | {"paths": contents.run["paths"]}
    given["clexplore"] = contents.versions["clexplore"]
    return {name: x if pd.api.types.is_scalar(x) else repr(x) for name, x in given.items()}


def _unequal(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Change]:
    for name in {**old, **new}:
        pair = first, second = old.get(name), new.get(name)
        if first != second and (first == first or second == second):
            yield name, pair


def _parameters(old: Contents, new: Contents) -> Iterator[Change]:
    """Single values where they can be named, as in `market.vol` and `rates[3]`."""
    for name, hashes in _unequal(old.hashes["parameters"], new.hashes["parameters"]):
        sides = zip((old, new), hashes, strict=True)
        first, second = (x.entries.get(name, None if its else {}) for x, its in sides)
        inside = [] if first is None or second is None else list(_unequal(first, second))
        is_single = list(first or ()) == list(second or ()) == [name]  # 36 and 36.0 are one value.
        yield from inside or [(name, _short(hashes))] * (not is_single)


def _short(hashes: tuple[Any, Any]) -> tuple[Any, Any]:
    first, second = (each and f"#{each[:8]}" for each in hashes)
    return first, second
