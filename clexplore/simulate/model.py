"""A function of one path, with values for its parameters."""

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike

from clexplore.errors import UsageError, suggestion
from clexplore.records.record import Record
from clexplore.runtime.events import Timeline
from clexplore.simulate import bump_studies, studies
from clexplore.simulate.bumps import Point
from clexplore.simulate.greeks import Selection, requested
from clexplore.simulate.growing import grown
from clexplore.simulate.held_fits import HeldFits
from clexplore.simulate.planning import planned
from clexplore.simulate.replicates import execute, replicate_count
from clexplore.simulate.run import Run
from clexplore.simulate.sampling import checked_fits, with_sampling
from clexplore.simulate.settings import RunSettings, backend_for, checked
from clexplore.tracing.pinned import PinnedTracer
from clexplore.tracing.recorder import active
from clexplore.tracing.tracer import Trace, Tracer


class Model:
    """A function of one path, with values for its parameters. `cx.model` makes one.

    Calling it with values for some parameters returns the same model with those values, and leaves
    this one unchanged. A model can be pickled, even if it was defined in a notebook.

    Args:
        function: The function of one path, as for `cx.model`.

    Example:
        >>> put(spot=38).run(paths=1e6)
    """

    def __init__(self, function: Callable[..., object]) -> None:
        if not callable(function) or isinstance(function, type):
            raise UsageError(f"cx.model takes a function of one path, not {function!r}.")
        self._function = function
        self._signature = inspect.signature(function)
        self._given: dict[str, object] = {}
        self.tracer = Tracer(function)
        self.__name__ = getattr(function, "__name__", "model")
        self.__doc__ = function.__doc__
        for parameter in self._signature.parameters.values():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise UsageError(f"{self.__name__} takes {parameter}. Give each parameter a name.")

    @property
    def parameters(self) -> dict[str, Any]:
        """A dict of each parameter's value, given or default. Those with neither are left out.

        Example:
            >>> put(spot=38).parameters["spot"]
        """
        values = {name: each.default for name, each in self._signature.parameters.items()}
        values |= self._given
        return {
            name: value for name, value in values.items() if value is not inspect.Parameter.empty
        }

    def __call__(self, /, *args: object, **values: object) -> Any:
        """Set some of the model's parameters.

        Args:
            *args: Values of parameters, in the order of the function's arguments.
            **values: Values of parameters, by name.

        Returns:
            A copy of the model with these values, and the other values as they were. Inside
            another model, the function is run instead, and its result is returned.

        Example:
            >>> put(spot=38, vol=0.3).run(paths=1000)
        """
        for name in values:
            if name not in self._signature.parameters:
                raise UsageError(f"{self.__name__} has no parameter {name!r}. {self._hint(name)}")
        try:
            given = self._signature.bind_partial(*args, **values).arguments
        except TypeError as error:
            raise UsageError(f"{self.__name__}{self._signature}: {error}.") from None
        other = self._with(_given={**self._given, **given})
        # Inside another model's function, a model is a function like any other.
        return other.tracer.call(other.parameters) if active.get() else other

    def _with(self, **attributes: object) -> Self:
        """A copy that shares the tracer, and so the traces made so far."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), **attributes)
        return other

    def pinned_to(self, trace: Trace) -> Self:
        """Freeze the model as it was when it was traced.

        Later assignments to the variables that its function reads do not affect the copy.

        Args:
            trace: An earlier result of this model's `trace`.

        Returns:
            A copy of the model.

        Example:
            >>> put.pinned_to(put.trace()).run(paths=1000)
        """
        tracer = PinnedTracer(self._function, trace, self._arguments(), self.tracer.front)
        return self._with(tracer=tracer, _given=tracer.arguments)

    def __copy__(self) -> Self:
        return self._with()

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        # As anywhere in Python, a function is shared, but an object with `__call__` is copied.
        memo[id(self)] = other = self._with()
        function, given = copy.deepcopy((self._function, self._given), memo)
        vars(other).update(
            _function=function, _given=given, tracer=Tracer(function, self.tracer.front)
        )
        return other

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        from clexplore.simulate.pickling import reduced  # Only this needs cloudpickle.

        return reduced(self)

    def _hint(self, name: str) -> str:
        if name in inspect.signature(Model.run).parameters:
            return f"It is a setting of the run: {self.__name__}.run({name}=...)."
        return suggestion(name, self._signature.parameters)

    def run(
        self,
        paths: float | None = None,
        seed: int = 42,
        rng: str = "philox",
        precision: str | None = None,
        device: object = None,
        greeks: Selection = None,
        greeks_of: Selection = None,
        replicates: int = 1,
        memory_limit: str | float | None = None,
        client: object = None,
        fast: bool | None = None,
        antithetic: bool = False,
        controls: Mapping[str, object] | None = None,
        stderr: float | Mapping[str, float] | None = None,
        fits: Run | Record | None = None,
        **unknown: object,
    ) -> Run:
        """Simulate the model on a device.

        Three settings give a smaller error from the same number of paths: `rng="sobol"`,
        `antithetic` and `controls`.

        Args:
            paths: The number of paths: by default 100,000, or as many as the `cx.pathwise` data has
                rows. With `stderr`, it is the most that are allowed.
            seed: The seed of the draws. On one device, the same seed repeats a run bit for bit.
            rng: The name of the generator, such as "philox", or "sobol" for quasi-random points.
            precision: "single" or "double". By default it is that of `cx.use`, or else double where
                the device has it.
            device: A device as `cx.use` takes it, or a list of devices that share the paths.
                "numpy" is the NumPy interpreter. By default it is the current device.
            greeks: Asks for Greeks: True for all parameters that have Greeks, or a list of their
                names.
            greeks_of: A list of the outputs to differentiate. By default, all that are not lists.
            replicates: The number of independent sets of `paths` paths, each with its own
                regressions. Errors then come from the spread between the sets.
            memory_limit: The most device memory to use, in bytes or as text such as "8MB". A run
                that does not fit this or its device goes in batches.
            client: A Dask client, whose workers share the paths.
            fast: Whether to allow the device's approximate maths, and make normal draws in single
                precision. It is off unless `cx.use` or the device picker has turned it on.
            antithetic: Whether to draw paths in pairs, the second with the first's draws mirrored.
            controls: A dict from outputs to their known means, which makes them control variates. A
                mean is a number, or the name of another output that holds it.
            stderr: A standard error to reach by adding paths: one number for all outputs, or a dict
                from some outputs to theirs.
            fits: An earlier run, or a record from `cx.load`, whose regressions are applied without
                being fitted again.
            **unknown: Any other keyword raises an error that suggests what was meant.

        Returns:
            A `Run`. Its `summary` has each output's mean and standard error.

        Example:
            >>> put.run(paths=1e6, seed=7, precision="single")
        """
        given, timeline = dict(locals()), Timeline()
        point, settings = self._prepared(given, timeline)
        request = requested(point.trace, greeks, greeks_of, point.arguments)
        count = replicate_count(replicates, point, settings)
        if settings.accuracy:
            results = grown(point, settings, request, timeline)
        else:
            results = execute(point, settings, request, count, timeline)
        traced = point.for_paths(results.replicates[0].simulation.settings.paths).as_written
        return Run(self.__name__, results._replace(trace=traced), timeline, self)

    def _prepared(self, given: Mapping[str, Any], timeline: Timeline) -> tuple[Point, RunSettings]:
        """`given` has every argument of `run`."""
        self._refuse_settings(given["unknown"])
        point = self._point(given, fits := checked_fits(given["fits"]))
        backend, paths = backend_for(given["device"], given["client"], timeline), given["paths"]
        settings = checked(
            paths, given["seed"], given["rng"], given["precision"], backend, point.trace.inputs,
            given["memory_limit"], given["fast"], fits,
        )  # fmt: skip
        sampling = given["antithetic"], given["controls"], given["stderr"]
        return point, with_sampling(settings, point.trace, paths is not None, *sampling)

    def _point(self, given: Mapping[str, Any], fits: HeldFits | None) -> Point:
        return Point(self._tracer_for(given["greeks"]), self._arguments(), fits)

    def plan(self, *args: object, **settings: object) -> pd.DataFrame:
        """Work out how a run would be divided and what memory it would take, without running it.

        Args:
            *args: Arguments of `run`, by position.
            **settings: Arguments of `run`, by name.

        Returns:
            A frame with a row for each `device` or worker. It counts the `paths`, `parts`,
            `kernels`, `regressions` and `batches`, and the bytes of device `memory` and of `disk`.
            `state` says what happens to the paths' values between regressions.

        Example:
            >>> put.plan(paths=1e6, memory_limit="100MB")
        """
        call = inspect.signature(Model.run).bind(self, *args, **settings)
        call.apply_defaults()
        point, chosen = self._prepared(given := call.arguments, Timeline())
        return planned(point, chosen, requested(point.trace, given["greeks"], given["greeks_of"]))

    def sweep(
        self,
        values: Mapping[str, Iterable[object]],
        *,
        differences: bool = False,
        quantiles: ArrayLike | None = None,
        **settings: object,
    ) -> pd.DataFrame:
        """Run every combination of some parameters' values, all on the same draws.

        Args:
            values: A dict from each parameter's name to a list of its values. A name may be that of
                something inside a parameter, such as `rates[2]` or `market.vol`. In place of a
                list, a dict gives each value a label.
            differences: Whether to add the columns `difference` and `difference_stderr`: the change
                from the first combination, and its paired standard error.
            quantiles: Levels from 0 to 1. Each adds a column, with a name such as `95%`.
            **settings: Arguments of `run`, for every combination.

        Returns:
            A frame with a row for each combination and output. It has a column for each swept name,
            and those of `Run.summary`. With `greeks`, each Greek has a column too, such as `d/d
            spot`.

        Example:
            >>> put.sweep({"spot": [36, 38], "vol": [0.2, 0.4]}, paths=1e5)
        """
        return studies.sweep(self, values, settings, differences, quantiles)

    def check_greeks(
        self,
        greeks: Selection = True,
        greeks_of: Selection = None,
        bump: float | None = None,
        **settings: object,
    ) -> pd.DataFrame:
        """Compare the Greeks that `run` gives with central bumps on the same draws.

        Args:
            greeks: True for all parameters that have Greeks, or a list of their names.
            greeks_of: A list of the outputs to differentiate. By default, all that are not lists.
            bump: The size of each bump, as a share of its parameter. By default a size is chosen
                for each parameter from the model.
            **settings: Other arguments of `run`, except `stderr` and `replicates`.

        Returns:
            A frame with a row for each output and parameter. `adjoint`, `stderr` and `method`
            describe the Greek from `run`, and `bump` and `bump_stderr` the bumped one. `difference`
            is `adjoint` less `bump`. `adjoint_seconds` and `bump_seconds` are the times that each
            way took for all the Greeks.

        Example:
            >>> swap_cva.check_greeks(["vol", "zero_rates"], paths=1e4)
        """
        return bump_studies.check_greeks(self._for_greeks(), greeks, greeks_of, bump, settings)

    def second_order_greeks(
        self,
        greeks: Selection = True,
        greeks_of: Selection = None,
        bump: float | None = None,
        **settings: object,
    ) -> pd.DataFrame:
        """Estimate gammas and cross terms, by bumping the first-order Greeks.

        Args:
            greeks: True for all parameters that have Greeks, or a list of their names.
            greeks_of: A list of the outputs to differentiate. By default, all that are not lists.
            bump: The size of each bump, as a share of its parameter. By default a size is chosen
                for each parameter from the model.
            **settings: Other arguments of `run`, except `stderr` and `replicates`.

        Returns:
            A frame of `value`, `stderr` and `method`, indexed by `output`, `parameter`, and the
            second parameter, `by`. `stderr` includes the bias of the bump.

        Example:
            >>> european.second_order_greeks(["spot", "vol"]).loc["price", "spot", "spot"]
        """
        return bump_studies.second_order(self._for_greeks(), greeks, greeks_of, bump, settings)

    def _tracer_for(self, greeks: Selection) -> Tracer:
        return self.tracer if greeks is None or greeks is False else self.tracer.thorough()

    def _for_greeks(self) -> Self:
        return self._with(tracer=self.tracer.thorough())

    def _refuse_settings(self, unknown: Iterable[str]) -> None:
        for name in unknown:
            hint = suggestion(name, list(inspect.signature(Model.run).parameters)[1:-1])
            if name in self._signature.parameters:
                hint = f"It is a parameter: {self.__name__}({name}=...).run()."
            raise UsageError(f"run() has no setting {name!r}. {hint}")

    def trace(self) -> Trace:
        """Record the function as a graph of operations, for these parameter values.

        It needs no device.

        Returns:
            A trace, whose `graph` holds the operations.

        Example:
            >>> len(put.trace().graph.nodes)
        """
        return self.tracer(self._arguments())

    def _arguments(self) -> dict[str, Any]:
        arguments = self.parameters
        if missing := [name for name in self._signature.parameters if name not in arguments]:
            raise UsageError(
                f"{self.__name__} needs a value for {', '.join(missing)}: "
                f"{self.__name__}({missing[0]}=...).run()."
            )
        return arguments

    def __repr__(self) -> str:
        values = self.parameters
        shown = (
            f"{name}={_brief(values[name])}" if name in values else name
            for name in self._signature.parameters
        )
        return f"<Model {self.__name__}({', '.join(shown)})>"


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 30 and "\n" not in text else f"<{type(value).__name__}>"


def model(function: Callable[..., object]) -> Model:
    """Make a model from a function that computes one path. It is usually used as a decorator.

    Args:
        function: A function written with NumPy's functions and draws such as `cx.normal`. Its
            arguments are the model's parameters, so it cannot take `*args` or `**kwargs`. What it
            returns, such as one value or a dict of named values, becomes the outputs.

    Returns:
        A `Model`. Call it to set parameters, and call its `run` to simulate it.

    Example:
        >>> @cx.model
        ... def call(spot=100.0, strike=100.0, vol=0.2):
        ...     return np.maximum(spot * np.exp(vol * cx.normal() - vol**2 / 2) - strike, 0)
        >>> call.run().summary
    """
    return function if isinstance(function, Model) else Model(function)
