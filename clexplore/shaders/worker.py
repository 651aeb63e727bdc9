"""The worker process for isolated shaders."""

from clexplore.kernels.worker import main
from clexplore.shaders.engine import ShaderEngine

main(lambda name, twin: ShaderEngine())
