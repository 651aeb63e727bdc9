import dataclasses
import threading
from collections import OrderedDict

import pytest


@pytest.fixture(scope="session")
def second(device):
    """The same hardware as another device, with its own context and another shape of work."""
    other = dataclasses.replace(device, row=99, programs=OrderedDict(), lock=threading.RLock())
    other.profile = device.profile._replace(groups=5)
    return other


@pytest.fixture(scope="session")
def client():
    from tests.executor.places import local_client

    with local_client() as client:
        yield client
