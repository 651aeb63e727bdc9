"""What all generators share: a stream of words that continues from call to call."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clexplore.errors import InputError, UsageError
from clexplore.kernels.buffer import Buffer, empty_buffer
from clexplore.kernels.kernel import Kernel
from clexplore.kernels.launch import Launch
from clexplore.kernels.program import Program, program
from clexplore.packaged import opencl_c
from clexplore.quantities import whole_number
from clexplore.random import variates
from clexplore.runtime.device import Device
from clexplore.runtime.precision import PRECISIONS, precision_on
from clexplore.runtime.selection import resolve
from clexplore.target import Target, types

WORDS_IN_A_LAUNCH = 1 << 26
"""Few enough to interrupt between launches."""


@lru_cache(maxsize=64)
def _built(device: Device, source: str, defines: tuple[tuple[str, object], ...]) -> Program:
    return program(source, dict(defines), options=device.quiet_options, device=device)


def group_limit(kernel: Kernel) -> int:
    """The kernel's CL_KERNEL_WORK_GROUP_SIZE, which may be less than the device's limit."""
    return min(kernel._signature.work_group_limit, kernel._program._device.axis_limits[0])


class Generator:
    """A seeded stream of 32-bit words, and the uniforms and normals that are made from them.

    A subclass gives the next words on a device (`_fill`) and in NumPy (`_twin`).
    """

    def __init__(self, seed: int, device: object, seed_bits: int = 64) -> None:
        self._seed = whole_number("seed", seed, bits=seed_bits)
        self._device = resolve(device)
        self._position = 0

    @property
    def _opencl(self) -> Device:
        assert isinstance(self._device, Device)
        return self._device

    def _fill(self, words: Buffer) -> Launch:
        raise NotImplementedError

    def _twin(self, count: int) -> NDArray[np.uint32]:
        raise NotImplementedError

    def _check_room(self, count: int) -> None:
        """Raise if the stream ends within so many words."""

    def _reseeded(self, seed: int) -> "Generator":
        return type(self)(seed, device=self._device)

    def _program(self, source: str, defines: Mapping[str, object] = {}) -> Program:
        return _built(self._opencl, source, tuple(defines.items()))

    def _launch(self, kernel: Kernel, items: int, *arguments: object) -> Launch:
        """Launch on at least `items` work items, with one local size: PoCL builds for each."""
        group = 64 if self._opencl.type == "cpu" else self._opencl.profile.group
        group = min(group, group_limit(kernel))
        return kernel(*arguments, global_size=items + -items % group, local_size=group)

    def _advance(self, words: Buffer) -> list[Launch]:
        launches = []
        for start in range(0, len(words), WORDS_IN_A_LAUNCH):
            piece = words[start : start + WORDS_IN_A_LAUNCH]
            launches.append(self._fill(piece))
            self._position += len(piece)
        return launches

    def words(self, n: int | None = None, out: Buffer | None = None) -> Any:
        """Draw the next 32-bit words of the stream.

        Args:
            n: How many to draw. With `out`, the default is enough to fill it.
            out: A `Buffer` of uint32 to put them in, so that they stay on the device.

        Returns:
            A NumPy array of uint32, or `out` if it was given.

        Example:
            >>> cx.random.MT19937(42).words(3)
        """
        return self._next(n, out, np.uint32, lambda words: words, None)

    def uniform(
        self, n: int | None = None, out: Buffer | None = None, precision: str | None = None
    ) -> Any:
        """Draw the next uniforms, strictly between 0 and 1. Each takes one word of the stream.

        Args:
            n: How many to draw. With `out`, the default is enough to fill it.
            out: A `Buffer` of floats to put them in, so that they stay on the device.
            precision: "single" or "double". By default it is that of `out`, or else the best that
                the device has.

        Returns:
            A NumPy array, or `out` if it was given.

        Example:
            >>> cx.random.Philox(1).uniform(out=cx.Buffer(np.zeros(1000, np.float32)))
        """
        dtype = self._real_type(precision, out)
        below_one = 1 - np.finfo(dtype).epsneg
        return self._next(
            n, out, dtype, lambda words: np.minimum(variates.unit(words), below_one), "uniform"
        )

    def normal(
        self, n: int | None = None, out: Buffer | None = None, precision: str | None = None
    ) -> Any:
        """Draw the next standard normals.

        Each comes from one word, by Acklam's inverse of the normal distribution, as in ORE.

        Args:
            n: How many to draw. With `out`, the default is enough to fill it.
            out: A `Buffer` of floats to put them in, so that they stay on the device.
            precision: "single" or "double". By default it is that of `out`, or else the best that
                the device has.

        Returns:
            A NumPy array, or `out` if it was given.

        Example:
            >>> cx.random.Threefry(1).normal(1000, precision="single")
        """
        return self._next(
            n, out, self._real_type(precision, out), variates.inverse_normal, "normal"
        )

    def _real_type(self, precision: str | None, out: Buffer | None) -> type[np.floating]:
        if precision is None and isinstance(out, Buffer):
            precision = "single" if out.dtype == np.float32 else "double"
        return PRECISIONS[precision_on(self._device, precision)]

    def _next(
        self,
        n: int | None,
        out: Buffer | None,
        dtype: type[np.generic],
        twin: Callable[[NDArray[np.uint32]], NDArray[np.generic]],
        kernel: str | None,
    ) -> Any:
        self._check_room(count := _count(n, out, dtype))
        if not isinstance(self._device, Device):
            numbers = twin(self._twin(count)).astype(dtype)
            self._position += count
            if out is not None:
                out._flat()[:count].write(numbers)
            return numbers if out is None else out
        target = empty_buffer(count, dtype) if out is None else out._flat()[:count]
        if kernel is None:
            self._advance(target)
        else:
            self._convert(kernel, target)
        return target.numpy() if out is None else out

    def _convert(self, kernel: str, target: Buffer) -> None:
        device = self._opencl
        words = empty_buffer(min(len(target), WORDS_IN_A_LAUNCH // 16), np.uint32)
        shape = Target(8 * target.dtype.itemsize, device.double, device.profile.width)
        source = types(shape) + opencl_c("random", "lanes", "acklam", "convert")
        convert = self._program(source)[kernel]
        for start in range(0, len(target), len(words) or 1):
            piece = target[start : start + len(words)]
            self._advance(words[: len(piece)])
            self._launch(convert, -(-len(piece) // shape.width), piece, words, len(piece))

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__}, seed {self._seed}, at word {self._position:,}, on "
            f"{self._device}>"
        )


def _count(n: object, out: object, dtype: type[np.generic]) -> int:
    if out is None:
        return whole_number("n", n, bits=48)
    if not isinstance(out, Buffer) or out.dtype != dtype:
        raise UsageError(f"out must be a cx.Buffer of {np.dtype(dtype)}, not {out!r}.")
    count = out.size if n is None else whole_number("n", n, bits=48)
    if count > out.size:
        raise InputError(f"n is {count:,}, and out has room for {out.size:,}.")
    return count
