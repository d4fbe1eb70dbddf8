"""A gland and the scan around it, in one small and upright form for whatever judges the two."""

from __future__ import annotations

from dataclasses import dataclass

import nibabel
import numpy as np

from zonehop.studies.volume import Volume, bounding_box


@dataclass(frozen=True)
class Surroundings:
    """Part of a scan, whose axes run to the right, to the front and to the head. It never reaches past the scan."""

    image: np.ndarray
    gland: np.ndarray
    spacing_mm: np.ndarray

    @classmethod
    def of(cls, t2: Volume, gland: Volume, margin_mm: float | tuple[float, ...], voxel_mm: float) -> Surroundings:
        """The box within `margin_mm` of a gland, keeping as few voxels as leaves none longer than `voxel_mm`."""
        turn, spacing_mm = nibabel.io_orientation(t2.affine), t2.grid.upright().spacing_mm.round(4)
        steps = np.maximum(voxel_mm // spacing_mm, 1)
        sparse = tuple(slice(None, None, int(step)) for step in steps)
        image, mask = (nibabel.apply_orientation(volume.array, turn)[sparse] for volume in (t2, gland))
        box = bounding_box(mask, np.ceil(margin_mm / (steps * spacing_mm)))
        return cls(image[box].astype(np.float32, order="C"), np.ascontiguousarray(mask[box] > 0), steps * spacing_mm)
