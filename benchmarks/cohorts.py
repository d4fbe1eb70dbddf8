"""Training and segmenting many cases, and refining a model for a hospital that it has never seen."""

from __future__ import annotations

import shutil
from pathlib import Path

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.tables import Table
from benchmarks.timing import ZONEHOP, gaps_between, run_process, timed
from zonehop.studies.case import Case
from zonehop.workflows.training.refining import Refinery, mean_dice

HOSPITAL, CORRECTIONS = "HK", 5
TREE_STUDIES = 1000


def _table(cases: list[Case], count: int, folder: Path) -> Path:
    """`count` rows, cycling through the cases."""
    rows = [f"c{n},{c.t2},{c.gland or ''},{c.zones or ''}\n" for n, c in enumerate((cases * count)[:count])]
    (table := folder / f"{count}.csv").write_text("".join(["case,t2,gland,zones\n", *rows]))
    return table


def training(bench: Bench) -> Table:
    yield "cases", "seconds", "GB"
    few, many = len(bench.cases), 10 * len(bench.cases)
    for count, table in ((few, bench.data / "cases.csv"), (many, _table(bench.cases, many, bench.scratch))):
        seconds, gigabytes = run_process(*ZONEHOP, "train", "anatomy", table, "-o", bench.cache / f"{count}-cases.pt")
        yield count, f"{seconds:.0f}", f"{gigabytes:.1f}"


def scaling(bench: Bench) -> Table:
    yield "cases, with `--workers 2`", "seconds a case", "GB in all"
    people = bench.drawn_by_people
    for count in (len(people), 4 * len(people)):
        table, output = _table(people, count, bench.scratch), bench.scratch / "out"
        _, gigabytes = run_process(*ZONEHOP, "segment", table, "--workers", 2, "-o", output)
        yield count, f"{gaps_between(output.glob('*/report.json'))[1:].mean():.2f}", f"{gigabytes:.1f}"
        shutil.rmtree(output)


def tree(bench: Bench) -> Table:
    for patient, files in inputs.patients(bench.data, TREE_STUDIES):
        (folder := bench.scratch / "tree" / patient).mkdir(parents=True)
        for number, content in enumerate(files):
            (folder / f"{number}.dcm").write_bytes(content)
    command = *ZONEHOP, "segment", bench.scratch / "tree", "--workers", 2, "-o", bench.scratch / "out"
    yield f"{TREE_STUDIES:,} DICOM studies of {len(files)} files, with `--workers 2`", "seconds", "GB in all"
    for name in ("the first run", "a rerun with nothing to do"):
        seconds, gigabytes = run_process(*command)
        assert len(list(bench.scratch.glob("out/*/seg.dcm"))) == TREE_STUDIES
        yield name, f"{seconds:.0f}", f"{gigabytes:.1f}"


def refining(bench: Bench) -> Table:
    """Each half of the hospital's scans serves once as the corrections, and once as the test."""
    own = [case for case in bench.cases if case.site == HOSPITAL]
    base = bench.crossvalidated(by_site=True).fold_of(own[0].name) / "model.pt"
    first, last = own[:CORRECTIONS], own[CORRECTIONS:]
    yield "corrections", "the new model was", "gland Dice before", "after", "seconds"
    for name, corrections, unseen in (("the first five", first, last), ("the last five", last, first)):
        refinery = Refinery(base, bench.scratch / name)
        seconds, record = timed(refinery.refine, corrections)
        scores = (f"{mean_dice(model, unseen):.3f}" for model in (base, refinery.model))
        yield name, "accepted" if record["accepted"] else "rejected", *scores, f"{seconds:.0f}"


TABLES = {"refining": refining, "training": training, "cohort": scaling, "tree": tree}
