"""Text and plain HTML for results. It is given the data, and computes nothing."""
