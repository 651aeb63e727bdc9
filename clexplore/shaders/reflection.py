"""Turns a shader's buffers, uniform blocks and push constants into kernel parameters."""

from collections.abc import Iterator
from typing import NamedTuple

from clexplore.errors import InputError
from clexplore.kernels.layout import TypeLayout, array_of, struct_of, type_name, vector
from clexplore.kernels.signature import KernelParameter
from clexplore.kernels.spirv import Decoration, Opcode, SpirvModule, StorageClass

_FROM_THE_HOST = (
    StorageClass.UNIFORM_CONSTANT,
    StorageClass.UNIFORM,
    StorageClass.PUSH_CONSTANT,
    StorageClass.STORAGE_BUFFER,
)


class InterfaceBlock(NamedTuple):
    """A buffer, a uniform block or the push constants of a shader."""

    kind: str
    """wgpu's name for a buffer's type, or "push"."""
    binding: int
    size: int
    """The fewest bytes that it can have."""
    members: list[tuple[int, int]]
    """The position of each of its parameters, and that parameter's offset."""


class Reflection:
    """A shader's `parameters`, the `blocks` that hold them, and its `local_size`.

    Blocks are in the order of their bindings, and the push constants come last.
    """

    def __init__(self, data: bytes) -> None:
        self._module = module = SpirvModule(data)
        self.parameters: list[KernelParameter] = []
        self.blocks: list[InterfaceBlock] = []
        self.local_size, self.has_loop = module.local_size, module.has_loop
        self._owners: list[tuple[int, str, bool]] = []
        """By parameter: its block's position and name, and whether it is alone there."""
        declared = [each for each in module.variables if each[2] in _FROM_THE_HOST]
        for pointer, variable, space in sorted(declared, key=self._rank):
            struct, before = module.types[pointer].operands[1], len(self.parameters)
            name = module.names.get(variable) or module.names.get(struct, "")
            self._add_block(name, variable, struct, space)
            count = len(self.parameters) - before
            self._owners += [(declared.index((pointer, variable, space)), name, count == 1)] * count
        self.by_first_use = sorted(range(len(self._owners)), key=lambda at: self._owners[at][0])
        """The parameters' positions, in the order in which the code first uses their blocks."""
        self.members = [each.name for each in self.parameters]
        self._rename_twins()

    def _rank(self, declared: tuple[int, int, int]) -> tuple[bool, int]:
        _, variable, space = declared
        return space == StorageClass.PUSH_CONSTANT, self._module.value(variable, Decoration.BINDING)

    def _rename_twins(self) -> None:
        for at, (member, (_, block, is_alone)) in enumerate(
            zip(self.members, self._owners, strict=True)
        ):
            if self.members.count(member) > 1:
                name = block if is_alone else f"{block}_{member}"
                others = [each.name for place, each in enumerate(self.parameters) if place != at]
                while name in others and name != member:
                    name += "_"
                self.parameters[at] = self.parameters[at]._replace(name=name)

    def _add_block(self, name: str, variable: int, struct: int, space: int) -> None:
        module = self._module
        is_block = module.types[struct].opcode == Opcode.STRUCT
        if not is_block or module.value(variable, Decoration.DESCRIPTOR_SET):
            raise InputError(
                f"{name}: a shader takes buffers, uniform blocks and push constants, in set 0."
            )
        binding = module.value(variable, Decoration.BINDING)
        if space != StorageClass.PUSH_CONSTANT and binding in (
            each.binding for each in self.blocks
        ):
            raise InputError(f"{name}: two blocks have binding {binding}, and wgpu allows one.")
        if space == StorageClass.STORAGE_BUFFER or module.has(struct, Decoration.BUFFER_BLOCK):
            self._add_buffer(name, struct, binding)
        elif module.types[struct].operands:
            kind = "push" if space == StorageClass.PUSH_CONSTANT else "uniform"
            self._add_values(kind, struct, binding)

    def _add_values(self, kind: str, struct: int, binding: int) -> None:
        places = []
        for name, offset, layout in self._members(struct):
            places.append((len(self.parameters), offset))
            self.parameters.append(KernelParameter(name, "value", type_name(layout), False, layout))
        self.blocks.append(InterfaceBlock(kind, binding, self._layout(struct).size, places))

    def _add_buffer(self, name: str, struct: int, binding: int) -> None:
        module, layout = self._module, self._layout(struct)
        members, size = module.types[struct].operands, layout.size
        opcode, words = module.types[members[-1]]
        if len(members) == 1:
            name, layout = module.names[struct, 0], self._layout(members[0], (struct, 0))
            if opcode in (Opcode.ARRAY, Opcode.RUNTIME_ARRAY):
                stride = module.value(members[0], Decoration.ARRAY_STRIDE)
                layout = self._layout(words[0], (struct, 0))._replace(size=stride)
        elif opcode == Opcode.RUNTIME_ARRAY:
            raise InputError(f"{name}: give an array of open length a buffer of its own.")
        writable = not all(
            module.has((struct, at), Decoration.NON_WRITABLE) for at in range(len(members))
        )
        kind = "storage" if writable else "read-only-storage"
        self.blocks.append(InterfaceBlock(kind, binding, size, [(len(self.parameters), 0)]))
        self.parameters.append(KernelParameter(name, "global", type_name(layout), writable, layout))

    def _members(self, struct: int) -> Iterator[tuple[str, int, TypeLayout]]:
        module = self._module
        for at, declared in enumerate(module.types[struct].operands):
            offset = module.value((struct, at), Decoration.OFFSET)
            yield module.names[struct, at], offset, self._layout(declared, (struct, at))

    def _layout(self, declared: int, member: tuple[int, int] = (0, 0)) -> TypeLayout:
        """Offsets and strides are decorations. Those of a matrix are on the `member` that it is."""
        module = self._module
        opcode, words = module.types[declared]
        if opcode in (Opcode.INT, Opcode.FLOAT):
            return vector(f"{'f' if opcode == Opcode.FLOAT else 'ui'[words[1]]}{words[0] // 8}", 1)
        if opcode == Opcode.STRUCT:
            members = list(self._members(declared))
            return struct_of(max(offset + layout.size for _, offset, layout in members), members)
        element = self._layout(words[0], member)
        if opcode == Opcode.VECTOR:
            return array_of(element, words[1])
        if opcode == Opcode.MATRIX:  # Indexed as in GLSL, by column and then by row.
            if module.has(member, Decoration.ROW_MAJOR):
                raise InputError("A row_major matrix is not supported. Use the default order.")
            stride, count = module.value(member, Decoration.MATRIX_STRIDE), words[1]
        else:
            stride = module.value(declared, Decoration.ARRAY_STRIDE)
            count = module.constants[words[1]] if opcode == Opcode.ARRAY else 1
        return array_of(element._replace(size=stride), count)
