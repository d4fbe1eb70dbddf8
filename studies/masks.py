"""Reading masks and checking that they hold what their name promises."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from zonehop.studies.case import Case
from zonehop.studies.dicom.segmentations import dicom_segments, find_segmentation, read_dicom_masks
from zonehop.studies.errors import InputError
from zonehop.studies.image_files import image_suffix
from zonehop.studies.labels import MaskKind, Zone
from zonehop.studies.segments import Segment, assemble, kinds_among
from zonehop.studies.slicer import read_slicer_masks, slicer_segments
from zonehop.studies.sources import MaskSource, read_volume
from zonehop.studies.volume import Grid, Volume, bounding_box

MOST_LABELS = 100
StoredMask = tuple[MaskSource | None, MaskKind]


def _segments_of(source: MaskSource) -> tuple[Path | None, list[Segment]]:
    """The file that holds a source's named segments, and those; none for a plain mask."""
    if not isinstance(source, Path):
        return None, []
    if image_suffix(source):
        return source, slicer_segments(source)
    return (found := find_segmentation(source)), dicom_segments(found) if found else []


def named_kinds(path: Path) -> list[MaskKind]:
    """The kinds of mask that a file's own segment names or codes make up; none if it has no named segments."""
    _, segments = _segments_of(path)
    # With a segment that cannot be placed, reading any kind says so.
    return kinds_among(segments) or [MaskKind.LESIONS] * (
        len(segments) > 1 or bool(segments and not image_suffix(path))
    )


def read_stored_mask(path: MaskSource, kind: MaskKind, grid: Grid | None = None) -> Volume:
    """A plain mask's values as they are stored, or else one kind of mask from its named segments.

    Those may be in a .seg.nrrd, a DICOM SEG or an RTSTRUCT, whose contours are best filled on the scan's `grid`.
    """
    file, segments = _segments_of(path)
    if file and segments:
        return assemble(
            kind, segments, read_slicer_masks(file) if image_suffix(file) else read_dicom_masks(file, grid), file
        )
    volume = read_volume(path, is_scan=False)
    if volume.array.ndim != 3:
        raise InputError(f"{path} has {volume.array.shape[3]} channels; give a mask with one label in each voxel.")
    return volume


def as_labels(volume: Volume, source: object) -> Volume:
    """Whole, non-negative labels, whatever type stores them."""
    array = volume.array
    if array.dtype.kind == "f":
        if has_fractions(array):
            raise InputError(f"{source} holds fractions, so it is not a mask; threshold it first.")
        array = np.nan_to_num(array).round()
    if array.min(initial=0) < 0:
        raise InputError(f"{source} holds negative values, so it is not a mask; check the path.")
    if array.max(initial=0) > MOST_LABELS and len(np.unique(array[::2, ::2])) > MOST_LABELS:
        raise InputError(
            f"{source} holds over {MOST_LABELS} different values, so it is a scan, not a mask; check the path."
        )
    return Volume(array.astype(np.min_scalar_type(int(array.max(initial=0))), copy=False), volume.affine)


def has_fractions(array: np.ndarray) -> bool:
    """Whether an array holds values that are no whole numbers, and so no labels."""
    return array.dtype.kind == "f" and bool((np.abs(array - array.round()) > 1e-3).any())


def read_mask_on(source: MaskSource, grid: Grid, kind: MaskKind) -> Volume:
    """A mask's whole labels, moved onto `grid`."""
    mask = as_labels(read_stored_mask(source, kind, grid), source)
    moved = mask.resampled(grid, nearest=True)
    if mask.array.any() and not moved.array.any():
        raise InputError(f"{source} lies outside its scan; check that the two belong together.")
    return moved


