"""The OpenCL C that ships in the package."""

from functools import cache
from importlib.resources import files


@cache
def opencl_c(folder: str, *names: str) -> str:
    """The `.cl` files of these names, one after another."""
    place = files("clexplore").joinpath(folder)
    return "\n".join(place.joinpath(f"{name}.cl").read_text("utf-8") for name in names)
