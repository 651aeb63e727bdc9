"""Tells the items of a list from single values, by their names."""


def list_of(name: str) -> str:
    """`epe` for `epe[3]`, and nothing for a name of the user's own, such as `price [USD]`."""
    head = name.rpartition("[")[0]
    return head if name.endswith("]") and not head.endswith(" ") else ""


def in_a_list(name: str) -> bool:
    return bool(list_of(name))
