"""`Context`, which has the methods of ORE's `ComputeContext` and runs them on a device."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clexplore.errors import CallOrderError, InputError, UnknownNameError, UsageError
from clexplore.ore.calculation import Recording, RecordingPass, ReplayPass
from clexplore.ore.settings import Settings
from clexplore.quantities import whole_number
from clexplore.runtime.events import BUILD, CALC, COPY, Timeline
from clexplore.runtime.inventory import device_info
from clexplore.runtime.selection import resolve
from clexplore.simulate.run import Run, RunResults
from clexplore.simulate.settings import RunSettings, backend_for, checked
from clexplore.simulate.simulation import Replicate, Simulation

_ORE_NAMES = {
    "device_name": "name", "driver_version": "driver", "device_version": "version",
    "device_extensions": "extensions", "device_double_fp_config": "double_fp_config",
}  # fmt: skip


@dataclass
class DebugInfo:
    """Totals over a context's calculations. Operations are counted on each path, as in ORE."""

    number_of_operations: int = 0
    nano_seconds_data_copy: int = 0
    nano_seconds_program_build: int = 0
    nano_seconds_calculation: int = 0


class Context:
    """Records calculations and replays them on one device, as ORE's `ComputeContext` does.

    Start with `initiate_calculation`, create inputs, apply operations, declare outputs, and end
    with `finalize_calculation`. Variables are known by integer ids. The attribute `last_run` is the
    latest calculation as a `Run`.

    A call that raises an error leaves the calculation as it was, and you can always start a new
    one.

    Args:
        device: The device, named as for `cx.use`. By default it is the current one.

    Example:
        >>> context = Context(device=0)
    """

    def __init__(self, device: object = None) -> None:
        self._device = resolve(device)
        self._recordings: dict[int, Recording | None] = {}
        self._issued = self._id = 0
        self._current: ReplayPass | None = None
        self._totals = DebugInfo()
        self._uncounted: list[Timeline] = []
        self.last_run: Run | None = None

    def initiate_calculation(
        self, n: int, id: int = 0, version: int = 0, settings: Settings | None = None
    ) -> tuple[int, bool]:
        """Start a new calculation, or a replay of a recorded one.

        A known id with the version that it was recorded with starts a replay. In a replay you only
        create the input variables again, in the same order, and finalize.

        Args:
            n: The number of paths. A replay cannot change it.
            id: 0 for a new calculation, or an id that this method returned before.
            version: Your number for this form of the calculation. Change it to record again.
            settings: By default `Settings()`, or in a replay those of the recording. A replay
                cannot change `regression_order`.

        Returns:
            The calculation's id, and a flag that is True if its operations must be recorded and
            False in a replay.

        Example:
            >>> calculation, is_new = context.initiate_calculation(10_000)
        """
        paths, version = whole_number("n", n, least=1, bits=48), whole_number("version", version)
        recorded = self._known(id) if id != 0 else None
        if recorded and recorded.version != version:
            recorded = None
        settings = self._checked(settings or (recorded.settings if recorded else Settings()), paths)
        if recorded and (paths, settings.regression_order) != (
            recorded.paths,
            recorded.settings.regression_order,
        ):
            raise InputError(
                f"Calculation {id} was recorded with n = {recorded.paths} and regression_order = "
                f"{recorded.settings.regression_order}. A replay cannot change them; a new "
                "version can."
            )
        self._issued += not id
        self._id = id or self._issued
        self._recordings.setdefault(self._id, None)
        self._current = (
            ReplayPass(paths, settings, recorded)
            if recorded
            else RecordingPass(paths, settings, version)
        )
        return self._id, not recorded

    def _known(self, id: int) -> Recording | None:
        if id not in self._recordings:
            raise UnknownNameError(
                f"There is no calculation {id!r}. It was disposed of, or never initiated."
            )
        return self._recordings[id]

    def _checked(self, settings: Settings, paths: int) -> Settings:
        if not isinstance(settings, Settings):
            raise UsageError(
                f"settings must be a clexplore.ore.Settings, not {type(settings).__name__}."
            )
        if settings.rng_sequence_type != "MersenneTwister":
            raise InputError(
                "The only rng_sequence_type is 'MersenneTwister', not "
                f"{settings.rng_sequence_type!r}."
            )
        self._run_settings(paths, settings)
        return replace(
            settings, regression_order=whole_number("regression_order", settings.regression_order)
        )

    def _run_settings(self, paths: int, settings: Settings) -> RunSettings:
        precision = "double" if settings.use_double_precision else "single"
        return checked(
            paths,
            whole_number("rng_seed", settings.rng_seed, bits=32),
            "mt19937",
            precision,
            backend_for(self._device),
        )

    def _open(self, call: str) -> ReplayPass:
        if self._current is None:
            raise CallOrderError(f"{call} needs a calculation. Call initiate_calculation first.")
        return self._current

    def _recording(self, call: str) -> RecordingPass:
        current = self._open(call)
        if not isinstance(current, RecordingPass):
            raise CallOrderError(
                f"{call} is not allowed in a replay, which takes inputs only. A new version "
                "records again."
            )
        return current

    def create_input_variable(self, value: ArrayLike) -> int:
        """Add an input, whose value a replay may change.

        Args:
            value: A number, or an array with one number for each path.

        Returns:
            The id of the new variable.

        Example:
            >>> spot = context.create_input_variable(36.0)
        """
        return self._open("create_input_variable").input(value)

    def create_input_variates(self, dim: int, steps: int) -> list[list[int]]:
        """Add variables that hold standard normal draws. Further calls continue the stream.

        Args:
            dim: The number of draws in each step.
            steps: The number of steps.

        Returns:
            The ids of the new variables, as lists indexed by `[dimension][step]`.

        Example:
            >>> first, second = context.create_input_variates(dim=1, steps=2)[0]
        """
        return self._recording("create_input_variates").variates(dim, steps)

    def apply_operation(self, op_code: int | str, args: Sequence[int]) -> int:
        """Record an operation on variables.

        Args:
            op_code: An `OpCode`, or its number or name.
            args: The ids of its operands.

        Returns:
            The id of the variable that holds the result.

        Example:
            >>> total = context.apply_operation(OpCode.Add, [x, y])
        """
        return self._recording("apply_operation").operation(op_code, args)

    def free_variable(self, id: int) -> None:
        """Declare that a variable will not be used again. Using it later is an error.

        This is optional, since the compiler frees memory by itself.

        Args:
            id: The variable's id.

        Example:
            >>> context.free_variable(x)
        """
        self._recording("free_variable").free(id)

    def declare_output_variable(self, id: int) -> None:
        """Make a variable one of the results of `finalize_calculation`.

        Args:
            id: The variable's id.

        Example:
            >>> context.declare_output_variable(x)
        """
        self._recording("declare_output_variable").output(id)

    def finalize_calculation(self) -> list[NDArray[np.float64]]:
        """Run the calculation and end it.

        Returns:
            An array for each output, in the order declared, with a double for each path.

        Example:
            >>> context.declare_output_variable(context.apply_operation(OpCode.Add, [x, y]))
            >>> (values,) = context.finalize_calculation()
        """
        timeline, current = Timeline(), self._open("finalize_calculation")
        recording = self._recordings[self._id] = current.finish()
        self._current = None
        self._totals.number_of_operations += recording.operations * current.paths
        if not recording.graph.outputs:
            return []
        settings = self._run_settings(current.paths, current.settings)
        simulation = Simulation(recording.graph, current.inputs, settings, keeps_outputs=True)
        computed = simulation.run(timeline)
        results = RunResults([Replicate(simulation, computed._replace(kept={}))])
        self.last_run = Run(f"calculation {self._id}", results, timeline)
        self._uncounted.append(timeline)
        if len(self._uncounted) > 100:
            self.debug_info()
        return [np.array(computed.kept[value], np.float64) for _, value in recording.graph.outputs]

    def dispose_calculation(self, id: int) -> None:
        """Forget a calculation, so that it can no longer be replayed.

        Args:
            id: The id that `initiate_calculation` returned.

        Example:
            >>> calculation, _ = context.initiate_calculation(10_000)
            >>> context.dispose_calculation(calculation)
        """
        self._known(id)
        del self._recordings[id]
        if id == self._id:
            self._current = None

    def device_info(self) -> dict[str, str]:
        """Return the device's details and health checks, as a dict of text under ORE's names.

        Example:
            >>> print(context.device_info())
        """
        details = device_info(self._device)["value"].astype(str).to_dict()
        named = {ore: details[own] for ore, own in _ORE_NAMES.items() if own in details}
        return named | {
            str(name): value for name, value in details.items() if "sizeof" in str(name)
        }

    def supports_double_precision(self) -> bool:
        """Return whether the device has double precision.

        Example:
            >>> Settings(use_double_precision=context.supports_double_precision())
        """
        return bool(getattr(self._device, "double", True))

    def debug_info(self) -> DebugInfo:
        """Add up the operations and times of all this context's calculations so far.

        Returns:
            An object with `number_of_operations`, which counts each operation once for each path,
            and the times `nano_seconds_data_copy`, `nano_seconds_program_build` and
            `nano_seconds_calculation`.

        Example:
            >>> context.debug_info().nano_seconds_calculation
        """
        # Reading the events takes time, so a replay does not do it until it is asked for.
        while self._uncounted:
            nanoseconds = 1e9 * self._uncounted.pop().timings["seconds"]
            self._totals.nano_seconds_data_copy += int(nanoseconds[COPY])
            self._totals.nano_seconds_program_build += int(nanoseconds[BUILD])
            self._totals.nano_seconds_calculation += int(nanoseconds[CALC])
        return replace(self._totals)
