"""An array that stays on the device between launches."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from clexplore.errors import DeviceMemoryError, InputError, LostDataError, PositionError, UsageError
from clexplore.kernels.call import Resident, Transfer
from clexplore.kernels.isolation import KernelEngine
from clexplore.kernels.layout import Bytes
from clexplore.runtime import history
from clexplore.runtime.events import Timeline


class Storage:
    """The bytes behind a Buffer and its slices: on the host, in one engine, or both."""

    def __init__(self, data: Bytes, blank: bool = False) -> None:
        self.size = data.nbytes
        self.blank = blank
        """Whether nothing has been put in it, so that there is nothing to copy to a device."""
        self.host: Bytes | None = data
        """Kept until a kernel changes the other copy, so that a crash before then loses nothing."""
        self.engine: KernelEngine | None = None
        self.handle: object = None
        self._generation, self._loss = 0, ""

    def __del__(self) -> None:
        if self.engine:
            self.engine.recycle(self.handle)

    def _resident(self) -> bool:
        if self.engine and self.engine.generation != self._generation:
            self.drop(self.engine.last_death)
        return self.engine is not None

    def drop(self, reason: str) -> None:
        """Give up the engine's copy, which cannot be trusted."""
        self.engine, self.handle, self._loss = None, None, reason

    def handle_in(self, engine: KernelEngine, name: str, timeline: Timeline) -> object:
        if self.engine is not engine or engine.generation != self._generation:
            self._check_alive()
            self.host = self.read(0, self.size, timeline) if self.host is None else self.host
            data = self.host[:0] if self.blank else self.host
            self.handle, self.blank = (
                engine.store(self.size, Transfer(name, data), timeline),
                False,
            )
            self.engine, self._generation = engine, engine.generation
        return self.handle

    def _check_alive(self) -> None:
        if not self._resident() and self.host is None:
            raise LostDataError(
                f"This Buffer's only copy was lost. {self._loss} Fill all of it again with write()."
            )

    def read(self, offset: int, size: int, timeline: Timeline) -> Bytes:
        self._check_alive()
        if self.host is not None:
            return self.host[offset : offset + size].copy()
        assert self.engine
        result = np.empty(size, np.uint8)
        transfer = Transfer("buffer", result[:0], result)
        self.engine.read(Resident("buffer", self.handle, offset, size, False), transfer, timeline)
        return result

    def write(self, offset: int, data: Bytes, timeline: Timeline) -> None:
        self.blank = False
        if data.nbytes == self.size:
            self.host = data
        elif self.host is not None:
            self.host[offset : offset + data.nbytes] = data
        self._check_alive()
        if self.engine:
            place = Resident("buffer", self.handle, offset, data.nbytes, True)
            self.engine.write(place, Transfer("buffer", data), timeline)


def _bytes_of(array: NDArray[np.generic]) -> Bytes:
    return array.reshape(-1).view(np.uint8)


