"""Where a gland lies, and how large it is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from zonehop.transforms.lattice import Lattice

SPREAD_RANGE_MM = (5.0, 25.0)  # balls of 6 to 730 ml
USUAL_SPREAD_MM = np.array([11.0, 9.0, 9.5])
BALL_RADIUS = 5**0.5  # in the standard deviations of its voxels


@dataclass(frozen=True, kw_only=True)
class Jitter:
    """In training, the error given to the true gland's pose."""

    centre: float = 0.0  # in its spreads
    size: float = 0.0  # in the logarithm of its spreads


@dataclass(frozen=True, eq=False)
class Pose:
    """The gland's centroid and its standard deviation along each axis."""

    centre_mm: np.ndarray
    spread_mm: np.ndarray
    odds: float = 1.0  # against the likeliest place in the scan

    @classmethod
    def of(cls, gland: torch.Tensor, lattice: Lattice) -> Pose:
        """The pose of an (x, y, z) soft mask."""
        centroid, spread = (value.double().numpy() for value in centroid_and_spread(gland))
        return cls(lattice.place_mm(centroid), (spread * lattice.spacing_mm).clip(*SPREAD_RANGE_MM))

    def jittered(self, jitter: Jitter, random: np.random.Generator, strength: float = 1.0) -> Pose:
        """This pose as an earlier pass might have estimated it."""
        shift = random.normal(0, jitter.centre, 3) * (0.5, 1, 1)  # symmetry pins down the midline
        growth = (random.normal(0, jitter.size, 3) + random.normal(0, jitter.size)) / 2**0.5
        return Pose(self.centre_mm + strength * shift * self.spread_mm, self.spread_mm * np.exp(strength * growth))

    def surroundings(self, scan: Lattice, margin_mm: float) -> tuple[tuple[slice, ...], Lattice]:
        """The part of the scan within `margin_mm` of a ball of this pose: its box, and its lattice."""
        return scan.cropped(self.centre_mm, BALL_RADIUS * self.spread_mm + margin_mm)


def centroid_and_spread(gland: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """A soft mask's centre and its standard deviation along each axis, in voxels."""
    centroid, spread = torch.empty(2, 3)
    for axis, others in enumerate([(1, 2), (0, 2), (0, 1)]):
        mass = gland.sum(dim=others) + 1e-4
        mass, position = mass / mass.sum(), torch.arange(len(mass))
        centroid[axis] = (mass * position).sum()
        spread[axis] = ((mass * (position - centroid[axis]).square()).sum() + 1 / 12).sqrt()
    return centroid, spread
