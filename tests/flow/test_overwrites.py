"""No message is changed on its way, by a later run of a node or by whoever sent it."""

from collections import defaultdict

import numpy as np
import pytest
from scipy import stats

import clexplore as cx

FRAMES = 100


@pytest.fixture(scope="module")
def program():
    return cx.program("""
    kernel void twice(global const float *x, global float *y) { y[0] = 2 * x[0]; }
    kernel void add(global const float *x, float more, global float *y) { y[0] = x[0] + more; }""")


def zero():
    return cx.Buffer(np.zeros(1, "f4"))


def recorder(graph, seen, concurrency=1):
    return graph.function(lambda y: seen.append(float(np.asarray(y)[0])), concurrency)


def feed(port):
    for frame in range(FRAMES):
        port.put(np.full(1, frame, "f4"))


@pytest.mark.parametrize("between", ["nothing", "broadcast", "function", "tuple"])
def test_a_fixed_output_is_read_before_the_next_frame(program, between):
    graph, seen = cx.flow.Graph(), []
    twice = graph.kernel(program.twice, fixed={"y": zero()})
    add = graph.kernel(program.add, fixed={"y": zero(), "more": 1})
    chain = {
        "nothing": [],
        "broadcast": [graph.broadcast()],
        "function": [graph.function(lambda y: y[:1], concurrency=4)],
        "tuple": [graph.function(lambda y: (y,)), graph.split(1)],
    }[between]
    for source, target in zip([twice.outputs["y"], *chain], [*chain, add.input], strict=True):
        graph.connect(source, target)
    graph.connect(add.outputs["y"], recorder(graph, seen))
    feed(twice.input)
    graph.wait(timeout=30)
    assert seen == [2 * frame + 1 for frame in range(FRAMES)]


def test_a_reader_that_has_the_buffer_fixed_too(program):
    graph, seen, shared = cx.flow.Graph(), [], zero()
    twice = graph.kernel(program.twice, fixed={"y": shared})
    add = graph.kernel(program.add, fixed={"x": shared, "y": zero(), "more": 1})
    graph.connect(twice.outputs["x"], add.input)
    graph.connect(add.outputs["y"], recorder(graph, seen))
    feed(twice.input)
    graph.wait(timeout=30)
    assert seen == [2 * frame + 1 for frame in range(FRAMES)]


def test_frames_that_must_wait_for_another_input_are_copied(program):
    graph, seen = cx.flow.Graph(), []
    twice = graph.kernel(program.twice, fixed={"y": zero()})
    add = graph.kernel(program.add, fixed={"y": zero()})
    graph.connect(twice.outputs["y"], add.inputs["x"])
    graph.connect(add.outputs["y"], recorder(graph, seen))
    feed(twice.input)
    graph.wait(timeout=30)
    assert [each.numpy()[0] for each in graph.pending[add.inputs["x"]]][:3] == [0, 2, 4]
    for _ in range(FRAMES):
        add.inputs["more"].put(1)
    graph.wait(timeout=30)
    assert seen == [2 * frame + 1 for frame in range(FRAMES)]


@pytest.mark.parametrize("hold", [np.array, list])
@pytest.mark.parametrize("kind", ["broadcast", "split", "function"])
def test_an_array_that_its_sender_fills_again_is_captured(program, kind, hold):
    graph, seen, frame = cx.flow.Graph(), [], hold([0.0])

    def filled(number):
        frame[0] = number
        return (frame,) if kind == "split" else frame

    add = graph.kernel(program.add, fixed={"y": zero()})
    first = {
        "broadcast": graph.broadcast(),
        "split": graph.split(1),
        "function": graph.function(filled),
    }[kind]
    graph.connect(first, add.inputs["x"])
    graph.connect(add.outputs["y"], recorder(graph, seen))
    for number in range(FRAMES):
        first.input.put(number if kind == "function" else filled(number))
    for _ in range(FRAMES):
        add.inputs["more"].put(0)
    graph.wait(timeout=30)
    assert seen == list(range(FRAMES))


def test_a_graph_with_no_events_has_a_timeline():
    graph = cx.flow.Graph()
    graph.broadcast().input.put(1)
    graph.wait()
    assert not cx.plot.timeline(graph).get_yticklabels()


def test_disjoint_slices_of_one_buffer_do_not_wait_for_each_other(program):
    graph, whole = cx.flow.Graph(), cx.Buffer(np.zeros(64, "f4"))
    first, second = (graph.kernel(program.twice, fixed={"y": whole[at:][:32]}) for at in (0, 32))
    add = graph.kernel(program.add, fixed={"more": 1})
    graph.connect(first.outputs["y"], add.inputs["y"])
    graph.connect(second.outputs["y"], add.inputs["x"])
    first.input.put([1.0])
    second.input.put([10.0])
    graph.wait(timeout=30)
    assert whole.numpy()[[0, 32]].tolist() == [21, 20]


def test_a_fixed_reader_behind_a_function(program):
    graph, seen, shared = cx.flow.Graph(), [], zero()
    twice = graph.kernel(program.twice, fixed={"y": shared})
    add = graph.kernel(program.add, fixed={"x": shared, "y": zero()})
    graph.connect(twice.outputs["x"], signal := graph.function(lambda _: 1))
    graph.connect(signal, add.input)
    graph.connect(add.outputs["y"], recorder(graph, seen))
    feed(twice.input)
    graph.wait(timeout=30)
    assert seen == [2 * frame + 1 for frame in range(FRAMES)]


def test_a_router_may_yield_one_array_again_and_again(program):
    def frames(frame):
        for frame[0] in range(5):
            yield "out", frame

    graph, seen = cx.flow.Graph(), []
    router, twice = graph.router(frames, ["out"]), graph.kernel(program.twice, fixed={"y": zero()})
    graph.connect(router, twice.input)
    graph.connect(twice.outputs["y"], recorder(graph, seen))
    router.input.put(np.zeros(1, "f4"))
    graph.wait(timeout=30)
    assert seen == [0, 2, 4, 6, 8]


def test_a_captured_message_keeps_its_type():
    graph, seen = cx.flow.Graph(), []
    graph.connect(start := graph.broadcast(), graph.function(seen.append))
    sent = [
        defaultdict(list, x=np.ones(1)),
        stats.ttest_1samp(np.eye(3), 0),
        stats.describe(np.eye(3)),
    ]
    for message in sent:
        start.input.put(message)
    graph.wait(timeout=30)
    assert list(map(type, seen)) == list(map(type, sent))
