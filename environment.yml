# The parts that are not Python. `./run` adds clexplore and its Python dependencies with pip.
name: clexplore
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pyopencl
  - pocl-cpu>=7
  - ocl-icd-system  # Linux only. Without it, conda's loader hides the system's GPU drivers.
