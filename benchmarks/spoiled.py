"""Scans that must not come out `ok`, made from good ones. Their axes run to the right, the front and the head."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.robustness import Scan
from zonehop.networks.pshop.likeness import TURNS
from zonehop.studies.morphology import voxels_of
from zonehop.studies.volume import Volume, bounding_box


def turned(scan: Scan) -> Volume:
    """In one of the seven wrong ways, and mirrored half the time, as transposing does. Only the affine changes."""
    affine = np.diag([scan.random.choice((-1, 1)), 1, 1, 1]) @ scan.t2.affine
    return Volume(scan.t2.array, TURNS[scan.random.integers(1, len(TURNS))].of_affine(affine))


def zeroed(axis: int, scan: Scan) -> Volume:
    """From the gland's middle to one end of the axis."""
    array, middle = scan.t2.array.copy(), round(voxels_of(scan.gland.array)[:, axis].mean())
    array.swapaxes(0, axis)[slice(middle, None) if scan.random.random() < 0.5 else slice(middle + 1)] = 0
    return Volume(array, scan.t2.affine)


def with_void(scan: Scan) -> Volume:
    """An implant's ball of noise, 45 mm in radius, that reaches a third of the way across the gland."""
    spacing_mm, inside = scan.t2.grid.spacing_mm, voxels_of(scan.gland.array)
    centre_mm = inside.mean(axis=0) * spacing_mm
    centre_mm[0] += scan.random.choice((-1, 1)) * (45 + np.ptp(inside[:, 0]) * spacing_mm[0] / 6)
    distance_mm = np.linalg.norm(np.moveaxis(np.indices(scan.t2.grid.shape), 0, -1) * spacing_mm - centre_mm, axis=-1)
    left = np.clip(0.5 + (distance_mm - 45) / 6, 0, 1)
    noise = scan.random.rayleigh(0.04 * np.median(scan.t2.array[scan.gland.array > 0]), left.shape)
    return Volume((left * scan.t2.array + (1 - left) * noise).astype(np.float32), scan.t2.affine)


def reordered(scan: Scan) -> Volume:
    """As when files named 1, 2, … 10, 11 are sorted as text, or the even slices are stored before the odd."""
    key = str if scan.random.random() < 0.5 else lambda number: number % 2
    order = np.array(sorted(range(1, scan.t2.grid.shape[2] + 1), key=key)) - 1  # type: ignore[arg-type]
    return Volume(scan.t2.array[..., order], scan.t2.affine)


def beside_the_gland(scan: Scan) -> Volume:
    """All that lies to one side of it, in front of it, or behind it."""
    axis, box = scan.random.integers(2), [slice(0, size) for size in scan.t2.grid.shape]
    gland = bounding_box(scan.gland.array)[axis]
    box[axis] = slice(0, gland.start) if scan.random.random() < 0.5 else slice(gland.stop, box[axis].stop)
    return scan.t2.crop(tuple(box))


SPOILS: dict[str, Callable[[Scan], Volume]] = {
    "upper or lower half replaced by zeros": partial(zeroed, 2),
    "left or right half replaced by zeros": partial(zeroed, 0),
    "an implant's void reaches the gland": with_void,
    "slices out of order": reordered,
    "cropped to beside the gland": beside_the_gland,
}
