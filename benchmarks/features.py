"""What each feature costs, warm and from file to file, on a small scan and a large one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.tables import Table
from benchmarks.timing import timed
from zonehop import InputError, segment, segment_many
from zonehop.networks.pshop.likeness import Turn
from zonehop.studies.image_files import nifti_bytes, read_image_file
from zonehop.studies.volume import Volume

RUNS = 3


def features(bench: Bench) -> Table:
    shapes = {"384 × 384 × 21": None, "1024 × 1024 × 60": inputs.LARGE}
    columns = [_seconds(bench.data, bench.scratch / str(n), shape) for n, shape in enumerate(shapes.values())]
    yield f"seconds, median of {RUNS}", *shapes
    for name in columns[0]:
        yield name, *(f"{column[name]:.2f}" for column in columns)


def _seconds(data: Path, folder: Path, shape: tuple[int, ...] | None) -> dict[str, float]:
    path = inputs.scan_file(data, folder / "t2.nii.gz", shape)
    scan, zones = read_image_file(path), segment(path).zones
    assert zones

    def saved(name: str, array: np.ndarray, affine: np.ndarray = scan.affine) -> Path:
        (file := folder / f"{name}.nii.gz").write_bytes(nifti_bytes(Volume(array, affine)))
        return file

    turned = saved("turned", scan.array, Turn(quarters=2).of_affine(scan.affine))
    beside = saved("beside", scan.array[: len(scan.array) // 3])
    drawn, edit = saved("zones", zones.array), saved("edit", np.roll(zones.array, 3, axis=0))
    lesions = saved("lesions", (zones.array == 1).view(np.uint8))

    def refuse(_: Path) -> None:
        with contextlib.suppress(InputError):
            segment(beside)
            raise AssertionError("It found a prostate beside the gland.")

    def correct(output: Path) -> None:
        (output / "t2/zones.nii.gz").write_bytes(edit.read_bytes())
        assert segment_many(path, output)[0]["edited"]

    steps: dict[str, Callable[[Path], object]] = {
        "an upright scan": lambda output: segment_many(path, output),
        "a rerun with nothing to do": lambda output: segment_many(path, output),
        "a rerun after a correction": correct,
        "given zones and lesions": lambda output: segment(path, zones=drawn, lesions=lesions).save(output / "given"),
        "a turned scan": lambda output: segment_many(turned, output),
        "refusing a scan without a prostate": refuse,
    }
    runs = [[timed(step, folder / f"out{run}")[0] for step in steps.values()] for run in range(RUNS)]
    return dict(zip(steps, np.median(runs, axis=0), strict=True))


def whole_studies(bench: Bench) -> Table:
    first, *_ = studies = sorted(bench.data.glob("dicom/ProstateX-*"))
    segment_many(first, bench.scratch / "warm")
    seconds = [timed(lambda one: segment_many(one, bench.scratch / "out", rtstruct=True), one)[0] for one in studies]
    yield "studies", "median seconds", "slowest"
    yield len(seconds), f"{np.median(seconds):.2f}", f"{max(seconds):.2f}"


TABLES = {"features": features, "whole-study": whole_studies}
