"""The device picker."""

from functools import partial
from itertools import groupby

import ipywidgets as widgets
import pandas as pd

from clexplore.display.markup import notes, render, table
from clexplore.muting import muted
from clexplore.notebook.panel import Saved, row
from clexplore.runtime import selection
from clexplore.runtime.drivers import HOW_TO_GET_A_DEVICE
from clexplore.runtime.inventory import device_info, devices

_FAST = "The device's approximate functions, and normals made in single precision"
_PRECISIONS = {"the best that the device has": "", "double": "double", "single": "single"}


class DevicePicker(Saved):
    """A notebook widget that lists the devices by platform. Choosing one makes it current.

    It also sets the default precision and fast maths of runs, and it follows calls of `cx.use`.

    Example:
        >>> cx.DevicePicker()
    """

    def __init__(self) -> None:
        super().__init__()
        self._buttons: dict[selection.Choice, widgets.Button] = {}
        children = []
        if not devices()["usable"].any():
            children.append(
                widgets.HTML(
                    notes([f"No OpenCL device is usable. {HOW_TO_GET_A_DEVICE}"], "cx-concern")
                )
            )
        for platform, members in groupby(selection.all_devices(), lambda device: device.platform):
            children += [_heading(platform), *map(self._row, members)]
        children += [_heading("Without OpenCL"), self._row(selection.NUMPY)]
        self._fast = widgets.Checkbox(description="Fast maths", indent=False)
        self._fast.layout.width, self._fast.layout.flex = "auto", "none"
        self.when_changed(lambda: selection.use(fast=self._fast.value), self._fast)
        self._precision = widgets.Dropdown(options=_PRECISIONS, description="Precision")
        self._precision.style.description_width = "initial"
        self.when_changed(
            lambda: selection.use(precision=self._precision.value or None), self._precision
        )
        fast = row(self._fast, widgets.HTML(notes([_FAST])))
        self.show(*children, _heading("Models"), self._precision, fast)
        selection.observers.append(self._follow)
        self._follow()

    def _row(self, device: selection.Choice) -> widgets.HBox:
        info = device_info(device)
        facts = info["value"].to_dict()
        button = self.button(partial(selection.use, device), disabled=not facts["usable"])
        button.layout.width = "84px"
        self._buttons[device] = button
        text = render("device.html", device=facts, details=table(info, len(info)))
        return widgets.HBox(
            [button, widgets.HTML(text, layout={"flex": "1", "min_width": "0"})]
        ).add_class("cx-device")

    def _follow(self) -> None:
        with self.quietly():
            self._fast.value = selection.resolve_fast()
            self._precision.value = selection.current_precision() or ""
        self._mark(None)
        with muted():  # The picker says so itself if there is none.
            self.attempt(lambda: self._mark(selection.resolve()))

    def _mark(self, current: selection.Choice | None) -> None:
        handle = getattr(current, "handle", current)
        for device, button in self._buttons.items():
            chosen = (
                getattr(device, "handle", device) == handle
                if type(device) is type(current)
                else False
            )
            button.description = "Current" if chosen else "Unusable" if button.disabled else "Use"
            button.button_style = "primary" if chosen else ""

    def __repr__(self) -> str:
        return _listed().to_string()

    def _repr_html_(self) -> str:
        return table(listed := _listed(), len(listed))

    def close(self) -> None:
        if self._follow in selection.observers:
            selection.observers.remove(self._follow)
        super().close()


def _listed() -> pd.DataFrame:
    return devices()[["platform", "name", "type", "compute_units", "double", "usable"]]


def _heading(text: str) -> widgets.HTML:
    return widgets.HTML(notes([text], "cx-heading"))
