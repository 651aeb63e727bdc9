"""Hand-written kernels: signatures, argument conversion, and isolation in a worker process."""
