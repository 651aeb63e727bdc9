"""Magics, plots and widgets. They show what the other packages compute."""
