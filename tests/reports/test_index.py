"""The cohort's page, in a real browser."""

from urllib.parse import unquote

import pytest
from playwright.sync_api import expect

from zonehop import segment
from zonehop.reports.report import ExpectedDice, Report, Volumes
from zonehop.reports.result import result_files
from zonehop.reports.summary import index_page

ODD = "a&amp;b #1 %41'"


@pytest.fixture(scope="module")
def index(small_phantom, tmp_path_factory):
    root = tmp_path_factory.mktemp("index")
    case = small_phantom.save(root, "scan")
    report, files = result_files(segment(case.t2, gland=case.zones), rtstruct=False)
    reports = [Report.of_failure("lost", "<img src=x onerror=fail()> does not exist.")]
    for name, dice, ml in ((ODD, 0.9, 100), ("worse", 0.8, 9), ("cut", 0.95, 30)):
        own = report.but(case=name, status="ok", expected_dice=ExpectedDice(gland=dice), volumes_ml=Volumes(gland=ml))
        reports.append(own.doubting("The gland is cut off.").but(edited=("gland",)) if name == "cut" else own)
        (root / name).mkdir()
        (root / name / "report.html").write_text(files["report.html"], "utf-8")
        (root / name / "thumbnail.jpg").write_bytes(files["thumbnail.jpg"])
    (root / "index.html").write_text(index_page(reports), "utf-8")
    return root / "index.html"


def lists(page, *names):
    expect(page.locator("tbody th:visible")).to_have_text(list(names))


def test_doubt_comes_first_and_the_table_sorts_filters_and_searches(page, index):
    page.goto(index.as_uri())
    lists(page, "lost", "cut", "worse", ODD)
    expect(page.locator("tbody tr").first).to_contain_text("<img src=x")
    assert page.locator("img").last.evaluate("image => image.decode().then(() => image.naturalWidth)") == 256
    page.get_by_text("Gland (ml)").click()
    lists(page, "worse", "cut", ODD, "lost")
    page.get_by_text("Gland (ml)").click()
    lists(page, ODD, "cut", "worse", "lost")
    page.get_by_label("2 ok").check()
    lists(page, ODD, "worse")
    page.get_by_label("4 in all").check()
    page.get_by_label("Search").press_sequentially("OFF gl")
    lists(page, "cut")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_reports_link_on_in_the_tables_order_and_back(page, index):
    cut, worse, odd = ((index.parent / name / "report.html").as_uri() for name in ("cut", "worse", ODD))

    def follow(link, address):
        page.get_by_role("link", name=link).click()
        page.wait_for_url(lambda url: unquote(url.split("#")[0]) == unquote(address))

    page.goto(cut)  # not by way of the index
    expect(page.locator("main")).to_contain_text("Not assessed")
    follow("Next", worse)
    follow("All cases", index.as_uri())
    page.get_by_text("Gland (ml)").click()
    page.get_by_label("2 ok").check()
    follow("worse", worse)
    follow("Next", odd)
    follow("Next", index.as_uri())  # the last one leads back
    lists(page, "worse", ODD)
    expect(page.get_by_role("link", name=ODD)).to_be_focused()
