"""The front end for NumPy scripts whose arrays have an axis of paths.

Such an array is a `Vector`: one path's values, with an axis of length 1 where the paths are. So a
model's own stand-ins do the arithmetic, and this package only follows that axis.
"""