class Buffer:
    """An array that stays on the device between calls of kernels.

    It goes to a device with the first launch that uses it, and moves by itself when a kernel on
    another device needs it. A slice of its first axis, `buffer[a:b]`, is a Buffer that shares its
    memory.

    Args:
        array: The numbers or records that it starts with. They are copied.

    Example:
        >>> y = cx.Buffer(np.zeros(1000, np.float32))
        >>> saxpy(2, x, y)
        >>> y.numpy()
    """

    def __init__(self, array: ArrayLike) -> None:
        if np.ma.is_masked(array):
            raise InputError("A Buffer cannot hold masked values. Pass array.filled(...).")
        given = np.atleast_1d(np.asarray(array))
        if given.dtype.kind not in "biufcV" or given.dtype.hasobject:
            raise UsageError(f"A Buffer holds numbers or records, not {given.dtype}.")
        self._dtype: np.dtype[np.generic] = given.dtype.newbyteorder("=")
        self._shape: tuple[int, ...] = given.shape
        self._offset = 0
        self._storage = Storage(_bytes_of(np.array(given, self._dtype, order="C")))

    @property
    def dtype(self) -> np.dtype[np.generic]:
        """The NumPy type of an element.

        Example:
            >>> buffer.dtype
        """
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis, as for a NumPy array.

        Example:
            >>> rows, columns = buffer.shape
        """
        return self._shape

    @property
    def size(self) -> int:
        """The number of elements.

        Example:
            >>> kernel(buffer, global_size=buffer.size)
        """
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        """The size in bytes.

        Example:
            >>> buffer.nbytes
        """
        return self.size * self._dtype.itemsize

    def __len__(self) -> int:
        return self._shape[0]

    def numpy(self) -> NDArray[Any]:
        """Copy the contents into a new NumPy array of the same shape and type, and return it.

        Example:
            >>> buffer.numpy().sum()
        """
        with history.recording() as timeline:
            return (
                self._storage.read(self._offset, self.nbytes, timeline)
                .view(self._dtype)
                .reshape(self._shape)
            )

    def write(self, array: ArrayLike) -> None:
        """Replace the contents.

        Args:
            array: An array of the Buffer's shape, or one number for every element. It is converted
                to the Buffer's type. Floats for a Buffer of integers are an error, and so are
                integers that do not fit.

        Example:
            >>> buffer.write(np.zeros(buffer.shape))
        """
        given, data = np.asarray(array), np.zeros(self._shape, self._dtype)
        if given.ndim and given.shape != self._shape:
            raise InputError(f"This Buffer has shape {self._shape}, and the array {given.shape}.")
        is_integer = given.dtype.kind in "iu" and self._dtype.kind in "iu"
        if given.dtype.names != self._dtype.names or not (
            is_integer or np.can_cast(given.dtype, self._dtype, "same_kind")
        ):
            raise UsageError(f"This Buffer holds {self._dtype}, and the array is {given.dtype}.")
        data[...] = given
        if is_integer and (data != given).any():
            raise InputError(f"This Buffer holds {self._dtype}, and some of the values do not fit.")
        with history.recording() as timeline:
            self._storage.write(self._offset, _bytes_of(data), timeline)

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[np.generic]:
        if copy is False:
            raise InputError("A Buffer cannot be read without a copy.")
        return np.asarray(self.numpy(), dtype)

    def __getitem__(self, rows: slice) -> "Buffer":
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise PositionError(
                "A Buffer takes one slice with no step, buffer[a:b]. Index buffer.numpy() for "
                "the rest."
            )
        chosen = range(len(self))[rows]
        part = self._view()
        part._shape = (len(chosen), *self._shape[1:])
        part._offset += chosen.start * math.prod(self._shape[1:]) * self._dtype.itemsize
        return part

    def __setitem__(self, rows: slice, array: ArrayLike) -> None:
        self[rows].write(array)

    def __iter__(self) -> Iterator[object]:
        return iter(self.numpy())

    def __copy__(self, memo: object = None) -> "Buffer":
        return Buffer(self.numpy())

    __deepcopy__ = __copy__

    def _view(self) -> "Buffer":
        view = object.__new__(Buffer)
        vars(view).update(vars(self))
        return view

    def _flat(self) -> "Buffer":
        flat = self._view()
        flat._shape = (self.size,)
        return flat

    def __repr__(self) -> str:
        return f"<Buffer of {self._dtype}, shape {self._shape}>"


def empty_buffer(count: int, dtype: DTypeLike) -> Buffer:
    """A Buffer for a kernel to fill. It is never copied in, so it costs no host memory."""
    buffer = Buffer(np.empty(0, dtype))
    try:
        buffer._shape, buffer._storage = (
            (count,),
            Storage(_bytes_of(np.empty(count, dtype)), blank=True),
        )
    except MemoryError as error:
        raise DeviceMemoryError(f"{count:,} numbers do not fit in memory. {error}") from None
    return buffer
