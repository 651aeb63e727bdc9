"""Makes one call on every device, optimised and not, and says who agrees with whom."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.display.progress import waiting
from clexplore.errors import Error, Interrupted, MissingExtraError
from clexplore.kernels import oclgrind
from clexplore.kernels.agreement import largest_difference, mismatch
from clexplore.kernels.call import KernelCall
from clexplore.kernels.isolation import OCLGRIND, new_isolated_engine
from clexplore.kernels.spec import ProgramSpec
from clexplore.runtime.events import CALC, Timeline
from clexplore.runtime.health import health
from clexplore.runtime.selection import all_devices

Arrays = dict[str, NDArray[Any]]
"""What a kernel wrote, by parameter."""

_OCLGRIND_SECONDS = 30.0
"""It is thousands of times slower than a device, and the others' answers must not wait for long."""
_COLUMNS = [
    "device", "optimised", "agrees", "agrees_with", "difference", "parameter", "index", "seconds",
    "note",
]  # fmt: skip


class _Answer(NamedTuple):
    device: str
    optimised: bool
    arrays: Arrays | None
    seconds: float = np.nan
    note: str = ""


@waiting("Comparing the devices")
def compared(
    spec: ProgramSpec, call: KernelCall, written: Callable[[], Arrays], timeout: float | None
) -> pd.DataFrame:
    """`written` reads what the latest run of `call` left."""
    spec = spec.portable()
    answers = [*_on_devices(spec, call, written, timeout)]
    with suppress(MissingExtraError):
        answers += [_under_oclgrind(spec, call, written, timeout)] if spec.text else []
    ran = {row: each.arrays for row, each in enumerate(answers) if each.arrays is not None}
    allies = {row: [other for other in ran if _agree(ran, row, other)] for row in ran}
    reference = max(ran, key=lambda row: len(allies[row]), default=0)
    rows = []
    for row, (device, optimised, arrays, seconds, note) in enumerate(answers):
        worst = _worst(arrays, ran[reference]) if arrays is not None else (np.nan, "", None)
        agrees = reference in allies.get(row, ()) and 2 * len(allies[reference]) > max(len(ran), 2)
        others = [each for each in allies.get(row, ()) if each != row]
        rows.append((device, optimised, agrees, others, *worst, seconds, note))
    return pd.DataFrame(rows, columns=_COLUMNS, dtype=object).astype(
        {"optimised": bool, "agrees": bool, "difference": float, "seconds": float}
    )


def _on_devices(
    spec: ProgramSpec, call: KernelCall, written: Callable[[], Arrays], timeout: float | None
) -> Iterator[_Answer]:
    optimised = replace(spec, options=tuple(filter(oclgrind.UNOPTIMISED.__ne__, spec.options)))
    for device in all_devices():
        if device.type == "simulator" or health(device, may_crash=True).problem:
            continue
        # Not the device's usual worker, whose Buffers a crash would take along.
        with closing(new_isolated_engine(device, is_quiet=True)) as engine:
            for each in (optimised, oclgrind.unoptimised(optimised)):
                timeline, who = Timeline(), (device.label, each is optimised)
                try:
                    engine.run(each, call, timeline, timeout)
                except Interrupted:
                    raise
                except Error as error:
                    yield _Answer(*who, None, note=str(error))
                else:
                    yield _Answer(*who, written(), _seconds(timeline))


def _under_oclgrind(
    spec: ProgramSpec, call: KernelCall, written: Callable[[], Arrays], timeout: float | None
) -> _Answer:
    timeline = Timeline()
    try:
        problems = oclgrind.report(spec, call, timeline, timeout or _OCLGRIND_SECONDS)["problem"]
    except (Interrupted, MissingExtraError):
        raise
    except Error as error:
        return _Answer(OCLGRIND, False, None, note=str(error))
    found = ". ".join(problems.unique())
    note = f"{found}. kernel.check(...) gives the lines." if len(problems) else ""
    return _Answer(OCLGRIND, False, written(), _seconds(timeline), note)


def _seconds(timeline: Timeline) -> float:
    return sum(each.end - each.start for each in timeline.spans() if each.phase == CALC)


def _agree(ran: dict[int, Arrays], row: int, other: int) -> bool:
    """In the rows' order, so that it holds both ways."""
    first, second = ran[min(row, other)], ran[max(row, other)]
    return not any(mismatch(name, second[name], first[name], None) for name in first)


def _worst(arrays: Arrays, reference: Arrays) -> tuple[float, str, object]:
    """The largest difference, its parameter and its index. An array that disagrees goes first."""
    found: list[tuple[bool, float, str, object]] = [(False, 0.0, "", None)]
    for name, array in arrays.items():
        size, index = largest_difference(array, reference[name])
        found.append((bool(mismatch(name, array, reference[name], None)), size, name, index))
    return max(found, key=lambda each: each[:2])[1:]
