"""Whether `ok` means right. Each scan is outlined and judged by the fold that never saw its patient."""

from __future__ import annotations

import time
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.bench import Bench
from benchmarks.robustness import Scan
from benchmarks.spoiled import SPOILS, turned
from benchmarks.tables import Table
from zonehop import InputError, bundle, segment
from zonehop.metrics.overlap import dice
from zonehop.reports.checks import check_anatomy
from zonehop.studies.labels import Zone
from zonehop.studies.masks import read_anatomy
from zonehop.studies.volume import Volume
from zonehop.transforms.metatensors import to_volumes
from zonehop.workflows.judged_outlines import likenesses_of
from zonehop.workflows.segment import Segmentation

POOR_DICE = 0.8
STATUSES = ("ok", "check", "failed")


def expected_dice(bench: Bench) -> Table:
    run = bench.crossvalidated()
    yield (
        "structure",
        "masks",
        "n",
        "rank correlation",
        "with size held equal",
        "mean expected",
        "mean true",
        "mean error",
    )
    for structure in ("gland", "pz"):
        drawn = run.dice(structure)
        for masks, true in (("drawn by people", drawn), ("all", drawn | run.dice(structure, anatomy_by="model"))):
            reports, scores = list(map(run.report, true)), np.array(list(true.values()))
            expected = np.array([report["expected_dice"][structure] for report in reports])
            ranks = stats.spearmanr(np.c_[expected, scores, [report["volumes_ml"]["gland"] for report in reports]])
            inverse = np.linalg.inv(ranks.statistic)
            partial = -inverse[0, 1] / np.sqrt(inverse[0, 0] * inverse[1, 1])
            means = (f"{one.mean():.3f}" for one in (expected, scores, np.abs(expected - scores)))
            yield structure, masks, len(true), f"{ranks.statistic[0, 1]:.2f}", f"{partial:.2f}", *means


def unspoiled_scans(bench: Bench) -> Table:
    run = bench.crossvalidated()
    scores = run.dice() | run.dice(anatomy_by="model")
    yield "gland Dice", "n", *STATUSES
    for name, is_poor in ((f"under {POOR_DICE}", True), (f"{POOR_DICE} or more", False)):
        yield _counted(name, [run.report(case)["status"] for case in scores if (scores[case] < POOR_DICE) == is_poor])


def spoiled_scans(bench: Bench) -> Table:
    run, statuses = bench.crossvalidated(), {name: [] for name in SPOILS}  # type: ignore[var-annotated]
    for seed, case in enumerate(sorted(bench.drawn_by_people, key=lambda case: run.fold_of(case.name))):
        scan = Scan.of(case, seed)
        for name, spoil in SPOILS.items():
            statuses[name].append(_status(_segmented(spoil(scan), model=run.fold_of(case.name) / "model.pt")))
    statuses["other organs, by the shipped model"] = [
        _status(_segmented(one)) for one in bench.data.glob("other-organs/*")
    ]
    yield "scan", "n", *STATUSES
    yield from map(_counted, statuses, statuses.values())


def turned_scans(bench: Bench) -> Table:
    run, statuses, changes = bench.crossvalidated(), [], []
    for seed, case in enumerate(sorted(bench.cases, key=lambda case: run.fold_of(case.name))):
        scan = Scan.of(case, seed)
        statuses.append(_status(result := _segmented(turned(scan), model=run.fold_of(case.name) / "model.pt")))
        if case.zones and result and result.zones:
            truth, by = read_anatomy(case, scan.t2.grid).array, case.columns["anatomy_by"]
            changes += [
                dice(result.zones.array == zone, truth[..., zone - 1])
                - run.dice(zone.name.lower(), anatomy_by=by)[case.name]
                for zone in (Zone.PZ, Zone.TZ)
            ]
    yield "n", *STATUSES, "n with zones", "largest change in a zone's Dice"
    yield *_counted("", statuses)[1:], len(changes) // 2, f"{max(changes, key=abs):+.3f}"


def _segmented(t2: Volume | Path, **options: Path) -> Segmentation | None:
    try:
        return segment(t2, **options)
    except InputError:
        return None


def _status(result: Segmentation | None) -> str:
    return result.report["status"] if result else "failed"


def _counted(name: str, statuses: list[str]) -> tuple[str | int, ...]:
    return name, len(statuses), *(Counter(statuses)[status] for status in STATUSES)


def judging_time(bench: Bench) -> Table:
    steps, seconds = bundle.load_steps("anatomy"), []
    for case in bench.cases[::5]:
        t2 = Scan.of(case, 0).t2
        [labels] = to_volumes(steps({"image": t2})["pred"])
        started = time.perf_counter()
        likenesses_of(t2, labels, steps.network.judges)
        judged = time.perf_counter()
        check_anatomy(t2, labels, None)
        seconds.append((judged - started, time.perf_counter() - judged))
    yield f"seconds (n = {len(seconds)})", "median", "most"
    for name, each in zip(("the likeness", "all checks of the scan and its gland"), np.transpose(seconds), strict=True):
        yield name, f"{np.median(each):.3f}", f"{each.max():.3f}"


TABLES = {
    "expected-dice": expected_dice,
    "unspoiled": unspoiled_scans,
    "spoiled": spoiled_scans,
    "turned": turned_scans,
    "judging-time": judging_time,
}
