"""The pages, in a real browser."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from support import report_of, save

from zonehop import segment
from zonehop.studies.volume import Volume

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def page(program):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        page, faults = browser.new_page(offline=True), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        yield page
        assert faults == []


def test_the_viewer(page, phantom_case, tmp_path):
    files = {"adc": phantom_case.adc, "dwi": phantom_case.dwi, "zones": phantom_case.zones}
    folder = segment(phantom_case.t2, lesion_models="starter", **files).save(tmp_path)
    page.goto((folder / "report.html").as_uri())
    assert page.locator("#viewer figcaption").all_inner_texts() == ["T2", "ADC", "DWI"]
    picture, outline = page.locator("#viewer img").first, page.locator("#viewer path.lesions").first
    before = picture.get_attribute("src")
    page.locator("#viewer").hover()
    page.mouse.wheel(0, 100)
    page.wait_for_function("before => document.querySelector('#viewer img').src != before", arg=before)
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") == 256

    page.locator("#slice").fill("0")
    assert outline.get_attribute("d") == ""
    page.locator("tr[data-slice]").first.click()
    first = report_of(folder)["lesions"][0]
    # The patient's right is marked, and drawn, on the left of the picture.
    columns = np.array(outline.get_attribute("d").replace("M", " ").replace("Z", " ").split(), float)[::2]
    assert (columns < 128).any() if first["side"] == "right" else (columns > 128).any()
    assert (
        page.locator("#viewer .right").first.bounding_box()["x"]
        < page.locator("#viewer .left").first.bounding_box()["x"]
    )
    assert outline.is_visible()
    page.locator("#outlines").uncheck()
    assert not outline.is_visible()

    page.emulate_media(media="print")
    assert (page.locator("#viewer").is_visible(), page.locator("#printed path.lesions").first.is_visible()) == (
        False,
        True,
    )


def test_the_index_puts_doubt_first_and_keeps_names_as_text(page, zonehop, phantom, phantom_case, tmp_path):
    name = "a&amp;b #1 %41'"
    shutil.copy(phantom_case.t2, tmp_path / "good.nii.gz")
    save(Volume(phantom.t2.array[..., :12], phantom.t2.affine), tmp_path / "cut.nii.gz")
    (tmp_path / "cases.csv").write_text(
        f"case,t2\n{name},good.nii.gz\ncut,cut.nii.gz\nlost,<img src=x onerror=fail()>.nii\n"
    )
    zonehop("segment", tmp_path / "cases.csv", "-o", tmp_path / "out")
    page.goto((tmp_path / "out/index.html").as_uri())
    assert page.locator(".case b").all_inner_texts() == ["lost", "cut", name]
    assert "The T2 does not exist" in page.locator(".case").first.inner_text()
    assert page.locator(".case img").last.evaluate("image => image.decode().then(() => image.naturalWidth)") == 256
    page.locator(".case a").last.click()
    assert page.locator("h1").inner_text().endswith(name)
    assert "Not assessed" in page.locator("body").inner_text()
