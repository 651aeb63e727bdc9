"""The machine code that a driver made of a program, as text."""

import re
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import pyopencl as cl

from clexplore.errors import MissingExtraError, UsageError
from clexplore.runtime.device import Device
from clexplore.runtime.programs import BuiltProgram, as_written, compiled

_OBJECT = re.compile(rb"(?:/(\w+)/([\w-]+)/\w+\.so.{4})?(\x7fELF)", re.DOTALL)
"""PoCL names each object by its kernel and the size of work group that it was made for."""
_ANY_SIZE = b"0-0-0"
_SECTIONS = ("--section=.text", "--section=.ltext")
"""Intel's runtime puts its code in the second."""
_FUNCTION = re.compile(r"^[0-9a-f]+ <(.+)>:\n(?:.+\n)*", re.MULTILINE)
_NEVER_RUN = re.compile(r"tm_clones|global_dtors|frame_dummy|weak_fn|_workgroup_fast$")


def assembly_of(program: BuiltProgram, device: Device) -> str:
    binary = program.binary
    if device.is_nvidia:
        ptx = binary.rstrip(b"\0").decode()
        return "\n".join([f"// {device.name}", *_resources(program, device, ptx), ptx])
    pieces = [f"# {title}\n{code}" for title, data in _objects(binary) if (code := _listed(data))]
    if not pieces:
        raise UsageError(f"The driver of {device.name} gives no code that objdump can read.")
    return "\n".join([f"# {device.name}\n", *pieces])


def _resources(program: BuiltProgram, device: Device, ptx: str) -> Iterator[str]:
    """Each kernel's registers and spills. The driver tells them only of code that is not cached."""
    options = program.handle.get_build_info(device.handle, cl.program_build_info.OPTIONS)
    fresh = f"{ptx}\n// {uuid.uuid4()}\n".encode()
    again = compiled(device, "the program", fresh, [*str(options).split(), "-cl-nv-verbose"])
    log = str(again.get_build_info(device.handle, cl.program_build_info.LOG))
    for kernel, report in re.findall(
        r"entry function '(\w+)'(.*?registers.*?)\n", log + "\n", re.DOTALL
    ):
        facts = re.findall(r"\d+ registers|\d+ bytes (?:stack frame|spill \w+|smem)", report)
        yield f"// {kernel}: {', '.join(facts)}"


def _objects(binary: bytes) -> Iterator[tuple[str, bytes]]:
    """The ELF objects in a binary. One for any size of group is left out if it is not the only."""
    found = list(_OBJECT.finditer(binary))
    sized = {each[1] for each in found if each[2] != _ANY_SIZE}
    for each in found:
        kernel, shape = ((each[at] or b"").decode() for at in (1, 2))
        if each[2] != _ANY_SIZE or each[1] not in sized:
            size = " x ".join(shape.split("-")[:3]) if each[2] != _ANY_SIZE else "any size"
            title = f"{as_written(kernel)}, in work groups of {size}" if kernel else "All kernels"
            yield title, binary[each.start(3) :]


def _listed(elf: bytes) -> str:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "object")).write_bytes(elf)
        try:
            command = ["objdump", "--disassemble", "--no-show-raw-insn", *_SECTIONS]
            text = subprocess.run([*command, file], capture_output=True, text=True).stdout
        except FileNotFoundError:
            raise MissingExtraError("A CPU's assembly needs objdump. Install binutils.") from None
    functions = (each[0] for each in _FUNCTION.finditer(text) if not _NEVER_RUN.search(each[1]))
    return "\n".join(functions).expandtabs()
