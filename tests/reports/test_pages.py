"""A case's page, in a real browser."""

import base64
import re

import cv2
import numpy as np
import pytest
from dicom_support import ADC, DWI, T2, slices_of, write
from playwright.sync_api import expect
from support import save

from zonehop import segment
from zonehop.reports.viewer import rgb
from zonehop.studies.volume import Volume, bounding_box

AXIAL, SAGITTAL = (f"#viewer [data-sequence=t2][data-plane={plane}]" for plane in ("axial", "sagittal"))
IN_LESION = {"t2": 77, "adc": 654, "dwi": 432}


@pytest.fixture(scope="module")
def case(small_phantom, tmp_path_factory):
    """Lesion 1 is on the patient's right, and the one-voxel lesion 2 on the left. Images count from the head."""
    root, zones = tmp_path_factory.mktemp("page"), small_phantom.zones
    x, y, z = ((side.start + side.stop) // 2 for side in bounding_box(zones.array))
    right = int(np.sign(zones.affine[0, 0]))
    lesions = np.zeros(zones.grid.shape, np.uint8)
    lesions[x + 7 * right - 2 : x + 7 * right + 3, y - 2 : y + 3, z], lesions[x - 7 * right, y, z + 2] = 1, 2
    for number, (name, tags) in enumerate({"t2": T2, "adc": ADC, "dwi": DWI | {"DiffusionBValue": 1400.0}}.items(), 4):
        scan = getattr(small_phantom, name).resampled(zones.grid).array
        slices = slices_of(Volume(np.where(lesions == 1, IN_LESION[name], scan), zones.affine), number, **tags)
        for one in slices:
            one.InstanceNumber = 101 - one.InstanceNumber
        write(slices, root / name)
    masks = {
        "zones": save(zones, root / "zones.nii.gz"),
        "lesions": save(Volume(lesions, zones.affine), root / "l.nii.gz"),
    }
    return segment(root / "t2", adc=root / "adc", dwi=root / "dwi", register=False, **masks).save(root / "out"), 100 - z


@pytest.fixture
def image(page, case):
    """Open the report, and give the number of the image that lesion 1 is on."""
    folder, number = case
    page.goto((folder / "report.html").as_uri())
    shows(page, number)
    return number


def shows(page, number):
    expect(page.locator("[name=position]")).to_have_text(f"Image {number}")


def picture(page, selector=AXIAL):
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    png = base64.b64decode(page.locator(selector).first.evaluate("canvas => canvas.toDataURL()").split(",")[1])
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)[..., ::-1].astype(int)


def drawn(page, structure, selector=AXIAL):
    """The (x, y) of the pixels in a structure's colour."""
    return np.argwhere(np.abs(picture(page, selector) - rgb(structure)).max(axis=2) < 45)[:, ::-1]


def middle_of(page, selector=AXIAL):
    box = page.locator(selector).bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def drag(page, way, **button):
    page.mouse.move(*middle_of(page))
    page.mouse.down(**button)
    page.mouse.move(*middle_of(page) + way, steps=2)
    page.mouse.up(**button)


def test_the_first_lesion_is_shown_on_its_side_with_its_values(page, image):
    values, box = page.locator("[name=values]"), page.locator(AXIAL).bounding_box()
    assert page.locator("#viewer canvas:visible").count() == 9
    assert values.inner_text() == "T2 77 · ADC 654 · DWI 432"
    outline = drawn(page, "lesions")
    assert np.median(outline[:, 0]) < box["width"] / 2  # the patient's right is on the left
    page.mouse.move(*middle_of(page))
    expect(values).not_to_contain_text("ADC 654")
    page.mouse.move(*outline.min(axis=0) + 8 + np.array([box["x"], box["y"]]))
    expect(values).to_contain_text("ADC 654")


def test_the_views_are_linked_with_the_head_on_top(page, image):
    before = picture(page, SAGITTAL)
    page.mouse.click(*middle_of(page))
    assert (picture(page, SAGITTAL) != before).any()
    page.mouse.click(*middle_of(page, SAGITTAL) - (0, 30))
    assert int(page.locator("[name=position]").inner_text().split()[1]) < image - 2


def test_each_outline_hides_alone_and_each_lesion_has_its_own_key_image(page, image):
    page.select_option("[name=sequence]", "t2")
    page.get_by_label("PZ", exact=True).uncheck()
    assert [len(drawn(page, name)) > 0 for name in ("pz", "tz", "lesions")] == [False, True, True]
    page.get_by_label("Outline lesion 1").uncheck()
    assert len(drawn(page, "lesions")) == 0
    page.locator(".sector-map [data-lesion='2']").click()
    shows(page, image - 2)
    assert len(drawn(page, "lesions")) > 0
    expect(page.locator("tr.chosen")).to_contain_text("left")
    first, second = (drawn(page, "lesions", f"[data-key='{number}'] canvas") for number in (1, 2))
    assert first[:, 0].mean() < 300 < second[:, 0].mean()


