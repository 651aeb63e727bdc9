"""The magics that show a run, a launch or the devices."""

import time

import pandas as pd
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, line_cell_magic, line_magic, magics_class

from clexplore.errors import UnknownNameError, suggestion
from clexplore.notebook.flags import Flags, MagicError
from clexplore.notebook.frames import captioned
from clexplore.notebook.python_cell import run_below
from clexplore.runtime import events, history
from clexplore.runtime.inventory import device_info
from clexplore.runtime.recorded import Recorded


@magics_class
class ViewMagics(Magics):
    """Each shows the run or launch that it is given the name of, or else the latest."""

    shell: InteractiveShell

    def _named(self, magic: str, line: str) -> Recorded:
        flags = Flags(magic)
        flags.add_argument("name", nargs="?")
        name, known = flags.read(line).name, self.shell.user_ns
        if name is None:
            try:
                latest: Recorded = history.last()
            except UnknownNameError as error:
                raise MagicError(f"{magic}: {error}") from None
            return latest
        if not isinstance(found := known.get(name), Recorded):
            runs = [
                each
                for each, value in known.items()
                if isinstance(value, Recorded) and each[0] != "_"
            ]
            hint = suggestion(name, runs) if runs else "%%clkernel --out NAME names one."
            raise MagicError(f"{magic}: {name!r} is not the name of a run or a launch. {hint}")
        return found

    def _view(self, magic: str, line: str, attribute: str) -> object:
        run = self._named(magic, line)
        if not hasattr(type(run), attribute):
            raise MagicError(f"{magic} is for a model's run, and this is a kernel's launch.")
        found = getattr(run, attribute)
        if isinstance(found, pd.DataFrame):
            return captioned(found, run.card, attribute == "timings")
        return found

    @line_magic
    def cldevices(self, line: str) -> object:
        """Show the device picker. Choosing a device makes it the current one.

        Example::

            %cldevices
        """
        from clexplore.notebook.picker import DevicePicker

        Flags("%cldevices").read(line)
        return DevicePicker()

    @line_magic
    def clinfo(self, line: str) -> pd.DataFrame:
        """The details of the device of a named run, or of the latest, or else the current one.

        Example::

            %clinfo run
        """
        if not line.strip() and not history.has_run():
            return captioned(device_info(), None)
        run = self._named("%clinfo", line)
        return captioned(run.device_info(), run.card)

    @line_magic
    def clsource(self, line: str) -> object:
        """The OpenCL C of a named run or launch, or of the latest.

        Example::

            %clsource run
        """
        return self._view("%clsource", line, "source")

    @line_cell_magic
    def cltimings(self, line: str, cell: str | None = None) -> object:
        """A frame of data copy, build, calc and host time.

        As a line magic it is that of a named run or launch, or of the latest. As a cell magic it
        covers all the device work in the cell, and `host` is the rest of the cell's time.

        Example::

            %%cltimings
            prices = [put(spot=spot).run() for spot in (36, 38, 40)]
        """
        if cell is None:
            return self._view("%cltimings", line, "timings")
        Flags("%%cltimings").read(line)
        with history.collected() as timelines:
            start = time.perf_counter()
            run_below(self.shell, "%%cltimings", cell)
            wall = time.perf_counter() - start
        return captioned(events.timings_of(events.merged(timelines, start), wall), None, True)

    @line_magic
    def clparts(self, line: str) -> object:
        """A frame of the SSA parts of a named run, or of the latest.

        Example::

            parts = %clparts run
        """
        return self._view("%clparts", line, "parts")

    @line_magic
    def clssa(self, line: str) -> object:
        """A frame of the SSA values of a named run, or of the latest.

        Example::

            ssa = %clssa run
        """
        return self._view("%clssa", line, "ssa")

    @line_magic
    def clregressions(self, line: str) -> object:
        """A frame of the regressions of a named run, or of the latest.

        Example::

            %clregressions run
        """
        return self._view("%clregressions", line, "regressions")

    @line_magic
    def clexplore(self, line: str) -> object:
        """The explorer of a named run or launch, or of the latest.

        Example::

            %clexplore run
        """
        return self._named("%clexplore", line).explore()
