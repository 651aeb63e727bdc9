"""The frames of the magics, which say which run they are of."""

from typing import Any

import pandas as pd

from clexplore.display.cards import Card
from clexplore.display.markup import UNITS, render, table
from clexplore.display.units import time_text

_REST = "The magic gives a DataFrame: assign it, and take any part with .iloc or .query."


def captioned(frame: pd.DataFrame, card: Card | None, is_timings: bool = False) -> pd.DataFrame:
    """The frame itself, with a display of its own. Frames that are made from it are plain."""

    def bundle(**_: Any) -> dict[str, str]:
        shown, text = frame, repr(frame)
        if is_timings:
            shown = pd.concat([frame, frame.sum().to_frame("total").T]).rename_axis("phase")
            text += f"\ntotal {time_text(frame['seconds'].sum())}"
        caption = f"{card.title}: {', '.join(card.facts)}\n" if card else ""
        html = render("captioned.html", card=card, body=table(shown, formats=UNITS, rest=_REST))
        return {"text/plain": caption + text, "text/html": html}

    # A subclass would fail the type checks of pandas.testing.
    object.__setattr__(frame, "_repr_mimebundle_", bundle)
    return frame
