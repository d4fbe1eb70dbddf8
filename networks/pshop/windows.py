"""Where the gland is, and the window that each stage cuts around it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import nn

from zonehop.networks.pshop.context import centroid_and_spread
from zonehop.networks.pshop.settings import Jitter, WindowedSettings
from zonehop.transforms.lattice import Lattice, blur, regrid

SPREAD_RANGE_MM = (5.0, 25.0)  # balls of 6 to 730 ml
USUAL_SPREAD_MM = np.array([11.0, 9.0, 9.5])
RIVALS, RIVAL_SHARE, RIVAL_DISTANCE_MM = 3, 0.2, 30
BALL_RADIUS = 5**0.5  # in the standard deviations of its voxels


@dataclass(frozen=True, eq=False)
class Pose:
    """The gland's centroid and its standard deviation along each axis."""

    centre_mm: np.ndarray
    spread_mm: np.ndarray
    odds: float = 1.0  # against the likeliest place in the scan

    @classmethod
    def of(cls, gland: torch.Tensor, lattice: Lattice) -> Pose:
        centroid, spread = (value.double().numpy() for value in centroid_and_spread(gland))
        return cls(lattice.place_mm(centroid), (spread * lattice.spacing_mm).clip(*SPREAD_RANGE_MM))

    def jittered(self, jitter: Jitter, random: np.random.Generator, strength: float = 1.0) -> Pose:
        """This pose as an earlier pass might have estimated it."""
        shift = random.normal(0, jitter.centre, 3) * (0.5, 1, 1)  # symmetry pins down the midline
        growth = (random.normal(0, jitter.size, 3) + random.normal(0, jitter.size)) / 2**0.5
        return Pose(self.centre_mm + strength * shift * self.spread_mm, self.spread_mm * np.exp(strength * growth))

    def surroundings(self, scan: Lattice, margin_mm: float) -> tuple[tuple[slice, ...], Lattice]:
        return scan.cropped(self.centre_mm, BALL_RADIUS * self.spread_mm + margin_mm)


@dataclass(frozen=True)
class Example:
    """A training window."""

    image: torch.Tensor  # (1, x, y, z)
    truth: torch.Tensor  # (classes, x, y, z), from 0 to 1
    scanned: torch.Tensor  # (x, y, z): false where the window reaches past the scan


class WindowedStage(nn.Module):
    """A stage that classifies the voxels of a window."""

    settings: WindowedSettings

    def example(self, image: torch.Tensor, truth: torch.Tensor, scan: Lattice, random: np.random.Generator) -> Example:
        view = window(self.settings, scan, Pose.of(truth.sum(dim=0), scan))
        return Example(regrid(image, scan, view), regrid(truth, scan, view), view.covered_by(scan))


def window(stage: WindowedSettings, scan: Lattice, pose: Pose | None) -> Lattice:
    settings, pooled = stage.window, stage.pooling
    shape, spacing_mm, centre_mm = [], np.zeros(3), np.zeros(3)
    for axis, (voxels, voxel_mm) in enumerate(zip(settings.voxels, settings.voxel_mm, strict=True)):
        size_mm = scan.size_mm[axis]
        if voxels and voxel_mm:
            assert pose is not None
            centre_mm[axis] = pose.centre_mm[axis]
        shape.append(voxels or pooled * int(np.ceil(round(size_mm / (voxel_mm or 0) / pooled, 3))))
        spacing_mm[axis] = voxel_mm or size_mm / shape[-1]
    return Lattice(tuple(shape), spacing_mm, centre_mm)


def strongest_component(probability: torch.Tensor) -> torch.Tensor:
    """Zero all but the connected region of most probability and its soft rim."""
    values = probability.numpy()
    components, _ = ndimage.label(values >= values.max() / 2)
    mass = np.bincount(components.ravel(), weights=values.ravel() ** 2)
    strongest = components == 1 + mass[1:].argmax()
    rim = ndimage.maximum_filter(strongest, 3) & (components == 0)
    return probability * torch.from_numpy(strongest | rim)


def rivals(probability: torch.Tensor, view: Lattice, best: Pose) -> list[Pose]:
    """Other places where the gland may be: strong peaks, well away from the best region."""
    smooth = blur(probability, 8 / view.spacing_mm).numpy()
    peaks = np.argwhere((smooth == ndimage.maximum_filter(smooth, 7)) & (smooth > RIVAL_SHARE * smooth.max()))
    poses = [Pose(view.place_mm(peak), USUAL_SPREAD_MM, smooth[tuple(peak)] / smooth.max()) for peak in peaks]
    away = [pose for pose in poses if np.linalg.norm(pose.centre_mm - best.centre_mm) > RIVAL_DISTANCE_MM]
    return sorted(away, key=lambda pose: -pose.odds)[:RIVALS]
