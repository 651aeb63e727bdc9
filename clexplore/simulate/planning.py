"""`Model.plan`: what a run would take, as a frame."""

import pandas as pd

from clexplore.errors import InputError
from clexplore.executor.loop import divide
from clexplore.executor.memory import plan_batches
from clexplore.random.draws import check_generator
from clexplore.runtime.events import Timeline
from clexplore.simulate.bumps import Point
from clexplore.simulate.estimation import Estimator
from clexplore.simulate.frames import regression_names
from clexplore.simulate.greeks import Request
from clexplore.simulate.settings import RunSettings
from clexplore.simulate.simulation import Simulation


def planned(point: Point, settings: RunSettings, request: Request | None) -> pd.DataFrame:
    trace = point.trace
    simulation, backend = Simulation(trace.graph, trace.inputs, settings), settings.backend
    if not backend.capacities:
        raise InputError("A plan is for an OpenCL device: NumPy runs all paths at once.")
    if settings.accuracy and not settings.accuracy.most_paths:
        raise InputError("A run with stderr= finds its paths as it goes. Give paths to plan for.")
    check_generator(settings.rng, trace.graph.draws)
    simulation = simulation.with_moments()
    if request:
        every = Estimator(point, request, settings.paths).simulations(settings)
        simulation = max(every, key=lambda each: len(each.graph.nodes) * each.settings.paths)
    rows = []
    for worker, job in divide(simulation.job, backend, Timeline()).items():
        capacity = backend.capacities[worker]
        plan, layout = job.plan_for(capacity), plan_batches(job, capacity)
        rows.append(
            {
                "device": capacity.label,
                "paths": len(job.paths),
                "parts": len(plan.steps),
                "kernels": len(plan.kernels),
                "regressions": len(regression_names(plan.graph)),
                "memory": layout.memory,
                "batches": layout.batches,
                "state": layout.state,
                "disk": layout.disk,
            }
        )
    return pd.DataFrame(rows)