def test_zoom_pan_window_and_reset(page, image):
    page.select_option("[name=sequence]", "t2")
    start, outline = picture(page), drawn(page, "pz")
    page.get_by_label("Zoom in").click()
    zoomed = drawn(page, "pz")
    assert np.ptp(zoomed[:, 0]) == pytest.approx(1.4 * np.ptp(outline[:, 0]), rel=0.03)
    page.select_option("[name=tool]", "pan")
    drag(page, (30, 0))
    assert drawn(page, "pz")[:, 0].min() == pytest.approx(zoomed[:, 0].min() + 30, abs=3)
    brightness = picture(page).mean()
    drag(page, (0, -60), button="right")
    assert picture(page).mean() > brightness + 20
    page.get_by_text("Reset").click()
    assert np.abs(picture(page) - start).mean() < 1


def test_arrows_page_after_a_click_on_a_row_and_other_keys_stay_the_browsers(page, image):
    page.evaluate("addEventListener('keydown', event => (window.cancelled ??= []).push(event.defaultPrevented))")
    page.locator("tr[data-lesion='2'] td").first.click()
    page.keyboard.press("ArrowDown")
    shows(page, image - 1)
    page.keyboard.press("Control+c")
    page.keyboard.press("Tab")
    assert page.evaluate("cancelled") == [True, False, False, False]
    expect(page.get_by_label("Outline lesion 2")).to_be_focused()


def test_the_wheel_pages_by_distance_and_lets_go_at_the_end(page, image):
    page.mouse.move(*middle_of(page))
    for _ in range(10):
        page.mouse.wheel(0, 2)
    page.mouse.wheel(0, 100)
    shows(page, image + 1)
    assert page.evaluate("scrollY") == 0
    page.locator("[name=slice]").fill("0")
    page.mouse.wheel(0, 100)
    page.wait_for_function("scrollY > 0")


def test_after_back_the_controls_agree_with_the_picture(page, image):
    page.locator("[name=slice]").fill("0")
    page.get_by_label("Lesions", exact=True).uncheck()
    page.goto("about:blank")
    page.go_back()
    shows(page, image)
    assert page.locator("[name=slice]").input_value() != "0"
    assert page.get_by_label("Lesions", exact=True).is_checked() and len(drawn(page, "lesions")) > 0


def test_it_fits_a_laptop_and_a_phone_and_answers_to_fingers(page, image):
    expect(page.locator("#viewer")).to_be_in_viewport(ratio=1)
    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    shows(page, image)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.locator(AXIAL).scroll_into_view_if_needed()
    session, (x, y), width = page.context.new_cdp_session(page), middle_of(page), np.ptp(drawn(page, "tz")[:, 0])

    def touch(*moments):
        for kind, offsets in zip(("touchStart", "touchMove", "touchEnd"), (*moments, ()), strict=True):
            fingers = [{"x": x + offset, "y": y, "id": n} for n, offset in enumerate(offsets)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    touch((-40, 40), (-60, 60))
    assert np.ptp(drawn(page, "tz")[:, 0]) == pytest.approx(1.5 * width, rel=0.1)
    touch((0,), (45,))
    shows(page, image - 3)


def test_every_printed_sheet_has_the_case_the_notice_and_whole_figures(page, image, case, tool, tmp_path):
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    sheets = tool("pdftotext", tmp_path / "report.pdf", "-").split("\f")[:-1]
    pictures = [line.split() for line in tool("pdfimages", "-list", tmp_path / "report.pdf").splitlines()[2:]]
    assert len(sheets) > 1
    for number, text in enumerate(sheets, 1):
        assert case[0].name in text and "Research use only" in text
        captions = re.findall(r"Lesion \d:|Transverse", text)
        assert 3 * len(captions) == sum(one[0] == str(number) and one[2] == "image" for one in pictures)


def test_no_figure_reads_as_zero_and_the_sources_are_explained(page, image):
    text = page.locator("main").inner_text()
    assert "1.5 mm, 0.007 ml" in text and not re.search(r"\b0\.00 ml|\s0 mm|: given", text)
    assert all(words in text for words in ("approximate", "anterior stroma", "No PI-RADS score", "Ellipsoid"))
