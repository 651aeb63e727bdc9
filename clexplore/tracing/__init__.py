"""Turns a Python function of one path into a graph, by calling it with stand-in values."""
