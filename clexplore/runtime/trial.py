"""`python -m clexplore.runtime.trial ROW` runs the test kernel on one device. See `crashes.py`."""

import os
import sys

from clexplore.runtime.children import expect_crashes
from clexplore.runtime.crashes import REACHED
from clexplore.runtime.health import checked_here
from clexplore.runtime.selection import all_devices

if __name__ == "__main__":
    expect_crashes()
    for device in all_devices()[int(sys.argv[1]) :][:1]:
        print(REACHED)
        checked_here(device)
    os._exit(0)  # A driver that crashes only while it unloads is of use.
