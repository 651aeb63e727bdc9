"""A built program of hand-written kernels."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from clexplore.display import cards
from clexplore.display.progress import waiting
from clexplore.display.source import Source
from clexplore.errors import (
    BuildError,
    CompilerWarning,
    InputError,
    MissingAttributeError,
    UnknownNameError,
    UsageError,
    suggestion,
    warn,
)
from clexplore.kernels import diagnostics, text
from clexplore.kernels.binaries import MAGICS, from_bytes, saved
from clexplore.kernels.engine import engine_of
from clexplore.kernels.isolation import isolated_engine_of
from clexplore.kernels.kernel import Kernel, ProgramBase
from clexplore.kernels.launch import assembly_of, source_of
from clexplore.kernels.loading import Description
from clexplore.kernels.remedies import missing_defines, missing_functions
from clexplore.kernels.spec import ProgramSpec
from clexplore.packaged import library_first
from clexplore.runtime import history
from clexplore.runtime.device import Device
from clexplore.runtime.events import BUILD
from clexplore.runtime.selection import resolve_opencl
from clexplore.words import split_words

_OWN_HEADERS = Path(__file__).parents[2]
"""Where <clexplore/random/philox.cl> is found."""
Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_NO_DOUBLE = "{} has no double precision. Use float, or another device."


class Program(ProgramBase):
    """Hand-written kernels that were built for one device. `cx.program` makes one.

    Each kernel is an attribute, as in `program.add`, and an item. Use the item for a kernel whose
    name the program itself uses, as in `program["log"]`: the attribute `log` is the build log.

    Example:
        >>> cx.program(source).saxpy(2, x, y)
    """

    def __init__(self, spec: ProgramSpec, device: Device, isolate: bool) -> None:
        engine = (isolated_engine_of if isolate else engine_of)(device)
        super().__init__(spec, device, engine, isolate)
        with history.recording() as self._timeline, self._timeline.on_host(BUILD, "the program"):
            self._signatures, self.log = self._described()
        self._kernels = {name: Kernel(self, each) for name, each in self._signatures.items()}
        if found := diagnostics.describe(self.log, "warning", spec.text, spec.files):
            warn(found, CompilerWarning)

    @waiting("Building the program")
    def _described(self) -> Description:
        device = self._device
        try:
            description: Description = self._engine.describe(self._spec, self._timeline)
        except BuildError as error:
            shown = diagnostics.describe(error.log, "error", self._spec.text, self._spec.files)
            unlinked = missing_functions(error.log, self._spec.text, device.name)
            message = shown or "\n".join(unlinked) or str(error)
            if not device.double and re.search("double|fp64", error.log):
                message += "\n" + _NO_DOUBLE.format(device.name)
            advice = [
                *missing_defines(error.log),
                "The error's `log` has all that the compiler said.",
            ]
            raise BuildError(f"{message}\n{' '.join(advice)}", error.log) from None
        if not description.signatures:
            raise InputError(
                "This program has no kernel. Declare one: kernel void name(...) { ... }"
            )
        for signature in description.signatures.values() if not device.double else ():
            if any(
                leaf.dtype == "f8" for each in signature.parameters for leaf in each.layout.leaves
            ):
                raise BuildError(f"{signature}: {_NO_DOUBLE.format(device.name)}", description.log)
        return description

    @property
    def source(self) -> Source:
        """The source text that was built. A notebook shows it highlighted.

        Example:
            >>> print(program.source)
        """
        return source_of(self._spec)

    @property
    def assembly(self) -> Source | Kernel:
        """The code that the device's compiler made from `source`, as text.

        If the program has a kernel named `assembly`, this is that kernel instead.

        Example:
            >>> print(program.assembly)
        """
        return self._kernels.get("assembly") or assembly_of(self._engine, self._spec)

    @property
    def kernels(self) -> pd.DataFrame:
        """A frame with a row for each kernel, indexed by its name.

        The columns are `signature`, `work_group_limit`, `required_size` (of a work group), and
        `local_memory` and `private_memory` in bytes.

        Example:
            >>> program.kernels.loc["saxpy"]
        """
        columns = [
            "signature",
            "work_group_limit",
            "required_size",
            "local_memory",
            "private_memory",
        ]
        rows = [(str(each), *each[2:]) for each in self._signatures.values()]
        return pd.DataFrame(rows, pd.Index(self._signatures, name="kernel"), columns)

    @property
    def binary(self) -> bytes:
        """The compiled program as bytes, which `cx.program` loads without a source file.

        They load only on the same kind of device with the same driver.

        Example:
            >>> Path("saxpy.bin").write_bytes(program.binary)
        """
        with history.recording() as timeline:
            code = self._engine.binary(self._spec, timeline)
        parameters = {name: each.parameters for name, each in self._signatures.items()}
        return saved(self._spec, parameters, code, self._device)

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels:
            raise UnknownNameError(
                f"There is no kernel {name!r}. {suggestion(name, self._kernels)}"
            )
        return self._kernels[name]

    def __contains__(self, name: object) -> bool:
        return name in self._kernels

    def __getattr__(self, name: str) -> Kernel:
        kernels: dict[str, Kernel] = vars(self).get("_kernels", {})
        if name not in kernels:
            raise MissingAttributeError(f"There is no kernel {name!r}. {suggestion(name, kernels)}")
        return kernels[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._kernels]

    def _card(self) -> cards.Card:
        facts = [
            f"{self._device.name} ({self._device.platform})",
            "isolated" if self._isolate else "not isolated",
        ]
        return cards.Card(
            "program", facts, self._timeline.timings, list(map(str, self._signatures.values()))
        )

    def __repr__(self) -> str:
        return cards.text(self._card())

    def _repr_html_(self) -> str:
        return cards.html(self._card(), frames={"kernels": self.kernels.drop(columns="signature")})


def spec_of(
    source: object,
    name: str,
    defines: Mapping[str, object] | None,
    options: str | Sequence[str],
    include: Folders,
    device: Device,
) -> ProgramSpec:
    flags, folders = _options(options, include)
    if isinstance(source, os.PathLike):
        path = Path(source).expanduser()
        source, name, folders = contents(path), text.label(path.name), [path.parent, *folders]
    if isinstance(source, bytes | bytearray | memoryview):
        if defines:
            raise InputError("defines apply to OpenCL C, and this program is already compiled.")
        return from_bytes(bytes(source), flags, device)
    if not isinstance(source, str):
        raise UsageError(
            f"A program's source is text, a Path or bytes, not {type(source).__name__}."
        )
    if re.fullmatch(r"[^\n{#]+\.\w+", source):
        raise InputError(f"{source!r} looks like the name of a file. Pass Path({source!r}).")
    assembly = text.Assembly(
        library_first(source), name, defines or {}, [*folders, Path.cwd(), _OWN_HEADERS]
    )
    return ProgramSpec(assembly.text, flags, assembly.text, assembly.files)


def contents(path: Path) -> str | bytes:
    if path.is_file() and (data := path.read_bytes()).startswith(MAGICS):
        return data
    return text.read(path)


def _options(options: str | Sequence[str], include: Folders) -> tuple[tuple[str, ...], list[Path]]:
    """The compiler's flags, and the folders to include from, those of -I among them."""
    try:
        words = iter(split_words(options) if isinstance(options, str) else options)
    except ValueError as error:
        raise InputError(f"options cannot be read: {error}.") from None
    folders = [include] if isinstance(include, str | os.PathLike) else list(include)
    flags = []
    for word in words:
        if word.startswith("-I"):
            folders.append(word[2:] or next(words, "."))
        else:
            flags.append(word)
    return tuple(flags), [Path(folder).expanduser() for folder in folders]


def program(
    source: str | os.PathLike[str] | bytes,
    defines: Mapping[str, object] | None = None,
    options: str | Sequence[str] = "",
    include: Folders = (),
    device: object = None,
    isolate: bool = False,
) -> Program:
    """Build hand-written OpenCL kernels for a device.

    Args:
        source: OpenCL C text, the `Path` of a file, or the bytes of SPIR-V, SPIR or a saved
            `Program.binary`.
        defines: Macros for OpenCL C, as a dict from name to value.
        options: The compiler's flags, as one string or a list.
        include: A folder, or several, in which to look for headers.
        device: An OpenCL device, named as for `cx.use`. By default it is the current one.
        isolate: Whether kernels run in a worker process. There a crash, a write past the end of an
            array, or an endless loop that you interrupt or time out becomes an error, and leaves
            your arrays as they were.

    Returns:
        A `Program`, whose attributes are its kernels.

    Example:
        >>> program = cx.program("kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }")
        >>> program.twice(x)
    """
    found = resolve_opencl(device)
    return Program(spec_of(source, "source", defines, options, include, found), found, isolate)
