"""The README's picture: python scripts/report_picture.py runs/demo docs/pictures/report.png"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

run, picture = map(Path, sys.argv[1:])
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
    )
    page = browser.new_page(viewport={"width": 1100, "height": 800})
    page.goto((run / "report.html").resolve().as_uri())
    # The headline and the first charts, without the detail between them.
    hidden = ".lead ~ .lead, #notes, nav, #figures"
    page.eval_on_selector_all(hidden, "parts => parts.forEach(part => part.remove())")
    charts = [chart.bounding_box() for chart in page.locator("#charts .card").all()[:2]]
    bottom = max(chart["y"] + chart["height"] for chart in charts) + 12
    page.screenshot(
        path=picture, full_page=True, clip={"x": 0, "y": 24, "width": 1100, "height": bottom - 24}
    )
