"""`cx.diff`: the change from one run to another."""

import pandas as pd

from clexplore.errors import UsageError
from clexplore.records.changes import compared
from clexplore.records.record import Record
from clexplore.simulate.recording import recorded
from clexplore.simulate.run import Run


def diff(before: Run | Record, after: Run | Record) -> pd.DataFrame:
    """The change in each output from one run to another, with its standard error.

    Runs with the same seed, generator and path count share their draws. Their error is then
    paired, and usually far smaller than that of either run.

    Args:
        before: A run, or a saved one from `cx.load`.
        after: Another.

    Returns:
        A row for each output, with `before`, `after`, `difference` and `stderr`. It shows which
        parameters and settings differ, and has those in its `attrs`.

    Example:
        >>> cx.diff(put.run(paths=10_000), put(spot=36.1).run(paths=10_000))
    """
    return compared(_as_record(before), _as_record(after))


def _as_record(run: object) -> Record:
    if not isinstance(run, Run | Record):
        raise UsageError(
            f"cx.diff takes two runs, not a {type(run).__name__}. cx.load opens a saved one."
        )
    return run if isinstance(run, Record) else recorded(run)
