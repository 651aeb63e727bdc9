"""What every widget here is built from: a box that shows its own errors, and its controls."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import ipywidgets as widgets
import pandas as pd
from IPython.display import publish_display_data
from traitlets import TraitError

from clexplore.display.markup import Format, notes, table
from clexplore.display.progress import silenced
from clexplore.display.source import MOST_LINES, Source
from clexplore.errors import Error
from clexplore.notebook.browser import static
from clexplore.runtime import history

_WIDGET = "application/vnd.jupyter.widget-view+json"


class Panel(widgets.VBox):  # type: ignore[misc]
    """A box that shows its callbacks' errors at its top, since Jupyter hides them in its log."""

    def __init__(self) -> None:
        self.problem = widgets.HTML(layout={"display": "none"})
        self.choices: list[widgets.ValueWidget] = []
        """The controls that keep their values when the panel is made again for a new run."""
        self._is_quiet = False
        super().__init__([self.problem])

    def show(self, *children: widgets.Widget) -> None:
        self.children = (self.problem, *children)

    def attempt(self, action: Callable[[], object]) -> bool:
        """Return whether the action succeeded."""
        self.problem.layout.display, self.problem.value = "none", ""
        try:
            with silenced(), history.aside():
                action()
        except Exception as error:
            text = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            self.problem.layout.display, self.problem.value = None, notes([text], "cx-problem")
            return False
        return True

    def when_changed(self, action: Callable[[], object], *controls: widgets.ValueWidget) -> None:
        for control in controls:
            control.observe(lambda _: None if self._is_quiet else self.attempt(action), "value")

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """Set controls without setting off their actions."""
        before, self._is_quiet = self._is_quiet, True
        try:
            yield
        finally:
            self._is_quiet = before

    def choose(self, values: list[object]) -> None:
        """Give `choices` these values, where they still can have them."""
        for control, value in zip(self.choices, values, strict=False):
            with suppress(TraitError):
                control.value = value

    def press(self, step: int, shift: bool) -> None:
        """The left or the right arrow key was pressed."""

    def button(
        self, action: Callable[[], object], text: str = "", **options: object
    ) -> widgets.Button:
        button = widgets.Button(
            description=text, layout={"width": "auto", "flex": "none"}, **options
        )
        button.on_click(lambda _: self.attempt(action))
        return button

    def stepper(
        self, action: Callable[[], object], noun: str, count: int
    ) -> tuple[widgets.IntSlider, widgets.HBox]:
        """The slider, and the row with previous, next and play."""
        slider = widgets.IntSlider(max=count - 1, description=noun, layout={"flex": "1 1 240px"})
        play = widgets.Play(interval=700, show_repeat=False, layout={"flex": "none"})
        # A link in the browser is a widget too. Left with closed ends, it breaks a page's reload.
        for name in "max", "value":
            widgets.link((slider, name), (play, name))
        self.when_changed(action, slider)
        back = self.button(lambda: setattr(slider, "value", slider.value - 1), "Previous")
        ahead = self.button(lambda: setattr(slider, "value", slider.value + 1), "Next")
        return slider, row(back, ahead, slider, play)


class Pages(Panel):
    """Shows a long table or text a page at a time."""

    def __init__(self) -> None:
        super().__init__()
        self._view, self._place = widgets.HTML().add_class("cx-fold"), widgets.Label()
        self.page = widgets.BoundedIntText(1, min=1, description="Page", layout={"width": "170px"})
        self._turner = row(self.page, self._place)
        self.when_changed(self._turn, self.page)
        self.show(self._view, self._turner)
        self.choices = [self.page]

    def of_frame(
        self,
        frame: pd.DataFrame,
        size: int = 12,
        index: bool = True,
        formats: Mapping[str, Format] = {},
    ) -> "Pages":
        def stretch(start: int, stop: int) -> str:
            return table(frame.iloc[start:stop], size, index, formats)

        return self._of(stretch, len(frame), size, "rows")

    def of_source(self, source: Source) -> "Pages":
        return self._of(source.stretch, len(source.splitlines()), MOST_LINES, "lines")

    def _of(self, stretch: Callable[[int, int], str], count: int, size: int, noun: str) -> "Pages":
        self._stretch, self._size = stretch, size
        with self.quietly():
            self.page.max = max(-(-count // size), 1)
        self._place.value = f"of {self.page.max:,}, with {count:,} {noun} in all"
        self._turner.layout.display = None if count > size else "none"
        self._turn()
        return self

    def _turn(self) -> None:
        self._view.value = self._stretch(
            (self.page.value - 1) * self._size, self.page.value * self._size
        )


class Saved(Panel):
    """A widget that leaves a static view in the notebook, for when it has no kernel."""

    def __init__(self) -> None:
        super().__init__()
        self.add_class("cx")
        css = f"<style>{static('widgets.css')}</style>"
        self._stylesheet = widgets.HTML(css, layout={"display": "none"})

    def show(self, *children: widgets.Widget) -> None:
        super().show(self._stylesheet, *children)

    def _repr_html_(self) -> str:
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: object) -> dict[str, Any]:
        view = super()._repr_mimebundle_(**options)[_WIDGET]
        return {"text/plain": repr(self), "text/html": self._repr_html_(), _WIDGET: view}

    def _ipython_display_(self) -> None:
        publish_display_data(bundle := self._repr_mimebundle_())
        html = json.dumps(bundle["text/html"]).replace("</", r"<\/")
        script = f"(html => {{\n{static('saved.js')}}})({html});"
        publish_display_data({"application/javascript": script, "text/plain": ""})


def row(*children: widgets.Widget) -> widgets.HBox:
    return widgets.HBox(children, layout={"flex_flow": "row wrap", "align_items": "center"})


def close_all(widget: widgets.Widget) -> None:
    """ipywidgets keeps every widget, and all that it refers to, until it is closed."""
    for child in getattr(widget, "children", ()):
        close_all(child)
    for part in (getattr(widget, "layout", None), getattr(widget, "style", None), widget):
        if part is not None:
            part.close()
