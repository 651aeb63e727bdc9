"""Saved runs, which need neither the model nor a device, and the difference of two runs."""
