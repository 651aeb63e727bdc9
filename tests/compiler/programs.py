"""Random models: loops that are almost but not quite regular, with filters and regressions."""

import numpy as np
from hypothesis import strategies as st

import clexplore as cx

REGISTERS = 4

# Each keeps its result bounded. Comparisons involve a new draw, so that rounding cannot flip one.
STEPS = {
    "diffuse": lambda a, b, k, past: 0.9 * a + 0.3 * cx.normal(),
    "mix": lambda a, b, k, past: 0.5 * a - 0.25 * b,
    "bend": lambda a, b, k, past: a / (1 + b * b),
    "decay": lambda a, b, k, past: np.exp(-abs(a)) + 0.01 * (k % 7),
    "extreme": lambda a, b, k, past: np.maximum(a, b) * 0.9,
    "choose": lambda a, b, k, past: np.where(a + cx.uniform() > 0.5, a, b),
    "copy": lambda a, b, k, past: b,
    "constant": lambda a, b, k, past: 0.125 * (k % 3),
    "lag": lambda a, b, k, past: 0.5 * (a + past[max(len(past) - 3, 0)][0]),
    "mirror": lambda a, b, k, past: 0.5 * (a + past[(-2 * k - 1) % len(past)][0]),
    "old flag": lambda a, b, k, past: np.where(past[k % len(past)][1], a, -b),
    "inner loop": lambda a, b, k, past: (
        sum(0.01 * b * (j + 0.5) / 30 for j in range(24 + k % 5)) + a / 2
    ),
}
ACROSS_PATHS = {
    "mean": lambda a, b: a - cx.mean(b) / 2,
    "fit": lambda a, b: cx.expect(a, given=[b + cx.normal()], order=2).clip(-3, 3),
    "filtered fit": lambda a, b: cx.expect(
        a, given=[b + cx.normal(), cx.uniform()], where=b + cx.normal() > -1, order=1
    ).clip(-3, 3),
}


def _instructions(names):
    register = st.integers(0, REGISTERS - 1)
    return st.tuples(st.sampled_from(sorted(names)), register, register, register)


def programs(across_paths=True):
    exception = st.tuples(
        st.integers(0, 40), _instructions({*STEPS, *(ACROSS_PATHS if across_paths else ())})
    )
    loop = st.fixed_dictionaries(
        {
            "rounds": st.sampled_from([23, 40, 9, 3, 1]),
            "body": st.lists(_instructions(STEPS), min_size=2, max_size=5),
            "exceptions": st.lists(exception, max_size=3),
            "report": st.sampled_from([0, 1, 7]),
        }
    )
    return st.lists(loop, min_size=1, max_size=3)


def model_of(program):
    def function(start=0.3):
        values = [start, cx.normal(), cx.uniform(), start * cx.normal()]
        past, reports = [(values[1], values[2] > 0.5)], []
        for loop in program:
            for k in range(loop["rounds"]):
                extra = [step for at, step in loop["exceptions"] if at % loop["rounds"] == k]
                for name, target, a, b in [*loop["body"], *extra]:
                    if name in STEPS:
                        values[target] = STEPS[name](values[a], values[b], k, past)
                    else:
                        values[target] = ACROSS_PATHS[name](values[a], values[b])
                past.append((values[1], values[0] > cx.normal()))
                if loop["report"] and k % loop["report"] == 0:
                    reports.append(values[2])
        return [*values, *reports]

    return cx.model(function)
