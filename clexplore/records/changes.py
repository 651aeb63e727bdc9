"""What differs between two runs, besides their results."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from clexplore.display.markup import notes
from clexplore.records.record import Contents, Record
from clexplore.records.sections import differences

Change = tuple[str, tuple[Any, Any]]
_MOST_SHOWN = 12


class Difference(pd.DataFrame):
    """A frame that shows its `attrs` below it. What is made from it is a plain frame."""

    def _remarks(self) -> list[str]:
        own = self.attrs
        changes = [*own.get("parameters", {}).items(), *own.get("settings", {}).items()]
        lines = [
            f"{name}: {old!s:.100} → {new!s:.100}" for name, (old, new) in changes[:_MOST_SHOWN]
        ]
        lines += [f"{len(changes) - _MOST_SHOWN:,} more in attrs"] * (len(changes) > _MOST_SHOWN)
        lines += ["The model's Python differs."] * own.get("code", False)
        if own.get("data"):
            doubt = ", unless that follows from the parameters" * bool(own["parameters"])
            lines.append(f"Something else that the model reads differs{doubt}.")
        unpaired = "The runs do not share their draws, so stderr treats them as independent."
        return lines + [unpaired] * (not own.get("paired", True))

    def __repr__(self) -> str:
        return "\n".join([repr(pd.DataFrame(self)), *self._remarks()])

    def _repr_html_(self) -> str:
        plain: Any = pd.DataFrame(self)
        return f"{plain._repr_html_() or ''}{notes(self._remarks())}"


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
    }
    return frame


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
