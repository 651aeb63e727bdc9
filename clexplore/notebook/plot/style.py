"""The plots' colours and labels. They suit light and dark themes, and colour-blind readers."""

from matplotlib.axes import Axes

BLUE, ORANGE, PINK, GREY, GREEN, RED = (
    "#2a8fd4",
    "#e69f00",
    "#cc79a7",
    "#999999",
    "#00a878",
    "#e4572e",
)
PHASE_COLOURS = {"data copy": ORANGE, "build": PINK, "calc": BLUE, "host": GREY}


def axes(ax: Axes | None, inches: tuple[float, float] | None = None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # It chooses a back end, which the explorer has no use for.

    return pyplot.subplots(figsize=inches, layout="constrained")[1]


def literal(text: object) -> str:
    """A user's name, safe from being read as mathematics between dollar signs."""
    return str(text).replace("$", r"\$")


def shortened(name: str, most: int) -> str:
    """A long name without its middle, since neighbours often differ only at the end."""
    head = most // 3
    return name if len(name) <= most else f"{name[:head]}…{name[head + 1 - most :]}"


def labelled(ax: Axes, x: object, y: object, title: object = "") -> Axes:
    ax.set_xlabel(literal(x))
    ax.set_ylabel(literal(y))
    # A title placed by hand spares a search for a free place, which is a third of a drawing's time.
    ax.set_title(literal(title), loc="left", fontsize="medium", y=1.0)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
