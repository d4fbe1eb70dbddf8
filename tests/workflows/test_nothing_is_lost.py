"""Runs, edits, option changes, failures and kills in a seeded random order lose no byte that the user wrote."""

import contextlib
import itertools
from pathlib import Path

import numpy as np
import pytest
from support import edit, report_of, rows_of, save

from zonehop.studies.discovery import find_cases
from zonehop.studies.errors import InputError
from zonehop.studies.options import with_options
from zonehop.studies.synthetic.phantom import make_phantom
from zonehop.studies.volume import Volume
from zonehop.workflows.anatomy_sources import GIVEN, Anatomy
from zonehop.workflows.cohort import Cohort
from zonehop.workflows.lesion_sources import Lesions
from zonehop.workflows.pipeline import Pipeline

PHANTOM = make_phantom(1, (48, 48, 12), (2.0, 2.0, 5.0))
MASKS = ("gland.nii.gz", "zones.nii.gz", "lesions.nii.gz")


class Kill(BaseException):
    """Stands for SIGKILL: once it is raised, no further change reaches the disk."""


class QuickAnatomy:
    """Instant in place of the model, and another model for each `shift`. A negative one fails."""

    def __init__(self, shift):
        self.shift = shift

    def __call__(self, study):
        if self.shift < 0:
            raise InputError("It failed.")
        zones = np.roll(PHANTOM.zones.array, self.shift, axis=0)
        return Anatomy(
            Volume(np.sign(zones), study.t2.affine), Volume(zones, study.t2.affine), GIVEN.but(preset="quick")
        )


def quick_lesions(study, anatomy):
    return Lesions(PHANTOM.lesions)


@contextlib.contextmanager
def killed_after(changes, monkeypatch):
    count = itertools.count()

    def mortal(method):
        def call(*arguments, **options):
            if next(count) >= changes:
                raise Kill
            return method(*arguments, **options)

        return call

    with monkeypatch.context() as patch, contextlib.suppress(Kill):
        for name in ("write_bytes", "replace", "rename", "unlink"):
            patch.setattr(Path, name, mortal(getattr(Path, name)))
        yield


@pytest.mark.parametrize("seed", range(6))
def test_no_order_of_events_loses_a_byte(seed, tmp_path, monkeypatch):
    random, output = np.random.default_rng(seed), tmp_path / "out"
    scans = [save(Volume(PHANTOM.t2.array + n, PHANTOM.t2.affine), tmp_path / f"in/p{n}.nii.gz") for n in range(2)]
    written = {}  # the user's latest content, by where they put it
    set_aside, serial = [], itertools.count(1)

    def run(shift=0, lesions=None):
        cases = [with_options(find_cases(scan), psa=float(random.integers(4, 7)))[0] for scan in scans]
        return Cohort(cases, Pipeline(QuickAnatomy(shift), lesions), output, rtstruct=random.random() < 0.3).run()

    def any_run():
        run(int(random.integers(-1, 3)), random.choice([None, quick_lesions]))

    def killed_run():
        with killed_after(random.integers(60), monkeypatch):
            any_run()

    def draw():
        path = output / f"p{random.integers(2)}" / random.choice(MASKS)
        save(PHANTOM.lesions if path.name == MASKS[2] else PHANTOM.zones, path)
        row, column = divmod(next(serial), 8)
        edit(path, lambda labels: np.where(((row, column, 6) == np.indices(labels.shape).T).all(-1).T, 1, labels))
        written[path] = path.read_bytes()

    def discard():
        if written:
            written.pop(path := random.choice(sorted(written)))
            path.unlink()

    def annotate():
        path = output / random.choice(["summary.csv", "index.html", "p0/report.json", "p1/report.html", "p0/mine.txt"])
        if path.exists() or path.suffix == ".txt":
            old = path.read_bytes() if path.exists() else b""
            path.write_bytes(old + (note := f"\nnote {next(serial)}.".encode()))
            set_aside.append(note)

    run()
    for _ in range(30):
        random.choice([any_run, any_run, killed_run, killed_run, draw, draw, discard, annotate])()
        assert {path: path.read_bytes() for path in written} == written
        everything = b"".join(path.read_bytes() for path in output.rglob("[!.]*") if path.is_file())
        assert [note for note in set_aside if note not in everything] == []
    assert "failed" not in [row["status"] for row in run()]
    assert [row["case"] for row in rows_of(output / "summary.csv")] == ["p0", "p1"]
    edited = {output / case / f"{kind}.nii.gz" for case in ("p0", "p1") for kind in report_of(output / case)["edited"]}
    assert edited == set(written)
