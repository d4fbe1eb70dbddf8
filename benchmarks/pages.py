"""The pages: how large they are, how long they take to write, and how soon they answer in Chromium."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, sync_playwright

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.tables import Table
from benchmarks.timing import timed
from zonehop import segment
from zonehop.reports.summary import index_page

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
RUNS, CASES = 5, 2000
PAINTED = "const painted = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));"
# Each gives two times in milliseconds: from the start of navigation until the page is usable, and of one action.
USE_REPORT = """
    const {position, slice} = document.forms[0].elements;
    while (!position.value) await painted();
    await painted();
    const usable = performance.now();
    for (let z = 0; z <= slice.max; z++) { slice.value = z; slice.oninput(); await painted(); }
    return [usable, (performance.now() - usable) / (Number(slice.max) + 1)];
"""
USE_INDEX = """
    await painted();
    const usable = performance.now();
    document.querySelectorAll("thead button")[3].click();
    await painted();
    return [usable, performance.now() - usable];
"""


@contextmanager
def chromium(path: str | None) -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


def browsing(browser: Browser, path: Path, script: str) -> tuple[str, str, str]:
    """The page's megabytes, and the medians of the script's two times."""
    runs = []
    for _ in range(RUNS):
        with browser.new_page(offline=True, viewport={"width": 1280, "height": 800}) as page:
            page.goto(path.as_uri())
            runs.append(page.evaluate(f"async () => {{ {PAINTED} {script} }}"))
    usable_ms, action_ms = np.median(runs, axis=0)
    return f"{path.stat().st_size / 1e6:.1f}", f"{usable_ms / 1000:.2f}", f"{action_ms:.0f}"


def pages(bench: Bench) -> Table:
    small = inputs.scan_file(bench.data, bench.scratch / "small.nii.gz")
    large = inputs.scan_file(bench.data, bench.scratch / "large.nii.gz", inputs.LARGE)
    results = {
        "a DICOM study with lesions, and RTSTRUCT": segment(bench.data / inputs.STUDY, lesion_models="starter"),
        "a NIfTI T2, 384 × 384 × 21": segment(small),
        "a NIfTI T2, 1024 × 1024 × 60": segment(large),
    }
    yield f"median of {RUNS}", "writing, s", "page, MB", "usable after, s", "a slice or a sort, ms"
    with chromium(shutil.which("chromium")) as browser:
        for number, (name, result) in enumerate(results.items()):
            runs = [timed(result.save, bench.scratch / f"{number}-{run}", number == 0) for run in range(RUNS)]
            folder, seconds = runs[0][1], np.median([seconds for seconds, _ in runs])
            yield name, f"{seconds:.2f}", *browsing(browser, folder / "report.html", USE_REPORT)

        report, random = result.findings, np.random.default_rng(0)
        cases = inputs.copies(folder, bench.scratch / "cohort", CASES)
        reports = [
            report.but(case=case.name, volumes_ml=report.volumes_ml.but(gland=random.uniform(20, 99))) for case in cases
        ]
        runs = [timed(index_page, reports) for _ in range(RUNS)]
        (index := bench.scratch / "cohort/index.html").write_text(runs[0][1], "utf-8")
        seconds = np.median([seconds for seconds, _ in runs])
        yield f"the index of {CASES:,} cases", f"{seconds:.2f}", *browsing(browser, index, USE_INDEX)


TABLES = {"pages": pages}
