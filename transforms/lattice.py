"""Resampling and blurring between axis-aligned grids: one small matrix product for each axis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import torch

Kernel = Literal["linear", "lanczos"]
LANCZOS_LOBES = 3
WIDE_SIGMA = 3.0  # in voxels


@dataclass(frozen=True, eq=False)
class Lattice:
    """A box of voxels along a scan's own axes, placed in millimetres from the scan's centre."""

    shape: tuple[int, ...]
    spacing_mm: np.ndarray
    centre_mm: np.ndarray

    @classmethod
    def of_scan(cls, shape: Sequence[int], spacing_mm: Sequence[float] | np.ndarray) -> Lattice:
        """A whole scan's lattice."""
        return cls(tuple(shape), np.asarray(spacing_mm, dtype=float), np.zeros(3))

    @property
    def size_mm(self) -> np.ndarray:
        """Its length along each axis."""
        return self.spacing_mm * self.shape

    def positions_mm(self, axis: int) -> np.ndarray:
        """Its voxels' centres along one axis."""
        count = self.shape[axis]
        return self.centre_mm[axis] + (np.arange(count) - (count - 1) / 2) * self.spacing_mm[axis]

    def place_mm(self, indices: np.ndarray) -> np.ndarray:
        """The place of a voxel, given by fractional indices."""
        return self.centre_mm + (indices - (np.array(self.shape) - 1) / 2) * self.spacing_mm

    def transposed(self) -> Lattice:
        """The same lattice with its axes in reverse order."""
        return Lattice(self.shape[::-1], self.spacing_mm[::-1], self.centre_mm[::-1])

    def indices_in(self, other: Lattice) -> np.ndarray:
        """The 4 × 4 matrix that takes this lattice's voxel indices to `other`'s."""
        matrix = np.diag([*(self.spacing_mm / other.spacing_mm), 1.0])
        shift_mm = [self.positions_mm(axis)[0] - other.positions_mm(axis)[0] for axis in range(3)]
        matrix[:3, 3] = shift_mm / other.spacing_mm
        return matrix

    def cropped(self, centre_mm: np.ndarray, reach_mm: np.ndarray) -> tuple[tuple[slice, ...], Lattice]:
        """The voxels within reach of a point, and never none: their box, and their lattice."""
        last = np.array(self.shape) - 1
        middle, reach = (centre_mm - self.centre_mm) / self.spacing_mm + last / 2, reach_mm / self.spacing_mm
        low, high = (edge.clip(0, last).astype(int) for edge in (np.floor(middle - reach), np.ceil(middle + reach)))
        centre_mm = self.centre_mm + (low + high - last) / 2 * self.spacing_mm
        return tuple(map(slice, low, high + 1)), Lattice(tuple((high - low + 1).tolist()), self.spacing_mm, centre_mm)

    def covered_by(self, other: Lattice) -> torch.Tensor:
        """Which of this lattice's voxels have their centre inside `other`."""
        x, y, z = (
            np.abs(self.positions_mm(axis) - other.centre_mm[axis]) <= other.size_mm[axis] / 2 for axis in range(3)
        )
        return torch.from_numpy(x[:, None, None] & y[:, None] & z)


def regrid(volume: torch.Tensor, source: Lattice, target: Lattice, kernel: Kernel = "linear") -> torch.Tensor:
    """Resample the last three axes, averaging where voxels grow. Edge voxels extend past `source`."""
    return _apply_per_axis(volume, [_interpolation(source, target, axis, kernel) for axis in range(3)])


def blur(volume: torch.Tensor, sigma: float | Sequence[float] | np.ndarray) -> torch.Tensor:
    """Gaussian mean of the last three axes, over the voxels that exist; `sigma` is in voxels."""
    sigmas = np.broadcast_to(sigma, 3).tolist()
    if max(sigmas) < WIDE_SIGMA:
        return _apply_per_axis(volume, list(map(_gaussian, volume.shape[-3:], sigmas)))
    down, up = zip(*map(_gaussian_in_halves, volume.shape[-3:], sigmas), strict=True)
    return _apply_per_axis(_apply_per_axis(volume, down), up)


def _apply_per_axis(volume: torch.Tensor, matrices: Sequence[torch.Tensor]) -> torch.Tensor:
    along_x, along_y, along_z = (matrix.to(volume.device) for matrix in matrices)

    def across(volume: torch.Tensor) -> torch.Tensor:
        return (along_x @ volume.flatten(-2)).unflatten(-1, volume.shape[-2:])

    # The first axis makes the most efficient product, so it goes where the volume is largest.
    if len(along_x) > volume.shape[-3]:
        return across(along_y @ (volume @ along_z.T))
    return along_y @ across(volume) @ along_z.T


def _interpolation(source: Lattice, target: Lattice, axis: int, kernel: Kernel) -> torch.Tensor:
    known = source.positions_mm(axis)
    wanted = target.positions_mm(axis).clip(known[0], known[-1])
    distance = np.abs(wanted[:, None] - known) / max(source.spacing_mm[axis], target.spacing_mm[axis])
    if kernel == "lanczos":
        return _normalised(np.sinc(distance) * np.sinc(distance / LANCZOS_LOBES) * (distance < LANCZOS_LOBES))
    return _normalised((1 - distance).clip(min=0))


@lru_cache(maxsize=256)
def _gaussian(count: int, sigma: float) -> torch.Tensor:
    return _gaussian_weights(np.arange(count), np.arange(count), sigma)


@lru_cache(maxsize=256)
def _gaussian_in_halves(count: int, sigma: float) -> tuple[torch.Tensor, torch.Tensor]:
    """A wide blur leaves no detail, so it can go down to a few knots and come back up."""
    half, voxels = sigma / 2**0.5, np.arange(count)
    if half < 1:
        return _gaussian(count, sigma), torch.eye(count)
    knots = np.linspace(0, count - 1, int(count / half) + 2)
    return _gaussian_weights(knots, voxels, half), _gaussian_weights(voxels, knots, half)


def _gaussian_weights(wanted: np.ndarray, known: np.ndarray, sigma: float) -> torch.Tensor:
    distance = np.abs(wanted[:, None] - known) / max(sigma, 1e-3)
    # Cutting the tails keeps subnormal floats, which are slow, out of the products.
    return _normalised(np.exp(-(distance**2) / 2) * (distance < 4))


def _normalised(weights: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(weights / weights.sum(axis=1, keepdims=True)).float()
