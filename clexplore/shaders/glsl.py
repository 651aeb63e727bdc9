"""Compiles GLSL to SPIR-V with glslang, whose errors can be read."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from clexplore.errors import BuildError, MissingExtraError, UnknownNameError, suggestion
from clexplore.kernels.remedies import missing_defines
from clexplore.kernels.text import define, without_comments

HOW_TO_GET_SHADERS = (
    "Install clexplore's extra `glsl` with pip, and glslang and a Vulkan driver: "
    "`apt install glslang-tools mesa-vulkan-drivers`, or conda-forge's glslang, mesa-lavapipe and "
    "libvulkan-loader in an environment of their own, with its bin folder on the PATH."
)
Id = str | int
"""The number of a specialisation constant."""

_ID = r"\s*=\s*([^,()]*[^,()\s])"
_CONSTANT = re.compile(
    rf"(?:\bconst\s+)?\blayout\s*\(\s*constant_id{_ID}\s*\)"
    r"\s*(?:(?:const|highp|mediump|lowp|precise)\s+)*(?P<type>\w+)\s+(?P<name>\w+)\s*=(?P<value>[^;]*);"
)
_SIZE_ID = re.compile(rf"\b(local_size_[xyz])_id{_ID}")
_CONDITIONAL = re.compile(r"^\s*#\s*(if|el|endif)", re.M)


def compiler() -> str | None:
    own = Path(sys.prefix, "bin"), Path(sys.prefix, "Library", "bin")  # Conda's on Windows.
    folders = os.pathsep.join([*map(str, own), os.environ.get("PATH", "")])
    return shutil.which("glslangValidator", path=folders) or shutil.which("glslang", path=folders)


def specialised(
    text: str, defines: Mapping[str, object], constants: Mapping[str | int, object]
) -> str:
    """Specialisation constants become plain ones, because wgpu follows only some of their uses.

    A define with a constant's name sets it, so that the tuner can vary both alike.
    """
    text = without_comments(text)
    macros = dict(re.findall(r"#\s*define\s+(\w+)[ \t]+(\w+)", text)) | dict(defines)
    found, id_of = list(_CONSTANT.finditer(text)), partial(_id, macros)
    declared: dict[Id, Id] = {each["name"]: id_of(each[1]) for each in found}
    known = [*declared, *declared.values(), *(id_of(each[2]) for each in _SIZE_ID.finditer(text))]
    for key in constants:
        if key not in known:
            raise UnknownNameError(
                f"There is no specialisation constant {key!r}. {suggestion(key, known)}"
            )
    given: dict[str | int, object] = {name: defines[name] for name in defines if name in declared}
    given.update(constants)
    values = {
        declared.get(key, key): define("value", value).split(" ", 2)[2]
        for key, value in given.items()
    }
    defaults = {id_of(each[1]): " ".join(each["value"].split()) for each in found}
    while size := _SIZE_ID.search(text):
        key = id_of(size[2])
        text = _with_size(text, size, values.get(key), defaults.get(key, "1"))
    text = _CONSTANT.sub(lambda each: _plain_constant(each, values.get(id_of(each[1]))), text)
    # wgpu has no write-only buffers. The defines must follow the version.
    lines = re.sub(r"\bwriteonly\b", "", text).split("\n")
    at = next(
        (number for number, line in enumerate(lines, 1) if re.match(r"\s*#\s*version\b", line)), 0
    )
    head = [define(name, value) for name, value in defines.items() if name not in declared]
    return "\n".join([*(lines[:at] or ["#version 450"]), *head, f"#line {at + 1}", *lines[at:]])


def _id(macros: Mapping[str, object], written: str) -> Id:
    """An expression stays text, so its constant is set by name."""
    literal = re.fullmatch(
        r"(0[xX][\da-fA-F]+|0[0-7]*|[1-9]\d*)[uU]?", str(macros.get(written, written))
    )
    if not literal:
        return written
    return int(literal[1], 8 if literal[1][0] == "0" and literal[1].isdecimal() else 0)


def _in_place_of(old: re.Match[str], new: str) -> str:
    """With as many lines, so that errors keep their numbers. A macro's go on with backslashes."""
    return new + "".join(re.findall(r"\\?\n", old[0])[new.count("\n") :])


def _plain_constant(found: re.Match[str], value: str | None) -> str:
    kind = found["type"]
    return _in_place_of(found, f"const {kind} {found['name']} = {kind}({value or found['value']});")


def _with_size(text: str, found: re.Match[str], given: str | None, default: str) -> str:
    """`local_size_x = 64` near `local_size_x_id` is its default, unless an #if parts them."""
    axis = found[1]
    stated = [
        each
        for each in re.finditer(rf"(?<=[(,])\s*{axis}\s*=\s*((?:[^,;()]|\([^()]*\))+)", text)
        if not _CONDITIONAL.search(text, *sorted((each.start(), found.start())))
    ]
    size = given or (stated[0][1].strip() if stated else default)
    for each in sorted([found, *stated], key=lambda each: -each.start()):
        text = text[: each.start()] + _in_place_of(each, f"{axis} = {size}") + text[each.end() :]
    return text


def to_spirv(text: str, name: str, original: str) -> tuple[bytes, str]:
    """The module and the log. Errors show the lines of `original`."""
    if not (program := compiler()):
        raise MissingExtraError(f"Shaders need glslang. {HOW_TO_GET_SHADERS}")
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder, "shader.spv")
        command = [program, "--stdin", "-S", "comp", "-V", "--quiet", "-o", str(module)]
        result = subprocess.run(
            command, input=text, capture_output=True, encoding="utf-8", errors="replace"
        )
        log = (result.stdout + result.stderr).strip()
        if not result.returncode:
            return module.read_bytes(), log
    shown = (
        "\n    ".join(
            [f"{name}, line {line}: {cause}", *original.split("\n")[int(line) - 1 : int(line)]]
        )
        for line, cause in re.findall(
            r"ERROR: \w+:(\d+): (?!'' : compilation terminated)(.*)", log
        )[:5]
    )
    raise BuildError("\n".join(["\n".join(shown) or log, *missing_defines(log)]), log)
