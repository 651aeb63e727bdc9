"""The tuner: checks and times each configuration of a kernel or a shader, in isolation."""
