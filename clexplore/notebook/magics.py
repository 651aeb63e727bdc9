"""The magics that `%load_ext clexplore` gives."""

from typing import Any

from IPython.core.magic import Magics, cell_magic, magics_class

from clexplore.notebook.flags import Flags, number, variable
from clexplore.notebook.python_cell import run_python

_SETTINGS = ("paths", "seed", "rng", "precision", "device")


def _kernel_flags() -> Flags:
    flags = Flags("%%clkernel")
    flags.add_argument("--paths", type=number)
    flags.add_argument("--seed", type=number)
    flags.add_argument("--rng")
    flags.add_argument("--precision", choices=("single", "double"))
    flags.add_argument("--device")
    flags.add_argument("--out", type=variable)
    flags.add_argument("--quiet", action="store_true")
    return flags


@magics_class
class KernelMagics(Magics):
    shell: Any

    @cell_magic
    def clkernel(self, line: str, cell: str) -> Any:
        """Make the cell's last function a model under its own name, run it, and show the run."""
        __tracebackhide__ = True
        flags = _kernel_flags().read(line)
        # The magic's own line stays as a comment, so that line numbers are the cell's.
        text = f"# %%clkernel {line}\n{cell}"
        file = self.shell.compile.cache(text, self.shell.execution_count)
        settings = {name: vars(flags)[name] for name in _SETTINGS if vars(flags)[name] is not None}
        run = run_python(text, file, self.shell.user_ns, settings)
        if flags.out:
            self.shell.user_ns[flags.out] = run
        return None if flags.quiet else run


def register(shell: Any) -> None:
    shell.register_magics(KernelMagics)
