"""The maps of a scan that a surface reads: brightness, texture and grain."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.nn.functional import grid_sample

from zonehop.transforms.lattice import Lattice, blur, regrid
from zonehop.transforms.threads import at_once

SMOOTH_VOXEL_MM = 2.0
GRAIN_MM = 2.5
# The entries of a symmetric matrix: xx, yy, zz, xy, xz and yz.
ROWS, COLUMNS = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]


@dataclass(frozen=True)
class Field:
    """Volumes that can be read anywhere. Edge voxels extend past them."""

    channels: torch.Tensor  # (channels, x, y, z)
    lattice: Lattice

    def at(self, points_mm: torch.Tensor, channels: slice = slice(None)) -> torch.Tensor:
        """(..., 3) points to (channels, ...) readings."""
        centre, size = torch.tensor(np.array([self.lattice.centre_mm, self.lattice.size_mm])).float()
        grid = ((points_mm - centre) * (2 / size)).flip(-1).reshape(1, 1, 1, -1, 3)
        readings = grid_sample(self.channels[None, channels], grid, padding_mode="border", align_corners=False)
        return readings.view(-1, *points_mm.shape[:-1])

    def to(self, dtype: torch.dtype) -> Field:
        """The same field in another precision."""
        return replace(self, channels=self.channels.to(dtype))


@dataclass(frozen=True)
class Appearance:
    """The maps of one scan that the profiles are read from."""

    brightness: Field
    smooth: Field  # coarse brightness, texture and, for a surface inside the gland, the gland
    grain: Field  # structure tensors: two entries for the slice, then six for the volume

    @classmethod
    def of(cls, image: torch.Tensor, scan: Lattice, gland: torch.Tensor | None = None) -> Appearance:
        """Compute them for a preprocessed (1, x, y, z) image and, for a surface inside it, its gland."""
        per_mm, spacing_mm = 1 / scan.spacing_mm, scan.spacing_mm.clip(min=SMOOTH_VOXEL_MM)
        coarse = Lattice(tuple(np.ceil(scan.size_mm / spacing_mm).astype(int).tolist()), spacing_mm, scan.centre_mm)

        def smoothed(volume: torch.Tensor, sigma_mm: float) -> torch.Tensor:
            return blur(regrid(volume, scan, coarse), sigma_mm / spacing_mm)

        def plain_maps() -> tuple[torch.Tensor, torch.Tensor]:
            detail = (image - blur(image, per_mm * (1.3, 1.3, 0.4))).abs()
            smooth = [smoothed(image, 2.3), smoothed(detail, 1.8), *([] if gland is None else [smoothed(gland, 3)])]
            return blur(image, per_mm * (0.6, 0.6, 0.9)), torch.cat(smooth)

        def grain_maps() -> tuple[torch.Tensor, torch.Tensor]:
            x, y = _slopes(blur(image, per_mm * (0.7, 0.7, 0)), scan, axes=2)
            in_slice = smoothed(torch.stack([x * x + y * y, x * x - y * y, 2 * x * y]), GRAIN_MM)
            slopes = _slopes(blur(regrid(image, scan, coarse), (0.5, 0.5, 0.3)), coarse, axes=3)
            in_volume = blur(slopes[ROWS] * slopes[COLUMNS], GRAIN_MM / spacing_mm)
            return in_slice[1:] / (in_slice[0] + 1e-5), in_volume / (in_volume[:3].sum(dim=0) + 1e-5)

        (brightness, smooth), grain = at_once(plain_maps, grain_maps)
        return cls(Field(brightness, scan), Field(smooth, coarse), Field(torch.cat(grain), coarse))

    def to(self, dtype: torch.dtype) -> Appearance:
        """The same maps in another precision."""
        return Appearance(self.brightness.to(dtype), self.smooth.to(dtype), self.grain.to(dtype))


def _slopes(image: torch.Tensor, lattice: Lattice, axes: int) -> torch.Tensor:
    """(1, x, y, z) to its (axes, x, y, z) gradient along the first axes, by central differences."""
    slopes = []
    for axis, size in enumerate(lattice.shape[:axes]):
        padded = torch.cat([image[0].narrow(axis, 0, 1), image[0], image[0].narrow(axis, size - 1, 1)], axis)
        slopes.append((padded.narrow(axis, 2, size) - padded.narrow(axis, 0, size)) / (2 * lattice.spacing_mm[axis]))
    return torch.stack(slopes)
