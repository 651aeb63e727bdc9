"""From a graph to a plan: parts, loops, slots and OpenCL C. It knows no device."""
