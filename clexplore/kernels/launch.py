"""The result of calling a kernel."""

from functools import cached_property

from clexplore.display import cards
from clexplore.display.source import Source
from clexplore.kernels.call import Geometry
from clexplore.kernels.isolation import KernelEngine
from clexplore.kernels.spec import ProgramSpec
from clexplore.runtime import history
from clexplore.runtime.device import Device
from clexplore.runtime.events import Timeline
from clexplore.runtime.recorded import Recorded


def source_of(spec: ProgramSpec) -> Source:
    return Source(next(iter(spec.files.values()), "// This program was not built from OpenCL C."))


def assembly_of(engine: KernelEngine, spec: ProgramSpec) -> Source:
    with history.recording() as timeline:
        return Source(engine.assembly(spec, timeline), language="gas")


class Launch(Recorded):
    """The result of calling a kernel.

    `timings` and `events` say where the time went. `output` is the text that the kernel's `printf`
    wrote, and `log` is the build log of its program.

    Example:
        >>> saxpy(2, x, y).timings
    """

    def __init__(
        self,
        name: str,
        device: Device,
        timeline: Timeline,
        engine: KernelEngine,
        spec: ProgramSpec,
        log: str,
        geometry: Geometry,
        output: str,
    ) -> None:
        super().__init__(name, device, timeline)
        self._engine, self._spec, self._geometry = engine, spec, geometry
        self.log, self.output = log, output
        self._finish()

    @property
    def source(self) -> Source:
        """The source text of the kernel's program.

        Example:
            >>> print(launch.source)
        """
        return source_of(self._spec)

    @cached_property
    def assembly(self) -> Source:
        """The code that the device's compiler made from `source`, as text.

        Example:
            >>> print(launch.assembly)
        """
        return assembly_of(self._engine, self._spec)

    def _card(self) -> cards.Card:
        sizes = (
            f"{name.replace('_', ' ')} {' x '.join(f'{size:,}' for size in given)}"
            for name, given in self._geometry._asdict().items()
            if given
        )
        return cards.Card(self._name, [self._place, *sizes], self.timings, [])

    def __repr__(self) -> str:
        return cards.text(self._card())

    def _repr_html_(self) -> str:
        return cards.html(
            self._card(), frames={"events": self.events[["phase", "name", "seconds", "bytes"]]}
        )
