"""What cannot be made conditional or repeated is refused at its line, and a path can fail a run."""

import heapq
import inspect
import logging
import types

import numpy as np
import pytest

import clexplore as cx
from clexplore.runtime.launcher import Launcher
from tests.control.judge import module_of
from tests.helpers import price

LOG, COUNT = [], 0
GENERATOR = np.random.default_rng(0)


def logged(x):
    LOG.append(x)  # here


def counted():
    global COUNT
    COUNT += 1  # here


EFFECTS = {
    "append": ("items = []", "items.append(s)"),
    "+= on a list": ("items = []", "items += [s]"),
    "a new key": ("items = {}", "items['s'] = s"),
    "del": ("items = [1, 2, 3, 4]", "del items[0]"),
    "a set": ("items = set()", "items.add(len(items))"),
    "a heap": ("items = []", "heapq.heappush(items, 1)"),
    "a plain array": ("items = np.zeros(2)", "items[0] += 1"),
    "out=": ("items = np.zeros(2)", "np.add(items, 1, out=items)"),
    "an iterator": ("items = iter(range(99))", "s += next(items)"),
    "a new attribute": ("items = types.SimpleNamespace()", "items.s = s"),
    "a module": ("pass", "types.anything = 1"),
    "print": ("pass", "print('hit')"),
    "logging": ("pass", "logging.getLogger('none').debug('hit')"),
    "NumPy's draws": ("pass", "s += GENERATOR.normal()"),
    "a mean": ("pass", "s += cx.mean(s)"),
    "a regression": ("pass", "s += cx.expect(s, given=[s])"),
}


BLOCKS = {
    "if": "if s > 0:",
    "cx.range": "for _ in cx.range(3):",
    "while": "while s < 0:\n        s += 1",
    "after break": "for _ in range(3):\n        if s > 1: break",
}


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize("effect", EFFECTS)
def test_an_effect_is_refused_at_its_line(effect, block, tmp_path):
    before, line = EFFECTS[effect]
    text = f"def model():\n    s = cx.normal()\n    {before}\n"
    text += f"    {BLOCKS[block]}\n        {line}\n    return s"
    module = module_of(tmp_path, text)
    vars(module).update(heapq=heapq, types=types, logging=logging, GENERATOR=GENERATOR)
    with pytest.raises(cx.Error, match=r"cx\.zeros|range\(\)") as caught:
        cx.model(module.model).run(paths=4, device="numpy")
    assert str(caught.value).startswith(f"line {len(text.splitlines()) + 2} (`{line}`)")


def after_an_early_return():
    if cx.normal() > 0:
        return 0.0
    logged(1)
    return 1.0


def global_in_a_helper():
    if cx.normal() > 0:
        counted()
    return 1.0


def one_arm():
    if cx.normal() > 0:
        x = 1.0
    return x  # here


def two_kinds():
    x = None
    if cx.normal() > 0:
        x = 1.0
    return 0.0 if x is None else x  # here


def no_return():  # noqa: RET503
    if cx.normal() > 0:  # here
        return 1.0


def index_as_count():
    for i in cx.range(3):
        total = sum(range(i))  # here
    return total


def index_as_text():
    for i in cx.range(3):
        total = len(f"{i}")  # here
    return total


def swallowed():
    x = 0.0
    for i in cx.range(3):
        try:
            x += hash(i)  # here
        except Exception:
            x = 1.0
    return x


def caught_on_some_paths():
    try:
        if cx.normal() > 0:
            raise ValueError  # here
    except ValueError:
        return 0.0
    return 1.0


def two_names():
    a, b = cx.zeros(2), cx.zeros(2) + 1
    chosen = a if cx.normal() > 0 else b
    chosen[0] = 5  # here
    return a


def row_by_index():
    a = cx.zeros((2, 2))
    for i in cx.range(2):
        a[i][0] = 5  # here
    return a


def second_name_from_an_earlier_round():
    a, best = cx.zeros(1), cx.zeros(1)
    for _ in cx.range(3):
        a[0] += cx.normal()  # here
        if a[0] > 0:
            best = a
    return best


def second_name_from_a_while():
    a, best = cx.zeros(2) + cx.uniform(), cx.zeros(2)
    while a[0] > 0.01:
        a = best = a / 2
    a[1] = 0  # here
    return best


def matching():
    match bool(cx.normal() > 0):  # here
        case True:
            return 1.0
    return 0.0


def recursion(x=None):
    x = cx.normal() if x is None else x
    return x if x > 0 else recursion(x + 1)  # here


