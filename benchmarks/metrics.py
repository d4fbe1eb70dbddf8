"""Whole evaluations, and single operations beside plain scipy."""

from __future__ import annotations

import numpy as np
import torch
from scipy import ndimage

from benchmarks.bench import Bench
from benchmarks.references import ball, refine_with_scipy
from benchmarks.tables import Table
from benchmarks.timing import ZONEHOP, run_process, timed
from zonehop.metrics.overlap import TOLERANCE_MM, tolerant_dice
from zonehop.studies.image_files import read_image_file
from zonehop.transforms import RefineZones

PAIRS = 5


def evaluating(bench: Bench) -> Table:
    masks = bench.data / "lesion-masks"
    names = sorted(path.name for path in (masks / "expert").iterdir())
    yield "lesion mask pairs, by zone, cold", "seconds", "GB"
    for count in (len(names), 1000):  # both hold the largest masks, which set the peak of memory
        folders = [bench.scratch / str(count) / part for part in ("model", "expert", "zones")]
        for folder in folders:
            folder.mkdir(parents=True)
            for number in range(count):
                (folder / f"p{number}.nii.gz").symlink_to(masks / folder.name / names[number % len(names)])
        arguments = *folders[:2], "--zones", folders[2], "-o", bench.scratch / f"out{count}"
        seconds, gigabytes = run_process(*ZONEHOP, "evaluate", *arguments)
        yield f"{count:,}", f"{seconds:.0f}", f"{gigabytes:.2f}"


def operations(bench: Bench) -> Table:
    yield "operation", "n", "milliseconds", "plain scipy", "times as fast"
    for name, measure in (("tolerant Dice", _tolerant_dice), ("`RefineZones`", _refine_zones)):
        ours, theirs = 1000 * np.transpose(measure(bench))
        yield name, len(ours), f"{ours.mean():.1f}", f"{theirs.mean():,.0f}", f"{theirs.sum() / ours.sum():,.0f}"


def _tolerant_dice(bench: Bench) -> list[tuple[float, float]]:
    masks, seconds = bench.data / "lesion-masks", []
    for path in sorted((masks / "expert").iterdir()):
        truth = read_image_file(path)
        # The smallest grids are the ones kindest to whole-volume dilation.
        if truth.array.shape[0] <= 384 and truth.array.any():
            pair = read_image_file(masks / "model" / path.name).array > 0, truth.array > 0
            if (pair[0] & pair[1]).any():
                structure = ball(TOLERANCE_MM, truth.grid.spacing_mm)
                dilations = sum(timed(ndimage.binary_dilation, mask, structure)[0] for mask in pair)
                seconds.append((timed(tolerant_dice, *pair, truth.grid.spacing_mm)[0], dilations))
        if len(seconds) == PAIRS:
            break
    return seconds


def _refine_zones(bench: Bench) -> list[tuple[float, float]]:
    zones = read_image_file(bench.data / "prostatex/0005_zones.nii.gz").array.astype(np.uint8)
    ours, refined = timed(RefineZones(), torch.from_numpy(zones)[None])
    theirs, expected = timed(refine_with_scipy, zones)
    np.testing.assert_array_equal(refined[0], expected)
    return [(ours, theirs)]


TABLES = {"evaluating": evaluating, "operations": operations}
