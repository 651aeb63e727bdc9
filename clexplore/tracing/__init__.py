"""Turns a Python function of one path into a graph, by calling it with stand-in values."""

# These fill the table of handlers that the stand-ins consult (`operators.HANDLERS`).
from clexplore.tracing import assignment, dispatch, dtypes, masks, rearranging

__all__ = ["assignment", "dispatch", "dtypes", "masks", "rearranging"]
