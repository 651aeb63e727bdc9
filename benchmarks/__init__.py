"""Benchmarks. Each runs as `./run python -m benchmarks.NAME`."""
