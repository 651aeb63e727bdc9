"""The generators' OpenCL C."""

from functools import cache
from importlib.resources import files


@cache
def joined(*names: str) -> str:
    return "\n".join(files(__package__).joinpath(f"{name}.cl").read_text("utf-8") for name in names)
