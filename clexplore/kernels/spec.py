"""The code and options of a hand-written program, before it is built."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

from clexplore.kernels.signature import KernelParameters


@dataclass(frozen=True)
class ProgramSpec:
    """All that is needed to build a program, as plain data that a worker process can be sent."""

    code: str | bytes
    """Assembled OpenCL C, SPIR-V, SPIR, or a driver's binary."""
    options: tuple[str, ...] = ()
    text: str = ""
    """The assembled C, where it is known."""
    files: dict[str, str] = field(default_factory=dict)
    """The user's own texts by name, the main one first."""
    parameters: KernelParameters | None = None
    """Given where the driver cannot be asked."""

    def portable(self) -> "ProgramSpec":
        """For another driver: built from the C where that is known, not from a saved binary."""
        return replace(self, code=self.text, parameters=None) if self.text else self

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.code, self.options)).encode()).hexdigest()

    @cached_property
    def may_print(self) -> bool:
        return "printf" in self.text or not self.text
