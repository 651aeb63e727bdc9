"""Lays an array out as a pointer parameter reads it, and brings the kernel's changes back."""

import math
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.errors import InputError, UsageError
from clexplore.kernels.call import Transfer
from clexplore.kernels.layout import Bytes, Leaf, pair_by_position
from clexplore.kernels.signature import KernelParameter
from clexplore.kernels.values import copy_checked, described, differs_in_sign_only, lanes_apart


class _Pair(NamedTuple):
    leaf: Leaf
    given: NDArray[np.generic]
    """The user's numbers for it, as a view of their array."""


def as_array(parameter: KernelParameter, value: object) -> NDArray[np.generic]:
    """Read-only, unless writing to it would reach the user's own object."""
    if type(value) is np.ndarray and value.ndim:
        return value
    if np.ma.is_masked(value):
        raise InputError(f"`{parameter}` cannot take masked values. Pass array.filled(...).")
    if isinstance(value, pd.DataFrame) and parameter.layout.is_struct:
        value = _read_only(value.to_records(index=False))
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"`{parameter}` takes an array: {error}") from None
    if not array.ndim and not isinstance(value, np.ndarray):
        raise UsageError(f"`{parameter}` takes an array, not {value!r}.")
    is_own_memory = not isinstance(value, list | tuple) and np.may_share_memory(
        array, np.asarray(value)
    )
    return np.atleast_1d(array) if is_own_memory else _read_only(array)


def _read_only(array: NDArray[np.generic]) -> NDArray[np.generic]:
    view = array.view()
    view.flags.writeable = False
    return view


def pairs_of(parameter: KernelParameter, array: NDArray[np.generic]) -> list[_Pair]:
    layout = parameter.layout
    if layout.is_struct:
        return [_struct_pair(parameter, array, leaf) for leaf in layout.leaves]
    (leaf,) = layout.leaves
    given, lanes = lanes_apart(array) if leaf.shape else array, math.prod(leaf.shape)
    if leaf.shape == (3,) and not layout.is_dense and given.shape[-1] == 4:
        return [_Pair(leaf._replace(shape=(4,)), given)]
    is_whole = given.shape[given.ndim - len(leaf.shape) :] == leaf.shape
    if not is_whole and not (layout.is_dense and given.shape[-1] % lanes == 0) and given.size:
        wanted = ", ".join(["n", *map(str, leaf.shape)])
        raise InputError(f"`{parameter}` takes an array of shape ({wanted}), not {array.shape}.")
    return [_Pair(leaf, given)]


def _struct_pair(parameter: KernelParameter, array: NDArray[np.generic], leaf: Leaf) -> _Pair:
    given = cast(NDArray[np.void], array)
    for depth, name in enumerate(leaf.path):
        inside = (
            each.path[depth]
            for each in parameter.layout.leaves
            if each.path[:depth] == leaf.path[:depth]
        )
        members, fields = list(dict.fromkeys(inside)), given.dtype.names or ()
        if pair_by_position(fields, members):
            given = given[fields[members.index(name)]]
        elif set(fields) == set(members):
            given = given[name]
        else:
            raise UsageError(
                f"`{parameter}` has {parameter.layout.size} bytes with the members "
                f"{', '.join(members)}, and the array has {array.itemsize} bytes with "
                f"{', '.join(fields) or 'no fields'}. Give a structured array with those fields."
            )
    return _Pair(leaf, _in_shape(parameter, leaf, lanes_apart(given), array.ndim))


def _in_shape(
    parameter: KernelParameter, leaf: Leaf, given: NDArray[np.generic], axes: int
) -> NDArray[np.generic]:
    """A field of an array of so many axes, in the shape of the struct's member."""
    if leaf.shape[-1:] == (3,) and given.shape[axes:] == (*leaf.shape[:-1], 4):
        given = given[..., :3]
    if given.shape[axes:] != leaf.shape:
        raise InputError(
            f"{described(parameter, leaf)} of shape {leaf.shape}, and the array's field has "
            f"shape {given.shape[axes:]}."
        )
    return given


