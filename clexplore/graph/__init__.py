"""The SSA graph of a model, its operations, and the NumPy interpreter that defines them."""
