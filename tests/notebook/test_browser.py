import json
import os
import re

import nbformat
import pytest
from playwright.sync_api import expect

from tests.helpers import ROOT
from tests.notebook import lab

pytestmark = pytest.mark.skipif(
    not lab.CHROMIUM and not os.environ.get("CI"), reason="Chromium is not on the PATH"
)
TUTORIAL = nbformat.read(ROOT / "notebooks" / "1-first-model.ipynb", as_version=4)
PUT = next(cell.source for cell in TUTORIAL.cells if cell.source.startswith("%%clkernel"))
TITLES = "Result", "Parts", "Path", "Regressions", "Source", "Assembly", "Timings", "Parameters"
LONG = "%%clkernel --paths 1e11\ndef long():\n    return np.exp(cx.normal(50)).sum()"


def use_the_parts(page, parts):
    python, ssa, c = (parts.locator(".cx-pane").nth(at) for at in range(3))
    python.locator(".cx-row", has_text="s *=").click()
    page.keyboard.press("ArrowRight")
    expect(ssa).to_contain_text("round 1 of")
    page.keyboard.press("Shift+ArrowRight")
    expect(parts).to_contain_text("kernel_1, shared by 48 parts")
    python.locator(".cx-row", has_text="if payoff").hover()
    expect(c.locator(".cx-pointed").last).to_contain_text("where(")
    python.locator(".cx-row", has_text="payoff = strike").click()
    page.keyboard.press("ArrowDown")
    expect(ssa.locator(".cx-chosen").first).to_contain_text("fitted(")
    expect(parts).to_contain_text(re.compile(r"hold: %\d+ = fitted"))


def test_a_session_in_jupyterlab(tmp_path, device):
    cells = ["%load_ext clexplore\n%cldevices", PUT.replace("36.0", "37.25"), "%clexplore", LONG]
    with lab.notebook(tmp_path, cells) as page:
        picker = lab.run_cell(page, 0).locator(".cx-device")
        for name in ("numpy", device.name):
            button = picker.filter(has_text=name).first.get_by_role("button")
            button.click()
            expect(button).to_have_text("Current")

        card = lab.run_cell(page, 1)
        expect(card).to_contain_text(re.compile(r"price\s*3\.6\d+ ± 0\.00"))
        card.get_by_role("button", name="Source").click()
        expect(card.get_by_text("PART_PARAMETERS")).to_be_visible()

        output = lab.run_cell(page, 2)
        explorer = output.locator(".cx-explorer")
        expect(explorer).to_contain_text("share of paths")
        expect(output.locator(".cx-saved")).to_be_hidden()
        use_the_parts(page, lab.open_tab(explorer, "Parts"))

        path = lab.open_tab(explorer, "Path")
        path.get_by_role("button", name="Best").click()
        expect(path.locator("svg").first).to_contain_text(re.compile(r"path [1-9]"))

        regressions = lab.open_tab(explorer, "Regressions")
        regressions.locator("svg").first.click()
        page.keyboard.press("ArrowRight")
        expect(regressions).to_contain_text(re.compile(r"regression 1, line 13 · kept [\d,]+ of"))

        timings = lab.open_tab(explorer, "Timings")
        timings.get_by_role("button", name="Export").click()
        with page.expect_download() as download:
            timings.get_by_role("link").click()
        assert len(json.loads(download.value.path().read_text())["traceEvents"]) > 100

        parameters = lab.open_tab(explorer, "Parameters")
        expect(parameters.get_by_role("spinbutton").first).to_have_value("37.25")
        parameters.get_by_role("spinbutton").nth(1).fill("44")
        page.keyboard.press("Enter")
        expect(explorer).to_contain_text("With strike = 44.0")
        expect(parameters).to_contain_text(re.compile(r"price\s*6\.\d+ ±.*build 0 s", re.S))

        running = lab.start_cell(page, 3)
        expect(running).to_contain_text(re.compile(r"Running .* left"))
        lab.command(page, "notebook:interrupt-kernel")
        expect(running).to_contain_text("Cell In[4], line 2")
        expect(running).not_to_contain_text(re.compile("Running|clexplore"))

        lab.reload(page)
        page.set_viewport_size({"width": 520, "height": 1400})
        expect(lab.open_tab(explorer, "Parts")).to_contain_text("Part 1 (")
        for title in TITLES:
            view = lab.open_tab(explorer, title)
            expect(view).not_to_contain_text("Working…")
            assert view.evaluate("element => element.scrollWidth <= element.clientWidth"), title
        expect(page.locator(".cx-problem")).to_have_count(0)

        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown().then(() => null)")
        lab.reload(page)
        expect(output.get_by_text("static view")).to_be_visible()
        expect(output.get_by_text("widget")).to_be_hidden()


def test_dollars_in_users_text_do_not_become_maths(tmp_path):
    model = "cx.model(lambda b=pd.Series({'$b_1$': 1.0}): {'P&L in $ and US$ x': b.sum()})"
    cells = [
        f"%load_ext clexplore\nimport clexplore as cx, pandas as pd\n{model}.run(9, greeks=True)",
        "%clexplore",
        "%clssa",
        "from IPython.display import HTML\nHTML('$x_1$')",
    ]
    with lab.notebook(tmp_path, cells) as page:
        card, *_ = [lab.run_cell(page, at) for at in range(len(cells))]
        expect(page.locator("mjx-container")).to_have_count(1)
        expect(card).to_contain_text("d P&L in $ and US$ x / d b[$b_1$]")


MATRIX = """import clexplore as cx
def pair(spot=100.0, vol=0.5):
    return {"in $ and US$": spot * vol, "twice": -2 * spot * vol}
cx.model(pair).run(9, greeks=True).explore()"""


def test_the_heat_map_changes_scale_and_its_text_follows_the_theme(tmp_path):
    with lab.notebook(tmp_path, [MATRIX]) as page:
        greeks = lab.open_tab(lab.run_cell(page, 0).locator(".cx-explorer"), "Greeks")
        picture = greeks.locator("svg").first
        expect(picture).to_contain_text("±200")
        greeks.get_by_label("Scale").select_option(label="Effect of a 1% rise")
        expect(picture).to_contain_text("rises by 1%")
        lab.command(page, "apputils:change-theme", theme="JupyterLab Dark")
        expect(picture.get_by_text("in $ and US$")).to_have_css("fill", "rgb(255, 255, 255)")
