"""Random number generators: each is OpenCL C beside a NumPy twin that gives the same words."""