@pytest.mark.parametrize(
    ("function", "culprit", "remedy"),
    [
        (after_an_early_return, logged, "Move it out"),
        (global_in_a_helper, counted, "setting COUNT"),
        (one_arm, one_arm, "only one arm.*beforehand"),
        (two_kinds, two_kinds, "not numbers"),
        (no_return, no_return, "None"),
        (index_as_count, index_as_count, r"range\(\)"),
        (index_as_text, index_as_text, "index"),
        (swallowed, swallowed, "index"),
        (caught_on_some_paths, caught_on_some_paths, "`try`"),
        (two_names, two_names, "another name"),
        (row_by_index, row_by_index, r"a\[i, j\]"),
        (second_name_from_an_earlier_round, second_name_from_an_earlier_round, "another name"),
        (second_name_from_a_while, second_name_from_a_while, "another name"),
        (matching, matching, "`if`"),
        (recursion, recursion, "`while`"),
    ],
)
def test_what_python_could_not_mean_is_refused(function, culprit, remedy):
    lines, first = inspect.getsourcelines(culprit)
    number = first + next(at for at, line in enumerate(lines) if "# here" in line)
    with pytest.raises(cx.Error, match=rf"^line {number} .*{remedy}"):
        cx.model(function).run(paths=4, device="numpy")


class Breach(Exception):
    def __init__(self, level, limit):
        super().__init__(f"over {limit}")


@cx.model
def guarded(limit=10.0, floor=-10.0, scale=0.1):
    z = cx.normal()
    if z > limit:
        raise Breach(z, "the limit")
    assert z > floor, f"{z:.2f} is too low"
    return [1.0, 2.0, 3.0][int(abs(z) * scale)]


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"limit": 2.0}, Breach, "`raise Breach.*over the limit"),
        ({"floor": -2.0}, AssertionError, "`assert z.*is too low"),
        ({"scale": 2.0}, IndexError, r"`return \[1.0.*from -3 to 2"),
    ],
)
def test_a_path_that_gets_to_an_error_fails_the_run(change, kind, message, either):
    assert price(guarded.run(paths=1000)) == 1
    with pytest.raises(kind, match=message) as caught:
        guarded(**change).run(paths=1000)
    assert isinstance(caught.value, cx.Error)


def test_the_lanes_after_the_last_path_fail_nothing():
    @cx.model
    def model(data=cx.pathwise([1.0, 2.0, 3.0])):
        assert data >= 1
        while data != 0:
            data -= 1
        return data

    assert price(model.run()) == 0


@cx.model
def endless(chance=1.0):
    rounds = 0
    while cx.uniform() < chance:
        rounds += 1
    return rounds


def test_an_endless_while_ends_at_the_limit():
    with pytest.raises(cx.Error, match=r"`while cx.uniform.*1,000,000.*cx\.limits\.rounds"):
        endless.run()


def test_the_limit_is_the_most_rounds_allowed(either, monkeypatch):
    @cx.model
    def counting(n=cx.pathwise([3, 5])):
        while n > 0:
            n -= 1
        return n

    monkeypatch.setattr(cx.limits, "rounds", 5)
    assert price(counting.run()) == 0
    monkeypatch.setattr(cx.limits, "rounds", 4)
    with pytest.raises(cx.Error, match="the limit is 4"):
        counting.run()


def test_a_long_while_can_be_interrupted(interrupt, monkeypatch):
    launches, launch = [], Launcher.launch
    monkeypatch.setattr(Launcher, "launch", lambda *args: launches.append(1) or launch(*args))
    with pytest.raises(KeyboardInterrupt), interrupt(lambda: len(launches) > 2):
        endless(chance=1 - 1e-4).run(paths=1e9)
    assert price(endless(chance=0.5).run()) == pytest.approx(1, abs=0.03)


def test_a_function_whose_file_has_changed_runs_its_own_code(tmp_path):
    module = module_of(tmp_path, "def model(k=1):\n    return 2.0 if k > 0 else 3.0\n")
    file = tmp_path / f"{module.__name__}.py"
    file.write_text(file.read_text().replace("2.0", "7.0"))
    assert price(cx.model(module.model).run(paths=2, device="numpy")) == 2


def test_a_function_with_no_source_is_traced_as_it_is():
    names = {"cx": cx}
    exec("def plain():\n return sum(k + 0 * cx.normal() for k in cx.range(4))", names)
    exec("def branching():\n return 1 if cx.normal() > 0 else 0", names)
    assert price(cx.model(names["plain"]).run(paths=2, device="numpy")) == 6
    with pytest.raises(cx.Error, match=r"source is missing.*np\.where"):
        cx.model(names["branching"]).run()


def test_a_nan_in_a_loop_names_its_line(either):
    @cx.model
    def model():
        total = 0.0
        for i in cx.range(4):
            if i > 1:
                total += np.sqrt(cx.normal())
        return total

    with pytest.warns(cx.ModelWarning, match=r"`sqrt` on line \d+ \(`total \+= np.sqrt"):
        model.run(paths=100)


@pytest.mark.parametrize("depth", range(12))
def test_a_recursion_is_named_wherever_the_stack_runs_out(depth):
    def below(frames):
        return below(frames - 1) if frames else cx.model(recursion).trace()

    with pytest.raises(cx.Error, match=r"^line \d+ \(`return x if x > 0"):
        below(depth)
