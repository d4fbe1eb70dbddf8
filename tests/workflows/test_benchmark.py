import re
from pathlib import Path

import numpy as np
import pytest

from benchmarks.__main__ import BENCHMARKS
from benchmarks.robustness import CHANGES, Scan, dice_after
from benchmarks.tables import as_markdown, write_into
from zonehop import bundle
from zonehop.studies.discovery import find_cases
from zonehop.studies.morphology import voxels_of


def test_a_table_replaces_its_own_place_and_nothing_else(tmp_path):
    (page := tmp_path / "page.md").write_text("a\n<!-- x -->\nold\n<!-- /x -->\n<!-- y -->\nkept\n<!-- /y -->\n")
    write_into(page, "x", as_markdown(iter([("n", "s"), (1, "2.0")])))
    assert page.read_text() == (
        "a\n<!-- x -->\n| n | s |\n|---|---|\n| 1 | 2.0 |\n<!-- /x -->\n<!-- y -->\nkept\n<!-- /y -->\n"
    )


def test_the_page_has_a_table_for_every_benchmark():
    page = "".join(path.read_text("utf-8") for path in Path(__file__).parents[2].glob("docs/*.md"))
    assert sorted(re.findall(r"<!-- ([\w-]+) -->\n\|", page)) == sorted(BENCHMARKS)


@pytest.fixture(scope="module")
def scan(data):
    return Scan.of(next(case for case in find_cases(data / "cases.csv") if case.name == "prostatex-0029"), seed=0)


@pytest.mark.parametrize(("axis", "change"), list(enumerate(name for name in CHANGES if name.startswith("40 mm"))))
def test_the_gland_is_moved_as_far_as_the_table_says(axis, change, scan):
    grid = CHANGES[change](scan).grid
    moved = voxels_of(scan.gland.resampled(grid, nearest=True).array)
    assert len(moved) == scan.gland.array.sum()
    offset_mm = (moved.mean(axis=0) - (np.array(grid.shape) - 1) / 2) * grid.spacing_mm
    np.testing.assert_allclose(abs(offset_mm), 40 * np.eye(3)[axis], atol=4)


@pytest.mark.parametrize("change", list(CHANGES)[1:])
def test_a_changed_scan_keeps_its_outline(change, scan):
    """The shipped model learned this scan, so this guards against faults and is no measure of accuracy."""
    assert dice_after(change, scan, bundle.load_steps("anatomy")) > 0.88
