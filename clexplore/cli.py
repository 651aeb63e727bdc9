"""The `clexplore` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import clexplore as cx
from clexplore import lab
from clexplore.examples import put
from clexplore.runtime import doctor
from clexplore.shaders.shader import stack_report


def _demo(arguments: argparse.Namespace) -> int:
    settings = {"paths": arguments.paths, "device": arguments.device}
    print("A Bermudan put: spot 36, strike 40, 50 exercise dates, by Longstaff-Schwartz.")
    print("Finite differences give 4.478.\n")
    print(put.run(**settings))
    print("\nWith another spot, nothing is built:\n")
    print(put(spot=38).run(**settings))
    return 0


def _doctor(arguments: argparse.Namespace) -> int:
    report, healthy = doctor.examine(stack_report())
    print(report)
    return 0 if healthy else 1


def _lab(arguments: argparse.Namespace) -> int:
    lab.open_lab(arguments.folder, arguments.others)


def _run(arguments: argparse.Namespace) -> int:
    from clexplore.jobs import run_job  # It imports IPython, which the other commands need not.

    return run_job(arguments.others)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command that the arguments name, and return its exit status."""
    parser = argparse.ArgumentParser(prog="clexplore", description=cx.__doc__)
    commands = parser.add_subparsers(required=True, metavar="command")
    demo = commands.add_parser("demo", help="price a Bermudan put")
    demo.add_argument("--paths", type=float, default=200_000)
    demo.add_argument("--device", help="a row number, gpu, cpu, or part of a name")
    demo.set_defaults(action=_demo)
    commands.add_parser("doctor", help="report on drivers and devices").set_defaults(action=_doctor)
    job = commands.add_parser("run", help="run the model in a Python file", add_help=False)
    job.set_defaults(action=_run)
    tutorials = commands.add_parser(
        "lab",
        help="open the tutorials in JupyterLab",
        usage="clexplore lab [FOLDER] [JupyterLab's options]",
        description=f"Copies the tutorials that FOLDER lacks, by default {lab.DEFAULT_FOLDER}.",
    )
    tutorials.set_defaults(action=_lab, folder=Path(lab.DEFAULT_FOLDER))
    arguments, others = parser.parse_known_args(argv)
    if arguments.action is _lab and others and not others[0].startswith("-"):
        arguments.folder = Path(others.pop(0))
    arguments.others = others
    if others and arguments.action not in (_lab, _run):
        parser.error(f"unrecognized arguments: {' '.join(arguments.others)}")
    try:
        return int(arguments.action(arguments))
    except cx.Error as error:
        print(f"clexplore: {error}", file=sys.stderr)
        return 1
