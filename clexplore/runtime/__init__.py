"""Devices, programs, buffers and the record of what they did. It knows no graph."""