def as_zones(mask: Volume, source: object, values: tuple[int, int] | None, option: str = "--zone-order") -> Volume:
    """A mask whose PZ and TZ are stored as `values`, in the project's own values.

    Where nobody has said what the values mean, the anatomy must bear the project's convention out.
    """
    if isinstance(source, Path) and named_kinds(source):
        return mask  # its segments' names have said
    pz, tz = values or (Zone.PZ, Zone.TZ)
    zones = (mask.array == pz) * np.uint8(Zone.PZ) + (mask.array == tz) * np.uint8(Zone.TZ)
    if np.count_nonzero(zones) != np.count_nonzero(mask.array):
        stray = mask.array[zones == Zone.OUTSIDE].max()
        raise InputError(f"{source} holds the value {stray}; a zone mask has only {pz} (PZ) and {tz} (TZ).")
    if values is None and pz_is_in_front(Volume(zones, mask.affine)):
        raise InputError(
            f"{source} has label 1 in front of label 2, so it seems to use 1 = TZ, 2 = PZ; "
            f"say so with {option} tz-pz, or overrule this with {option} pz-tz."
        )
    return Volume(zones, mask.affine)


def pz_is_in_front(zones: Volume) -> bool:
    """Whether the PZ's centre lies in front of the TZ's, as it does when their labels are swapped."""
    zones = zones.crop(bounding_box(zones.array))
    pz, tz = (np.argwhere(zones.array == zone) for zone in (Zone.PZ, Zone.TZ))
    if not (len(pz) and len(tz)):
        return False
    return bool(zones.grid.to_world(pz.mean(axis=0))[1] > zones.grid.to_world(tz.mean(axis=0))[1])


def read_zones(source: MaskSource, grid: Grid, values: tuple[int, int] | None) -> Volume:
    """A mask of both zones on `grid`, in the project's own values. `values` are as for `as_zones`."""
    mask = read_mask_on(source, grid, MaskKind.ZONES)
    near = mask.array[bounding_box(mask.array)]
    if not (marked := near[near > 0]).size or marked.min() == marked.max():
        raise InputError(
            f"{source} {'holds one label only' if marked.size else 'is empty'}, and a zone mask has 1 = PZ and 2 = TZ; "
            "an outline of the whole gland goes with --gland, or in the `gland` column."
        )
    return as_zones(mask, source, values)


def read_anatomy(case: Case, grid: Grid) -> Volume:
    """A case's true anatomy on `grid`, as channels: PZ and TZ where it has zones, else the gland."""
    if case.zones:
        zones = read_zones(case.zones, grid, case.zone_values).array
        return Volume(np.stack([zones == Zone.PZ, zones == Zone.TZ], axis=-1), grid.affine)
    assert case.gland
    return Volume(read_gland(case.gland, grid).array[..., None] > 0, grid.affine)


def read_gland(source: MaskSource, grid: Grid) -> Volume:
    """A gland mask of 0 and 1 on `grid`. Every label counts as gland."""
    gland = read_mask_on(source, grid, MaskKind.GLAND).array > 0
    if not gland.any():
        raise InputError(f"{source} is empty; outline the gland in it, or remove it.")
    return Volume(gland.view(np.uint8), grid.affine)


def read_together(truth: StoredMask, *others: StoredMask) -> tuple[Grid, list[Volume]]:
    """The truth's whole grid, and every mask on its voxels, in a box that holds all that any of them marks.

    A mask without a path is empty.
    """
    assert truth[0]
    # Contours have no voxels of their own, so they take those of an image that they are compared with.
    images = (path for path, _ in others if isinstance(path, Path) and image_suffix(path))
    like = None if not isinstance(truth[0], Path) or image_suffix(truth[0]) else next(images, None)
    first = read_stored_mask(truth[0], truth[1], read_volume(like, is_scan=False).grid if like else None)
    whole, parts = first.grid, [_marked_part(first)]
    for path, kind in others:
        volume = read_stored_mask(path, kind, whole) if path else Volume(np.zeros((0, 0, 0), np.uint8), whole.affine)
        if path and not whole.overlaps(volume.grid):
            raise InputError(f"{path} and {truth[0]} share no space; check that they are of the same scan.")
        parts.append(_marked_part(volume))
    corners = [part.grid.corners_mm() for part in parts if part.array.size] or [whole.to_world(np.zeros((1, 3)))]
    grid = whole.around(np.concatenate(corners))
    return whole, [part.pasted(grid, nearest=True) for part in parts]


def _marked_part(volume: Volume) -> Volume:
    return volume.crop(bounding_box(volume.array > 0 if volume.array.dtype.kind == "f" else volume.array))
