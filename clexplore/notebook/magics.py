"""`%%clkernel`, and the registration of all the magics."""

import argparse
import ast
import linecache
import re
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, line_cell_magic, magics_class

from clexplore.errors import Error
from clexplore.kernels.kernel import Kernel
from clexplore.kernels.program import Program, contents, spec_of
from clexplore.notebook.c_cell import bind_kernels, bind_shader
from clexplore.notebook.flags import Flags, MagicError, variable
from clexplore.notebook.python_cell import cached, run_python
from clexplore.notebook.run_flags import SETTINGS, add_run_flags, settings_of
from clexplore.notebook.tracebacks import called_from, install
from clexplore.notebook.views import ViewMagics
from clexplore.runtime.selection import resolve_opencl
from clexplore.shaders.shader import Shader, is_glsl
from clexplore.simulate.run import Run

_VARIABLES = "client", "fits"
_FLAGS_OF = {
    "python": (*SETTINGS, "device", "devices", "vectorised", *_VARIABLES),
    "c": ("D", "I", "options", "no_isolate", "device"),
    "glsl": ("D", "name"),
}
_LIKE_C = re.compile(
    r"\b(__)?kernel\b[^=\n]*(\n[^=\n]*){0,2}\bvoid\b|^\s*#\s*(include\s*[\"<]|pragma OPENCL)", re.M
)


def _kernel_flags(is_cell: bool) -> Flags:
    flags = Flags("%%clkernel" if is_cell else "%clkernel")
    if not is_cell:
        flags.add_argument("file", type=Path)
    flags.add_argument("--lang", type=str.lower, choices=list(_FLAGS_OF))
    add_run_flags(flags)
    flags.add_argument("--fits", type=variable)
    flags.add_argument("--client", type=variable)
    flags.add_argument("--out", type=variable)
    flags.add_argument("--quiet", action="store_true")
    flags.add_argument("--name", type=variable)
    flags.add_argument("-D", action="append")
    flags.add_argument("-I", action="append")
    flags.add_argument("--options")
    flags.add_argument("--no-isolate", action="store_true", default=None)
    return flags


def _language(text: str | bytes) -> str:
    """A cell's language. One that defines a Python function is Python, even with C in a string."""
    if isinstance(text, bytes):
        return "c"
    if is_glsl(text) and not re.search(r"^def \w+\(", text, re.M):
        return "glsl"
    try:
        has_function = any(isinstance(node, ast.FunctionDef) for node in ast.parse(text).body)
    except SyntaxError:
        has_function = bool(re.search(r"^def \w+\(", text, re.M))
        return (
            "c"
            if not has_function and (_LIKE_C.search(text) or re.search(r";\s*}", text))
            else "python"
        )
    return "c" if not has_function and _LIKE_C.search(text) else "python"


@magics_class
class KernelMagics(Magics):
    """`%%clkernel`. A Python cell finds `package` imported as `cx`, and NumPy as `np`."""

    shell: InteractiveShell

    def __init__(self, shell: InteractiveShell, package: ModuleType) -> None:
        super().__init__(shell)
        self._imports = {"np": np, "cx": package}

    @line_cell_magic
    def clkernel(self, line: str, cell: str | None = None) -> Run | Program | Kernel | None:
        """Run a model written in Python, or build kernels written in OpenCL C.

        Python: the last function becomes a model under its own name, runs, and is shown.
          --paths N, --seed N, --rng NAME, --precision single|double
          --fast (approximate maths), --no-fast (whatever the device picker says)
          --greeks [PARAMETERS], --greeks-of OUTPUTS, --replicates N
          --rng sobol, --antithetic, --controls OUTPUT=MEAN...
          --stderr ERROR (or OUTPUT=ERROR...), --fits NAME (of an earlier run)
          --memory-limit SIZE, --devices DEVICE DEVICE..., --client NAME (of a Dask client)
          --vectorised [n]: it is a NumPy script with this path count, as for `cx.vectorised`
        OpenCL C: the kernels are bound by name, and run isolated in a worker process.
          -D NAME=VALUE, -I FOLDER, --options "FLAGS", --no-isolate
        GLSL: the compute shader is bound as --name, by default `shader`.
          -D NAME=VALUE
        Also:
          --device DEVICE, --out NAME (the run or the program), --quiet, --lang python|c|glsl

        `%clkernel FILE` does the same for a file.

        Example::

            %%clkernel --paths 1e6
            def call(spot=100.0):
                return np.maximum(spot * np.exp(0.2 * cx.normal() - 0.02) - 100, 0)

            %%clkernel
            kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }
        """
        # argparse would take the value of `--options -w` for a flag.
        flags = _kernel_flags(cell is not None).read(
            re.sub(r"(?<!\S)--options\s+", "--options=", line)
        )
        text = contents(flags.file.expanduser()) if cell is None else cell
        language = flags.lang or _language(text)
        for other, names in _FLAGS_OF.items():
            for name in names:
                if vars(flags)[name] is not None and name not in _FLAGS_OF[language]:
                    flag = "-" * min(len(name), 2) + name.replace("_", "-")
                    raise MagicError(
                        f"{flag} is for {other}, and this is {language}. --lang says otherwise."
                    )
        result: Run | Program | Kernel
        if language == "python":
            result = self._python(flags, line, text)
        else:
            here = cached(self.shell, f"# {'%' * (1 + (cell is not None))}clkernel {line}")
            result = called_from(here, 1, lambda: self._compiled(flags, language, text))
        if flags.out:
            self.shell.user_ns[flags.out] = result
        return None if flags.quiet else result

    def _python(self, flags: argparse.Namespace, line: str, text: Any) -> Run:
        if "file" in flags:
            file = str(flags.file.expanduser())
            linecache.checkcache(file)
        else:
            # The magic's own line stays as a comment, so that line numbers are the cell's.
            file = cached(self.shell, text := f"# %%clkernel {line}\n{text}")
        settings = settings_of(flags)
        for flag in filter(vars(flags).get, _VARIABLES):
            if (name := vars(flags)[flag]) not in self.shell.user_ns:
                raise MagicError(f"--{flag} names a variable, and there is no {name!r}.")
            settings[flag] = self.shell.user_ns[name]
        for name, module in self._imports.items():
            self.shell.user_ns.setdefault(name, module)
        return run_python(text, file, self.shell.user_ns, settings, flags.vectorised)

    def _compiled(self, flags: argparse.Namespace, language: str, text: Any) -> Program | Kernel:
        pairs = (each.partition("=") for each in flags.D or ())
        defines = {name: value if equals else None for name, equals, value in pairs}
        is_file, isolate = "file" in flags, not flags.no_isolate
        cell = text if is_file else f"// %%clkernel\n{text}"

        def build_program() -> Program:
            device, source = resolve_opencl(flags.device), flags.file if is_file else cell
            spec = spec_of(source, "cell", defines, flags.options or "", flags.I or (), device)
            return Program(spec, device, isolate)

        try:
            if language == "c":
                return bind_kernels(build_program, str(text), self.shell.user_ns, flags.out)
            name, file = flags.name or "shader", flags.file.name if is_file else "cell"
            return bind_shader(
                lambda: Shader(cell, file, name, defines, {}), name, self.shell.user_ns
            )
        except Error as error:
            lines = [
                f"{type(error).__name__}: {error}".replace(
                    "The error's `log`", "`sys.last_value.log`"
                )
            ]
            error._render_traceback_ = lambda: lines  # type: ignore[attr-defined]
            raise


def register(shell: InteractiveShell, package: ModuleType) -> None:
    install(shell)
    shell.register_magics(KernelMagics(shell, package), ViewMagics)
