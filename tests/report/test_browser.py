"""The report as Chromium shows it: on a phone, on paper, in the dark and inside MLflow."""

import shutil
from io import BytesIO

import numpy as np
import pytest
from commands import run
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from facefold.report.page import report_page

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="install Chromium")

UNFOLD = "document.querySelectorAll('details').forEach(own => own.open = true)"
# Whatever reaches past the window or past the card that holds it, or would have to scroll.
CUT_OFF = """[...document.querySelectorAll('.card, .card *')].filter(own => {
  const edge = Math.min(innerWidth, own.closest('.card').getBoundingClientRect().right);
  const scrolls = ['auto', 'scroll'].includes(getComputedStyle(own).overflowY);
  return scrolls || own.getBoundingClientRect().right > edge + 1;
}).map(own => own.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def opened(browser, studio, searched, wild, crossed, root):
    path = root / "report.html"
    path.write_text(report_page([*studio, searched[0], *wild, *crossed]), "utf-8")

    def open_page(width=1280, height=720, **options):
        page = browser.new_page(viewport={"width": width, "height": height}, **options)
        page.goto(path.as_uri())
        return page

    return open_page


def grey(png):
    return np.asarray(Image.open(BytesIO(png)).convert("L"))


def test_the_first_screen_has_the_gap_and_the_protocols_and_its_scores_lead_on(opened, studio):
    page = opened()
    for text in ("points on known faces", "Leave one subject out"):
        expect(page.get_by_text(text).first).to_be_in_viewport(ratio=1)
    page.locator(".summary .large a").first.click()
    expect(page.get_by_text(studio[2].run["command"], exact=True)).to_be_in_viewport()

    with page.expect_download() as saved:
        page.locator("details[open] a[download$='loso-confusion.svg']").click()
    saved.value.save_as(path := saved.value.path().with_suffix(".svg"))
    page.goto(path.as_uri())
    assert 150 < grey(page.locator("svg").screenshot()).mean() < 250  # Neither black nor blank.


def test_nothing_is_cut_off_on_a_phone(opened, studio):
    page = opened(390, 844)
    expect(page.get_by_text("points on known faces").first).to_be_in_viewport()
    page.evaluate(UNFOLD)
    assert page.evaluate(CUT_OFF) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.skipif(shutil.which("pdftotext") is None, reason="install poppler-utils")
def test_a_print_with_default_settings_has_the_plots_and_whole_tables(opened, studio, tmp_path):
    page = opened(color_scheme="dark")
    page.pdf(path=tmp_path / "report.pdf")
    text = run("pdftotext", "-layout", "report.pdf", "-", cwd=tmp_path).stdout
    rows = [set(line.split()) for line in text.splitlines()]
    assert any(row >= {f"{record.metrics['accuracy']:.1%}" for record in studio} for row in rows)
    assert "loso: new faces" in text  # The legend of the plot, which is no background.

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})
    page.evaluate(UNFOLD)
    assert page.evaluate(CUT_OFF) == []
    assert grey(page.locator(".plot img").first.screenshot()).mean() > 150


def test_dark_mode_darkens_the_page_and_its_plots(opened):
    page = opened(color_scheme="dark")
    for pixels in map(grey, (page.screenshot(), page.locator(".plot img").first.screenshot())):
        assert np.median(pixels) < 50
        assert pixels.max() > 180


def test_links_work_and_downloads_are_not_offered_in_a_sandbox_like_mlflows(browser, studio):
    page = browser.new_page()
    page.set_content('<iframe sandbox="allow-scripts" width="1100" height="600"></iframe>')
    show = "(frame, html) => frame.src = URL.createObjectURL(new Blob([html], {type: 'text/html'}))"
    page.locator("iframe").evaluate(show, report_page(studio, draw=False))
    frame = page.frame_locator("iframe")
    frame.locator(".summary .large a").first.click()
    expect(frame.get_by_text(studio[2].run["command"], exact=True)).to_be_in_viewport()
    expect(frame.locator("a[download]:visible")).to_have_count(0)
