"""The flags that set a model's run, in a cell and in a shell."""

import argparse
from typing import Any

from clexplore.notebook.flags import Assignments, Names, NumberOrAssignments, number, variable

SETTINGS = (
    "paths", "seed", "rng", "precision", "greeks", "greeks_of", "replicates", "memory_limit",
    "fast", "antithetic", "controls", "stderr",
)  # fmt: skip


def add_run_flags(flags: argparse.ArgumentParser) -> None:
    add = flags.add_argument
    add("--paths", type=number, help="the path count, such as 1e7")
    add("--seed", type=number)
    add("--rng", help="the generator, such as philox or sobol")
    add("--precision", choices=("single", "double"))
    add("--fast", action=argparse.BooleanOptionalAction, help="approximate maths")
    add("--greeks", nargs="*", action=Names, help="by these parameters, or by all")
    add("--greeks-of", nargs="+", action=Names, help="of these outputs")
    add("--replicates", type=number, help="independent sets of paths")
    add("--antithetic", action="store_true", default=None)
    add("--controls", nargs="+", action=Assignments, help="OUTPUT=MEAN")
    add("--stderr", nargs="+", action=NumberOrAssignments, help="add paths until this error")
    add("--vectorised", nargs="?", const="n", type=variable, help="a NumPy script's path count")
    add("--device", help="a row number, gpu, cpu, numpy, or part of a name")
    add("--devices", nargs="+", help="several, which share the paths")
    add("--memory-limit", help="such as 2GB")


def settings_of(flags: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `Model.run` that were given."""
    given = {name: vars(flags)[name] for name in SETTINGS}
    given["device"] = flags.devices or flags.device
    return {name: value for name, value in given.items() if value is not None}
