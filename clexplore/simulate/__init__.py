"""Models and their runs: executes a plan on a device, or a graph in the interpreter."""
