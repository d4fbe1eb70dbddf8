"""The shipped anatomy model and TAPS, on the same scans, one after the other."""

from __future__ import annotations

import numpy as np

from benchmarks.bench import Bench
from benchmarks.tables import Table
from benchmarks.timing import ZONEHOP, gaps_between, python_of, run_process

SCANS = 4
TAPS_LOOP = """
import sys, taps
for number, scan in enumerate(sys.argv[2:]):
    taps.segment(scan, f"{sys.argv[1]}/{number}.nii.gz", None, "cpu", exact=True)
"""


def side_by_side(bench: Bench) -> Table:
    """Each process takes one scan more than is counted, so that all the times are warm."""
    people = bench.drawn_by_people
    scans = [people[index].t2 for index in np.linspace(0, len(people) - 1, SCANS + 1).round().astype(int)]
    commands = {
        "zonehop": ([*ZONEHOP, "segment", *scans, "-o", bench.scratch / "ours"], "ours/*/report.json"),
        "TAPS": ([python_of("taps"), "-c", TAPS_LOOP, bench.scratch, *scans], "*.nii.gz"),
    }
    yield "model", "n", "mean seconds", "slowest", "times zonehop's", "GB"
    times = []
    for name, (command, last_files) in commands.items():
        _, gigabytes = run_process(*command)
        times.append(seconds := gaps_between(bench.scratch.glob(last_files)))
        ratio = seconds.sum() / times[0].sum()
        yield name, len(seconds), f"{seconds.mean():.2f}", f"{seconds.max():.2f}", f"{ratio:.0f}", f"{gigabytes:.2f}"


TABLES = {"peers": side_by_side}
