"""`clexplore run`: a cell's work from a shell, with a table or JSON on standard output."""

import argparse
import json
import math
import sys
import tokenize
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

import clexplore as cx
from clexplore.assignments import assigned
from clexplore.errors import InputError, MissingFileError
from clexplore.notebook.python_cell import last_model
from clexplore.notebook.run_flags import add_run_flags, settings_of
from clexplore.notebook.tracebacks import users_frames
from clexplore.records.archive import checked_place
from clexplore.simulate.studies import with_values

_MODULE = "clexplore_job"


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"it takes NAME=VALUE, not {text!r}")
    return name, value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "clexplore run", description="Run the last function of a Python file as a model."
    )
    add = parser.add_argument
    add("file", type=Path)
    add("--set", nargs="+", action="extend", type=_assignment, default=[], metavar="NAME=VALUE")
    add("--save", metavar="FILE", help="keep the run, for cx.load")
    add("--fits", metavar="FILE", help="apply the regressions of a saved run")
    add("--json", action="store_true", help="print JSON, and not a table")
    add_run_flags(parser)
    return parser


def run_job(words: Sequence[str]) -> int:
    """The exit status. Standard output gets only the results."""
    flags = _parser().parse_args(words)
    if flags.save is not None and checked_place(flags.save) == flags.file.expanduser().resolve():
        raise InputError("--save names the model's own file. Give it another, such as run.clrun.")
    try:
        with redirect_stdout(sys.stderr):
            run = _run(flags)
    except cx.Error:
        raise
    except (Exception, SystemExit) as error:
        traceback.print_exception(type(error), error, users_frames(error.__traceback__, False))
        return 1
    print(_as_json(run) if flags.json else _as_table(run), flush=True)
    if flags.save is not None:
        run.save(flags.save)
    if run.inspection.is_interrupted:
        raise InputError("The run was interrupted before it reached its error.")
    if not all(np.isfinite(frame.iloc[:, 0]).all() for frame in _frames(run).values()):
        raise InputError("A result is NaN or infinite.")
    return 0


def _run(flags: argparse.Namespace) -> cx.Run:
    file = flags.file.expanduser().resolve()
    if not file.is_file():
        raise MissingFileError(f"There is no file {flags.file}.")
    settings = settings_of(flags) | ({"fits": cx.load(flags.fits)} if flags.fits else {})
    # As under `python model.py`, it finds the modules beside it. Dataclasses look for its module.
    sys.path.insert(0, str(file.parent))
    sys.modules[_MODULE] = module = ModuleType(_MODULE)
    vars(module).update(np=np, cx=cx, __file__=str(file))
    with tokenize.open(file) as source:
        model, _ = last_model(source.read(), str(file), vars(module), settings, flags.vectorised)
    values = {name: assigned(model.parameters, name, text) for name, text in flags.set}
    return with_values(model, values).run(**settings)


def _frames(run: cx.Run) -> dict[str, pd.DataFrame]:
    return {"summary": run.summary} | ({"greeks": run.greeks} if run.inspection.has_greeks else {})


def _as_table(run: cx.Run) -> str:
    card = run.card
    tables = [each.to_string(float_format="{:.8g}".format) for each in _frames(run).values()]
    return "\n\n".join([f"{card.title}: {', '.join(card.facts)}", *tables, *card.notes])


def _as_json(run: cx.Run) -> str:
    facts = {name: getattr(run, name) for name in ("device", "paths", "seed", "rng", "precision")}
    frames = {name: _rows(frame) for name, frame in _frames(run).items()}
    seconds = run.timings["seconds"].to_dict()
    whole = {"model": run.card.title, **facts, **frames, "seconds": seconds}
    return json.dumps(whole | {"notes": run.card.notes}, indent=2, allow_nan=False)


def _rows(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    """JSON has no NaN or infinity, so those are null."""
    return [
        {name: None if type(x) is float and not math.isfinite(x) else x for name, x in row.items()}
        for row in frame.reset_index().to_dict("records")
    ]
