"""Drives a real JupyterLab in Chromium."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys

import nbformat
from playwright.sync_api import expect, sync_playwright

from tests.helpers import wait_until

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}
expect.set_options(timeout=90_000)


@contextlib.contextmanager
def server(folder):
    """Yields a function that gives a notebook's address."""
    for name, values in SETTINGS.items():
        file = folder / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port, token = probe.getsockname()[1], secrets.token_hex()
    command = [
        sys.executable,
        "-m",
        "clexplore",
        "lab",
        str(folder),
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    places = {
        f"JUPYTERLAB_{kind}_DIR": str(folder / kind.lower()) for kind in ("SETTINGS", "WORKSPACES")
    }
    with open(folder / "log", "w") as log:
        process = subprocess.Popen(
            command, env={**os.environ, **places, "JUPYTER_TOKEN": token}, stdout=log, stderr=log
        )
    try:
        assert wait_until(lambda: "is running at" in (folder / "log").read_text())
        yield lambda name: f"http://127.0.0.1:{port}/lab/tree/{name}?reset&token={token}"
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def notebook(folder, cells, height=1400):
    """A page, 900 pixels wide, with these cells open and a kernel that is ready."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    document = nbformat.v4.new_notebook(
        cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel
    )
    nbformat.write(document, folder / "test.ipynb")
    with server(folder) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 900, "height": height})
        page.set_default_timeout(90_000)
        page.goto(address("test.ipynb"))
        _wait_for_kernel(page)
        yield page
        browser.close()


def _wait_for_kernel(page):
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'"
    )
    page.evaluate("jupyterapp.shell.collapseLeft()")


def reload(page):
    command(page, "docmanager:save")
    page.reload()
    _wait_for_kernel(page)


def command(page, name, **arguments):
    page.evaluate(
        "([name, values]) => jupyterapp.commands.execute(name, values).then(() => null)",
        [name, arguments],
    )


def run_cell(page, number):
    """Returns the cell's output area."""
    page.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {number}")
    command(page, "notebook:run-cell")
    return _output(page, number)


def start_cell(page, number):
    """The same, without waiting for its end."""
    page.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {number}")
    page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
    return _output(page, number)


def _output(page, number):
    return page.locator(".jp-CodeCell").nth(number).locator(".jp-OutputArea")


def open_tab(explorer, title):
    explorer.locator(".lm-TabBar-tab", has_text=title).click()
    return explorer.locator(".widget-tab-contents > :not(.lm-mod-hidden)")
