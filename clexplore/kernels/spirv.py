"""The parser of SPIR-V, for kernels and shaders alike. It reads declarations, and skips code."""

from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from clexplore.errors import InputError

MAGIC = b"\x03\x02\x23\x07"
_HEADER_WORDS = 5
_KERNEL_MODEL = 6
_LOCAL_SIZE_MODE = 17
_DAMAGED = "This SPIR-V module is cut short or damaged."


class Opcode(IntEnum):
    """The instructions that are read. Here and below the numbers are the specification's."""

    NAME = 5
    MEMBER_NAME = 6
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    INT = 21
    FLOAT = 22
    VECTOR = 23
    MATRIX = 24
    IMAGE = 25
    SAMPLER = 26
    ARRAY = 28
    RUNTIME_ARRAY = 29
    STRUCT = 30
    POINTER = 32
    CONSTANT = 43
    FUNCTION = 54
    FUNCTION_PARAMETER = 55
    VARIABLE = 59
    DECORATE = 71
    MEMBER_DECORATE = 72
    LOOP_MERGE = 246


class Decoration(IntEnum):
    """A property of an id or of a struct's member."""

    BUFFER_BLOCK = 3
    ROW_MAJOR = 4
    ARRAY_STRIDE = 6
    MATRIX_STRIDE = 7
    PACKED = 10
    NON_WRITABLE = 24
    BINDING = 33
    DESCRIPTOR_SET = 34
    OFFSET = 35
    PARAMETER_ATTRIBUTE = 38


class StorageClass(IntEnum):
    """An address space."""

    UNIFORM_CONSTANT = 0
    UNIFORM = 2
    WORKGROUP = 4
    FUNCTION = 7
    PUSH_CONSTANT = 9
    STORAGE_BUFFER = 12


class TypeDeclaration(NamedTuple):
    opcode: int
    operands: list[int]


class SpirvModule:
    """A module's declarations, as tables by id. A struct's member is keyed by (id, position)."""

    def __init__(self, data: bytes) -> None:
        self.names: dict[int | tuple[int, int], str] = {}
        self.types: dict[int, TypeDeclaration] = {}
        self.constants: dict[int, int] = {}
        self.kernels: dict[int, str] = {}
        """The names of the functions that are OpenCL kernels."""
        self.parameters: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        """By function: the type and the id of each parameter."""
        self.variables: list[tuple[int, int, int]] = []
        """The pointer type, the id and the storage class of each."""
        self.local_size: tuple[int, ...] = (1, 1, 1)
        self.has_loop = False
        self._decorations: dict[tuple[int | tuple[int, int], int], list[int]] = {}
        self._function = 0
        try:
            for opcode, words in _instructions(data):
                self._read_annotation(opcode, words)
                self._read_declaration(opcode, words)
                self.has_loop |= opcode == Opcode.LOOP_MERGE
        except IndexError:
            raise InputError(_DAMAGED) from None

    def has(self, target: int | tuple[int, int], decoration: Decoration) -> bool:
        return (target, decoration) in self._decorations

    def values(self, target: int | tuple[int, int], decoration: Decoration) -> list[int]:
        """The operands of all the target's decorations of this kind."""
        return self._decorations.get((target, decoration), [])

    def value(self, target: int | tuple[int, int], decoration: Decoration) -> int:
        """The first of them, or 0."""
        return next(iter(self.values(target, decoration)), 0)

    def _read_annotation(self, opcode: int, words: list[int]) -> None:
        if opcode == Opcode.NAME:
            self.names[words[0]] = _text(words[1:])
        elif opcode == Opcode.MEMBER_NAME:
            self.names[words[0], words[1]] = _text(words[2:])
        elif opcode == Opcode.DECORATE:
            self._decorations.setdefault((words[0], words[1]), []).extend(words[2:])
        elif opcode == Opcode.MEMBER_DECORATE:
            self._decorations.setdefault(((words[0], words[1]), words[2]), []).extend(words[3:])
        elif opcode == Opcode.ENTRY_POINT and words[0] == _KERNEL_MODEL:
            self.kernels[words[1]] = _text(words[2:])
        elif opcode == Opcode.EXECUTION_MODE and words[1] == _LOCAL_SIZE_MODE:
            self.local_size = tuple(words[2:])

    def _read_declaration(self, opcode: int, words: list[int]) -> None:
        if Opcode.INT <= opcode <= Opcode.POINTER:
            self.types[words[0]] = TypeDeclaration(opcode, words[1:])
        elif opcode == Opcode.CONSTANT:
            self.constants[words[1]] = words[2]
        elif opcode == Opcode.VARIABLE:
            self.variables.append((words[0], words[1], words[2]))
        elif opcode == Opcode.FUNCTION:
            self._function = words[1]
        elif opcode == Opcode.FUNCTION_PARAMETER:
            self.parameters[self._function].append((words[0], words[1]))


def _instructions(data: bytes) -> Iterator[tuple[int, list[int]]]:
    words, at = np.frombuffer(data[: len(data) // 4 * 4], "<u4").tolist(), _HEADER_WORDS
    while at < len(words):
        length, opcode = divmod(words[at], 1 << 16)
        if not length or at + length > len(words):
            raise InputError(_DAMAGED)
        yield opcode, words[at + 1 : at + length]
        at += length


def _text(words: list[int]) -> str:
    return np.array(words, "<u4").tobytes().partition(b"\0")[0].decode(errors="replace")
