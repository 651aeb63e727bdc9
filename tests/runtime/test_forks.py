"""Each case runs in a process of its own, and an alarm ends a child that hangs."""

import pytest

from tests.helpers import python

PRELUDE = """
import atexit, os, signal, sys
import numpy as np, pyopencl as cl, clexplore as cx
from clexplore.examples import european
SOURCE = "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }"

def in_child(name, action):
    sys.stdout.flush()
    if not os.fork():
        signal.alarm(60)
        try:
            print(name, "gave", action())
        except cx.Error as error:
            print(name, "names spawn" if "spawn" in str(error) else error)
        # NVIDIA's driver crashes a child that leaves by sys.exit, even under plain pyopencl.
        atexit._run_exitfuncs()
        sys.stdout.flush()
        os._exit(0)
    assert os.wait()[1] == 0, name

def doubled(kernel):
    kernel(x := np.ones(2, "f4"))
    return x.tolist()

def through(graph, node):
    node.inputs["x"].put(np.ones(2, "f4"))
    graph.wait()

def flow(kernel):
    graph = cx.flow.Graph()
    return graph, graph.kernel(kernel)
"""
ROUTES = {
    "model": "european.run(100)",
    "named device": "european.run(100, device=0)",
    "program": "cx.program(SOURCE)",
    "kernel": "doubled(twice)",
    "isolated kernel": "doubled(isolated)",
    "Buffer": "buffer.numpy()",
    "bound Buffer": "twice(buffer)",
    "new Buffer": "twice(cx.Buffer(np.ones(2, 'f4')))",
    "generator": "generator.words(4)",
    "new generator": "cx.random.MT19937(1).words(4)",
    "flow": "through(*used_flow)",
    "new flow": "through(*flow(twice))",
}


def lines_of(script):
    done = python("-c", PRELUDE + script, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_every_route_to_a_device_names_spawn_and_numpy_still_works():
    children = "\n".join(f"in_child({name!r}, lambda: {code})" for name, code in ROUTES.items())
    lines = lines_of(f"""
twice, isolated = cx.program(SOURCE).twice, cx.program(SOURCE, isolate=True).twice
buffer, generator, used_flow = cx.Buffer(np.ones(2, "f4")), cx.random.Philox(1), flow(twice)
european.run(100), twice(buffer), generator.words(4), through(*used_flow)
{children}
in_child("numpy", lambda: european.run(100, device="numpy").device)
print("parent", doubled(twice), doubled(isolated))
""")
    assert lines == [
        *(f"{name} names spawn" for name in ROUTES),
        "numpy gave numpy",
        "parent [2.0, 2.0] [2.0, 2.0]",
    ]


@pytest.mark.parametrize(
    ("parent", "expected"),
    [
        ("european.run(100, device='numpy')", "child gave [2.0, 2.0]"),
        (
            "from clexplore.runtime import drivers; import os\n"
            "os.environ['OCL_ICD_FILENAMES'] = os.pathsep.join(drivers._pip_runtimes())\n"
            "os.environ['OCL_ICD_FILENAMES'] or os.environ.pop('OCL_ICD_FILENAMES')\n"
            "cl.get_platforms()[0].get_devices()",
            "child names spawn",
        ),
    ],
    ids=["parent used no device", "parent used plain pyopencl"],
)
def test_a_child_has_a_device_only_if_its_parent_loaded_no_driver(parent, expected):
    child = "in_child('child', lambda: doubled(cx.program(SOURCE).twice))"
    assert lines_of(f"{parent}\n{child}") == [expected]


def test_a_flow_graph_of_python_functions_goes_on_in_a_child():
    lines = lines_of("""
graph, seen = cx.flow.Graph(), []
node = graph.function(seen.append)

def put(number):
    node.inputs["input"].put(number)
    graph.wait()
    return seen

put(1)
in_child("child", lambda: put(2))
""")
    assert lines == ["child gave [1, 2]"]
