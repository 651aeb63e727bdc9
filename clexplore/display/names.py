"""Tells the items of a list from single values, by their names."""

import re

# A key may itself have brackets, so its own are those that the rest of the name can follow.
_KEY = re.compile(r"\[(.*?)\](?=(?:\.[^\[\]]+)?(?:\[|$))", re.S)


def list_of(name: str) -> str:
    """`epe` for `epe[3]`, and nothing for a name of the user's own, such as `price [USD]`."""
    head = name.rpartition("[")[0]
    return head if name.endswith("]") and not head.endswith(" ") else ""


def in_a_list(name: str) -> bool:
    return bool(list_of(name))


def table_of(label: str) -> str:
    """`market.curve` for `market.curve[3]`, and `trades[:].strike` for `trades[2].strike`.

    A parameter that is a single number has none.
    """
    name, keys = _KEY.subn("[:]", label)
    return re.sub(r"(\[:\])+$", "", name) if keys else ""


def keys_of(label: str) -> list[str]:
    """What a parameter's label has in brackets."""
    return _KEY.findall(label)
