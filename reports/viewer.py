"""What the pictures of a result show: the scans and masks around the gland, as a radiologist sees them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from zonehop.studies.dicom.series import Series
from zonehop.studies.dicom.stacking import stack
from zonehop.studies.diffusion import in_usual_adc_units
from zonehop.studies.file_names import SEQUENCES
from zonehop.studies.labels import Zone
from zonehop.studies.study import Study
from zonehop.studies.volume import Grid, Volume, bounding_box

LEAST_FIELD_MM = 100
MARGIN_MM = 15
MOST_VOXELS = 3_500_000  # 0.27 mm pixels on 25 slices; a finer scan is shown with larger pixels
BRIGHTEST = 3.0  # times the gland's median
COLOURS = {"gland": "#80ed99", "pz": "#4cc9f0", "tz": "#ffd166", "lesions": "#ff4d6d"}


def rgb(structure: str) -> list[int]:
    """A structure's colour, from 0 to 255."""
    return list(bytes.fromhex(COLOURS[structure][1:]))


@dataclass(frozen=True)
class Viewer:
    """The part of a result that is shown.

    Attributes:
        grid: the T2's voxels around the gland. Its axes run to the patient's left, to the back and to the head.
        scans: each sequence's own voxels there; the ADC in 10⁻⁶ mm²/s.
        windows: the values that each sequence shows as black and as white.
        masks: on `grid`, 1 within the gland and each zone, and each lesion's number; keyed as `COLOURS` is.
        slice_names: what a reader's own viewer calls each axial slice of the T2.
    """

    grid: Grid
    scans: dict[str, Volume]
    windows: dict[str, tuple[float, float]]
    masks: dict[str, np.ndarray]
    slice_names: list[str]

    @classmethod
    def of(cls, study: Study, gland: Volume, zones: Volume | None, lesions: Volume | None) -> Viewer:
        """The view of a result. The masks are on the T2's grid."""
        grid = _view_of(np.logical_or(gland.array, lesions.array) if lesions else gland.array, gland.grid)
        masks = {"gland": _labels_on(grid, gland) > 0}
        if zones:
            labels = _labels_on(grid, zones)
            masks |= {zone.name.lower(): labels == zone for zone in (Zone.PZ, Zone.TZ)}
        if lesions:
            masks["lesions"] = _labels_on(grid, lesions)
        scans, windows = {}, {}
        for name in SEQUENCES:
            if name in study.scans and study.scans[name].grid.overlaps(grid):
                scan = _seen_from(grid, study.scans[name])
                inside = gland.pasted(scan.grid, nearest=True).array > 0
                scans[name] = Volume(in_usual_adc_units(scan.array, inside), scan.affine) if name == "adc" else scan
                windows[name] = _window(scans[name].array, inside)
        return cls(grid, scans, windows, masks, _slice_names(study, grid))

    def key_voxel(self, lesion: int | None = None) -> tuple[int, int, int]:
        """The middle of a lesion's widest slice, or else of the gland's."""
        mask = self.masks["lesions"] == lesion if lesion else self.masks["gland"]
        z = int(np.count_nonzero(mask, axis=(0, 1)).argmax())
        if not len(pixels := np.argwhere(mask[..., z])):  # larger pixels can miss a speck
            return self.grid.shape[0] // 2, self.grid.shape[1] // 2, z
        x, y = pixels[np.linalg.norm(pixels - pixels.mean(axis=0), axis=1).argmin()].tolist()
        return x, y, z


def _view_of(mask: np.ndarray, t2: Grid) -> Grid:
    size_mm, is_in_plane = t2.crop(bounding_box(mask)).size_mm, t2.anatomical_axes() < 2
    field_mm = max(LEAST_FIELD_MM, size_mm[is_in_plane].max() + 2 * MARGIN_MM)
    margin_mm = np.where(is_in_plane, (field_mm - size_mm) / 2, MARGIN_MM)
    near = t2.crop(bounding_box(mask, np.ceil(margin_mm / t2.spacing_mm))).upright()
    step = math.ceil(math.sqrt(math.prod(near.shape) / MOST_VOXELS))
    to_near = np.diag([-step, -step, 1, 1])
    to_near[:2, 3] = np.subtract(near.shape[:2], 1)
    return Grid((*(math.ceil(n / step) for n in near.shape[:2]), near.shape[2]), near.affine @ to_near)


def _labels_on(grid: Grid, mask: Volume) -> np.ndarray:
    return mask.crop(bounding_box(mask.array)).pasted(grid, nearest=True).array


def _seen_from(grid: Grid, scan: Volume) -> Volume:
    near = scan.crop(scan.grid.box_around(grid.corners_mm()))
    return near if near.array.size <= MOST_VOXELS else scan.resampled(grid)


def _window(scan: np.ndarray, gland: np.ndarray) -> tuple[float, float]:
    """White lies above the gland's brightest tissue, which on a T2 is the PZ."""
    low, most, high = np.percentile(scan[::3, ::3], (0.5, 75, 99.5)).tolist()
    if (inside := scan[::2, ::2][gland[::2, ::2]]).size:
        median, brightest = np.percentile(inside, (50, 99.9)).tolist()
        # Beside an endorectal coil, the brightest tissue in sight would leave the gland black.
        # And an outline that strayed into air must not turn `most` of the picture white.
        high = max(min(high, low + BRIGHTEST * (median - low)), low + 1.05 * (brightest - low), most)
    return low, high if high > low else low + 1


def _slice_names(study: Study, grid: Grid) -> list[str]:
    axis = int(study.t2.grid.anatomical_axes().argmax())
    points_mm = grid.to_world(np.array([(0, 0, z) for z in range(grid.shape[2])]))
    indices = study.t2.grid.to_index(points_mm)[:, axis].round().astype(int).tolist()
    if isinstance(series := study.sources["t2"], Series) and axis == 2:
        numbers = [frame.number for frame in stack(series)[0]]
        if None not in numbers and len(set(numbers)) == len(numbers):
            return [f"Image {numbers[index]}" for index in indices]
    return [f"Slice {index + 1}" for index in indices]
