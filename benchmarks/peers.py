"""Every anatomy model and TAPS, on the same scans, one after the other."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from benchmarks.bench import BASELINES, PSHOPS, Bench
from benchmarks.tables import Table
from benchmarks.timing import ZONEHOP, gaps_between, python_of, run_process
from zonehop.metrics.overlap import dice
from zonehop.studies.case import Case
from zonehop.studies.image_files import read_image_file
from zonehop.studies.masks import read_anatomy

SCANS = 12
TAPS_LOOP = """
import sys, taps
for number, scan in enumerate(sys.argv[2:]):
    taps.segment(scan, f"{sys.argv[1]}/{number}.nii.gz", None, "cpu", exact=True)
"""


def side_by_side(bench: Bench) -> Table:
    """Each process takes one scan more than is counted, so that all the times are warm."""
    people = bench.drawn_by_people
    cases = [people[index] for index in np.linspace(0, len(people) - 1, SCANS).round().astype(int)]
    runs = {f"`{preset}`": _ours(preset, cases, bench) for preset in (*PSHOPS, *BASELINES)}
    runs["TAPS"] = _taps(cases, bench)
    yield "model", "n", "gland Dice", "mean seconds", "slowest", "times `default`'s", "GB"
    for name, (scores, seconds, gigabytes) in runs.items():
        ratio = seconds.sum() / runs["`default`"][1].sum()
        figures = f"{np.mean(scores):.3f}", f"{seconds.mean():.2f}", f"{seconds.max():.2f}", f"{ratio:.1f}"
        yield name, len(seconds), *figures, f"{gigabytes:.2f}"


def _ours(preset: str, cases: list[Case], bench: Bench) -> tuple[list[float], np.ndarray, float]:
    """The Dice is the cross-validation's; any fold's model takes the same time."""
    run, output = bench.crossvalidated(preset), bench.scratch / preset
    model = run.folder / "fold_0/model.pt"
    scans = [case.t2 for case in (bench.cases[-1], *cases)]
    _, gigabytes = run_process(*ZONEHOP, "segment", *scans, "--model", model, "-o", output)
    scores = [run.dice()[case.name] for case in cases]
    return scores, gaps_between(output.glob("*/report.json")), gigabytes


def _taps(cases: list[Case], bench: Bench) -> tuple[list[float], np.ndarray, float]:
    scans = [case.t2 for case in (bench.cases[-1], *cases)]
    _, gigabytes = run_process(python_of("taps"), "-c", TAPS_LOOP, bench.scratch, *scans)
    masks = [bench.scratch / f"{number}.nii.gz" for number in range(len(scans))]
    return list(map(_gland_dice, masks[1:], cases)), gaps_between(masks), gigabytes


def _gland_dice(path: Path, case: Case) -> float:
    mask = read_image_file(path)
    return dice(mask.array > 0, read_anatomy(case, mask.grid).array.max(axis=-1))


TABLES = {"peers": side_by_side}
