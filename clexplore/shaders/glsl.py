"""Compiles GLSL to SPIR-V with glslang, whose errors can be read."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from clexplore.errors import BuildError, MissingExtraError, UnknownNameError, suggestion
from clexplore.kernels.remedies import missing_defines
from clexplore.kernels.text import define, without_comments

HOW_TO_GET_SHADERS = (
    "Install clexplore's extra `glsl` with pip, and glslang and a Vulkan driver: "
    "`apt install glslang-tools mesa-vulkan-drivers`, or conda-forge's glslang, mesa-lavapipe and "
    "libvulkan-loader in an environment of their own, with its bin folder on the PATH."
)
_ID = r"\s*=\s*(0[xX][\da-fA-F]+|\d+)[uU]?\b"
_CONSTANT = re.compile(
    rf"(?:\bconst\s+)?\blayout\s*\(\s*constant_id{_ID}\s*\)"
    r"\s*(?:(?:const|highp|mediump|lowp|precise)\s+)*(?P<type>\w+)\s+(?P<name>\w+)\s*=(?P<value>[^;]*);"
)
_SIZE_ID = re.compile(rf"\b(local_size_[xyz])_id{_ID}")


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
    found = list(_CONSTANT.finditer(text))
    declared: dict[str | int, int] = {each["name"]: _number(each[1]) for each in found}
    known = [*declared, *declared.values(), *(_number(each[2]) for each in _SIZE_ID.finditer(text))]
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
    defaults = {_number(each[1]): " ".join(each["value"].split()) for each in found}
    text = _CONSTANT.sub(
        lambda each: _plain_constant(each, values), _with_sizes(text, values, defaults)
    )
    # wgpu has no write-only buffers. The defines must follow the version.
    lines = re.sub(r"\bwriteonly\b", "", text).split("\n")
    at = next(
        (number for number, line in enumerate(lines, 1) if re.match(r"\s*#\s*version\b", line)), 0
    )
    head = [define(name, value) for name, value in defines.items() if name not in declared]
    return "\n".join([*(lines[:at] or ["#version 450"]), *head, f"#line {at + 1}", *lines[at:]])


def _number(literal: str) -> int:
    return int(literal, 16 if literal[1:2] in ("x", "X") else 8 if literal[0] == "0" else 10)


def _in_place_of(old: re.Match[str], new: str) -> str:
    """With as many lines, so that errors keep their numbers. A macro's go on with backslashes."""
    return new + "".join(re.findall(r"\\?\n", old[0])[new.count("\n") :])


def _plain_constant(found: re.Match[str], values: Mapping[str | int, str]) -> str:
    kind, value = found["type"], values.get(_number(found[1]), found["value"])
    return _in_place_of(found, f"const {kind} {found['name']} = {kind}({value});")


def _with_sizes(text: str, values: Mapping[str | int, str], defaults: Mapping[int, str]) -> str:
    """`local_size_x = 64` beside `local_size_x_id` is the default, in any order."""
    for found in list(_SIZE_ID.finditer(text)):
        axis, key = found[1], _number(found[2])
        stated = re.compile(rf"\b{axis}\s*=\s*((?:[^,()]|\([^()]*\))+)")
        own = stated.search(text)
        size = values.get(key) or (own[1].strip() if own else defaults.get(key, "1"))
        for each in reversed([*stated.finditer(text)]):
            text = (
                text[: each.start()] + _in_place_of(each, f"{axis} = {size}") + text[each.end() :]
            )
        text = text.replace(found[0], _in_place_of(found, f"{axis} = {size}"), 1)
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
