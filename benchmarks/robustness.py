"""Scans changed as real ones differ, each outlined by a model that never saw that patient."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from benchmarks.bench import Bench
from benchmarks.tables import Table
from zonehop import bundle
from zonehop.metrics.overlap import dice
from zonehop.studies.case import Case
from zonehop.studies.masks import read_anatomy
from zonehop.studies.morphology import voxels_of
from zonehop.studies.sources import read_scan
from zonehop.studies.volume import Grid, Volume
from zonehop.transforms.metatensors import to_volumes


@dataclass(frozen=True)
class Scan:
    """Its axes run to the right, to the front and to the head."""

    t2: Volume
    gland: Volume
    random: np.random.Generator

    @classmethod
    def of(cls, case: Case, seed: int) -> Scan:
        assert case.t2
        t2 = read_scan(case.t2)
        t2 = t2.resampled(t2.grid.upright(), nearest=True)
        gland = Volume(read_anatomy(case, t2.grid).array.max(axis=-1).view(np.uint8), t2.affine)
        return cls(t2, gland, np.random.default_rng(seed))

    def framed(self, size_mm: np.ndarray, offset_mm: np.ndarray) -> Volume:
        """A new field of view on the same voxels, with the gland `offset_mm` from its centre."""
        spacing_mm = self.t2.grid.spacing_mm
        starts = (voxels_of(self.gland.array).mean(axis=0) - (offset_mm + size_mm / 2) / spacing_mm).round()
        stops = starts + (size_mm / spacing_mm).round()
        box = tuple(map(slice, starts.astype(int).tolist(), stops.astype(int).tolist()))
        return self.t2.resampled(self.t2.grid.crop(box), nearest=True)


def _with_field(width_mm: float, scan: Scan) -> Volume:
    return scan.framed(np.array([width_mm, width_mm, scan.t2.grid.size_mm[2] + 40]), np.zeros(3))


def _padded_with_noise(scan: Scan) -> Volume:
    padded = _with_field(350, scan)
    air = scan.random.rayleigh(0.03 * scan.t2.array.mean(), padded.array.shape).astype(np.float32)
    return Volume(np.where(padded.array == 0, air, padded.array), padded.affine)


def _off_centre(axis: int, scan: Scan) -> Volume:
    """The field of view moves, and grows only as far as it must to hold the gland."""
    size_mm, extent_mm = scan.t2.grid.size_mm, np.ptp(voxels_of(scan.gland.array), axis=0) * scan.t2.grid.spacing_mm
    size_mm[axis] = max(size_mm[axis], extent_mm[axis] + 90)
    return scan.framed(size_mm, np.eye(3)[axis] * scan.random.choice((-40, 40)))


def _with_slices(thickness_mm: float, scan: Scan) -> Volume:
    grid = scan.t2.grid
    step = thickness_mm / grid.spacing_mm[2]
    to_old = np.diag([1, 1, step, 1])
    to_old[2, 3] = (step - 1) / 2
    # A thicker slice averages what it covers.
    averaged = ndimage.gaussian_filter1d(scan.t2.array, max((step**2 - 1) / 12, 1e-4) ** 0.5, axis=2)
    return Volume(averaged, grid.affine).resampled(
        Grid((*grid.shape[:2], int(grid.shape[2] / step)), grid.affine @ to_old)
    )


def _with_bias(scan: Scan) -> Volume:
    """Doubling every 50 mm, in a random direction."""
    direction = scan.random.normal(size=3)
    per_voxel = direction / np.linalg.norm(direction) * scan.t2.grid.spacing_mm / 50
    field = 2 ** np.tensordot(per_voxel, np.indices(scan.t2.grid.shape), 1)
    return Volume((scan.t2.array * field).astype(np.float32), scan.t2.affine)


def _with_gamma(gamma: float, scan: Scan) -> Volume:
    return Volume((scan.t2.array - scan.t2.array.min()) ** gamma, scan.t2.affine)


def _with_noise(scan: Scan) -> Volume:
    level = 0.15 * np.median(scan.t2.array[scan.gland.array > 0])
    real, imaginary = scan.random.normal(0, level, (2, *scan.t2.grid.shape)).astype(np.float32)
    return Volume(np.hypot(scan.t2.array + real, imaginary), scan.t2.affine)


CHANGES: dict[str, Callable[[Scan], Volume]] = {
    "none": lambda scan: scan.t2,
    "cropped to 90 mm": partial(_with_field, 90),
    "padded to 350 mm with zeros": partial(_with_field, 350),
    "padded to 350 mm with noise": _padded_with_noise,
    "40 mm to the left or right": partial(_off_centre, 0),
    "40 mm to the front or back": partial(_off_centre, 1),
    "40 mm to the head or feet": partial(_off_centre, 2),
    "slices of 1 mm": partial(_with_slices, 1),
    "slices of 5 mm": partial(_with_slices, 5),
    "a bias field that doubles every 50 mm": _with_bias,
    "contrast: gamma 0.5": partial(_with_gamma, 0.5),
    "contrast: gamma 2": partial(_with_gamma, 2),
    "Rician noise, 15% of the gland's median": _with_noise,
}


def dice_after(change: str, scan: Scan, anatomy: Callable) -> float:
    """On the changed scan's own grid."""
    [found] = to_volumes(anatomy({"image": CHANGES[change](scan)})["pred"])
    return dice(found.array > 0, scan.gland.resampled(found.grid, nearest=True).array > 0)


def changed_scans(bench: Bench) -> Table:
    run, scores = bench.crossvalidated(), []
    for seed, case in enumerate(sorted(bench.drawn_by_people, key=lambda case: run.fold_of(case.name))):
        scan, anatomy = Scan.of(case, seed), bundle.load_steps("anatomy", model=run.fold_of(case.name) / "model.pt")
        scores.append([dice_after(change, scan, anatomy) for change in CHANGES])
    yield f"change (n = {len(scores)})", "gland Dice", "mean change", "worst change"
    for change, after in zip(CHANGES, by_change := np.transpose(scores), strict=True):
        gains = after - by_change[0]
        yield change, f"{after.mean():.3f}", f"{gains.mean():+.3f}", f"{gains.min():+.3f}"


TABLES = {"robustness": changed_scans}