def count_of(parameter: KernelParameter, array: NDArray[np.generic]) -> int:
    """How many of the parameter's type the array holds."""
    if not parameter.layout.leaves or parameter.layout.is_struct:
        return int(array.size)
    ((leaf, given),) = pairs_of(parameter, array)
    return int(given.size // math.prod(leaf.shape))


def is_laid_out(parameter: KernelParameter, array: NDArray[np.generic]) -> bool:
    """Whether the array's bytes are already what the kernel reads."""
    layout = parameter.layout
    if not array.flags.c_contiguous or not array.dtype.isnative or array.dtype.hasobject:
        return False
    if not layout.leaves:
        return True
    if array.nbytes != count_of(parameter, array) * layout.size:
        return False
    return all(
        (given.dtype == leaf.dtype or differs_in_sign_only(parameter, leaf, given.dtype))
        and (not layout.is_struct or _place(given, array) == (leaf.offset, leaf.strides))
        for leaf, given in pairs_of(parameter, array)
    )


def _place(field: NDArray[np.generic], array: NDArray[np.generic]) -> tuple[int, tuple[int, ...]]:
    return field.ctypes.data - array.ctypes.data, field.strides[array.ndim :]


class Staged:
    """An array as the bytes that a kernel reads.

    They are the array's own memory if it has the right layout. With `careful` they are always a
    copy, so that the array stays as it is until `changes` has been checked.
    """

    def __init__(
        self, parameter: KernelParameter, array: NDArray[np.generic], careful: bool
    ) -> None:
        self._parameter, self._array = parameter, array
        self._pairs: list[_Pair] = []
        self._elements = count_of(parameter, array)
        self.count: int | tuple[int, ...] = self._elements
        """The default global size. For an image it is its size in pixels."""
        laid_out = is_laid_out(parameter, array)
        if laid_out and not (careful and parameter.writable):
            memory = array.reshape(-1).view(np.uint8)
            self.transfer = Transfer(parameter.name, memory, memory if parameter.writable else None)
            return
        memory = self._packed() if parameter.layout.leaves else self._untyped()
        self.transfer = Transfer(
            parameter.name, memory, np.empty_like(memory) if parameter.writable else None
        )

    def _packed(self) -> Bytes:
        parameter = self._parameter
        memory = np.zeros(self._elements * parameter.layout.size, np.uint8)
        self._pairs = pairs_of(parameter, self._array)
        for pair in self._pairs:
            leaf, given = pair
            same = given.dtype.newbyteorder("=") == leaf.dtype or differs_in_sign_only(
                parameter, leaf, given.dtype
            )
            comes_back = parameter.writable and given.flags.writeable
            same |= given.dtype == bool and parameter.type_name == "bool"
            if comes_back and not same and not given.dtype.kind == leaf.dtype[0] == "f":
                raise UsageError(
                    f"{described(parameter, leaf)}, and the array is {given.dtype}, so the "
                    "kernel's "
                    f"results could not go back into it. Make it {np.dtype(leaf.dtype)}, or "
                    "declare "
                    "the parameter const."
                )
            copy_checked(self._view(memory, pair), given, parameter, leaf)
        return memory

    def _untyped(self) -> Bytes:
        array = self._array
        if array.dtype.hasobject:
            raise UsageError(f"`{self._parameter}` takes numbers, and the array holds objects.")
        self._pairs = [_Pair(Leaf((), ""), array)]
        return np.array(array, array.dtype.newbyteorder("="), order="C").reshape(-1).view(np.uint8)

    def _view(self, memory: Bytes, pair: _Pair) -> NDArray[np.generic]:
        leaf, given = pair
        if not leaf.dtype:
            return memory.view(given.dtype.newbyteorder("=")).reshape(given.shape)
        return self._parameter.layout.view(memory, leaf).reshape(given.shape)

    def results(self) -> list[tuple[str, NDArray[np.generic]]]:
        """Copies of a careful one's result, in the device's types. A struct has one a member."""
        result, name = self.transfer.result, self._parameter.name
        return [
            (".".join([name, *pair.leaf.path]), self._view(result, pair).copy())
            for pair in self._pairs
            if result is not None
        ]

    def changes(self) -> list[tuple[NDArray[np.generic], NDArray[np.generic], NDArray[np.bool_]]]:
        """Each of the user's views, its new values and where they are new. It writes nothing."""
        found, data, result = [], self.transfer.data, self.transfer.result
        if result is None:
            return []
        for pair in self._pairs:
            before, after = self._view(data, pair), self._view(result, pair)
            # Bits are compared, because NaN differs from itself and -0.0 does not differ from 0.0.
            bits = f"{'u' if before.itemsize in (1, 2, 4, 8) else 'V'}{before.itemsize}"
            changed = before.view(bits) != after.view(bits)
            if changed.any():
                found.append((pair.given, after, changed))
        if found and not self._array.flags.writeable:
            name = self._parameter.name
            raise InputError(
                f"The kernel changed `{self._parameter}`, but what was passed is read-only, a "
                "list or "
                f"a copy, so nothing was updated. Pass a copy that you keep: {name} = "
                f"np.array({name})."
            )
        return found
