"""ORE's calculation interface, recorded into the same graph that models use.

>>> context = Context()
>>> context.initiate_calculation(1000)
>>> x = context.create_input_variable(3.0)
>>> context.declare_output_variable(context.apply_operation(OpCode.Mult, [x, x]))
>>> context.finalize_calculation()
"""

from clexplore.ore.context import Context
from clexplore.ore.operations import OpCode
from clexplore.ore.settings import Settings

__all__ = ["Context", "OpCode", "Settings"]
