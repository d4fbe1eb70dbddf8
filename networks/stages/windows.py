"""Stages that classify the voxels of a window, cut around the gland or taken over the whole scan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from scipy import ndimage

from zonehop.networks.stages.poses import USUAL_SPREAD_MM, Pose
from zonehop.networks.stages.protocol import Finding, Stage
from zonehop.transforms.lattice import Lattice, blur, regrid
from zonehop.transforms.threads import side_by_side

RIVALS, RIVAL_SHARE, RIVAL_DISTANCE_MM = 3, 0.2, 30


@dataclass(frozen=True, kw_only=True)
class WindowSettings:
    """The box that a stage sees. Along each axis it is, by the first rule that applies:

    `voxels` of `voxel_mm`, centred on the gland; or the whole scan, in `voxels` or at `voxel_mm`.
    """

    voxels: tuple[int | None, ...] = (None, None, None)
    voxel_mm: tuple[float | None, ...] = (None, None, None)


class WindowedSettings(Protocol):
    """What the settings of any windowed stage hold."""

    @property
    def window(self) -> WindowSettings:
        """The box that it sees."""

    @property
    def pooling(self) -> int:
        """What the box's sides must be multiples of."""

    @property
    def mirror(self) -> bool:
        """Whether to average with a pass over the mirrored box."""


@dataclass(frozen=True)
class Example:
    """A training window."""

    image: torch.Tensor  # (1, x, y, z)
    truth: torch.Tensor  # (classes, x, y, z), from 0 to 1
    scanned: torch.Tensor  # (x, y, z): false where the window reaches past the scan


class WindowedStage(Stage):
    """A stage that classifies the voxels of a window. Its `forward` takes (1, x, y, z) to each class's probability."""

    settings: WindowedSettings

    def example(self, image: torch.Tensor, truth: torch.Tensor, scan: Lattice, random: np.random.Generator) -> Example:
        view = window(self.settings, scan, Pose.of(truth.sum(dim=0), scan))
        return Example(regrid(image, scan, view), regrid(truth, scan, view), view.covered_by(scan))

    def find_gland(self, image: torch.Tensor, scan: Lattice, poses: Sequence[Pose]) -> Finding:
        view = window(self.settings, scan, next(iter(poses), None))
        probability = self._look(image, scan, view)[0] * view.covered_by(scan)
        gland = strongest_component(probability)
        pose = Pose.of((gland > 0.4 * gland.max()).float(), view)
        return Finding(regrid(gland[None], view, scan), [pose, *rivals(probability, view, pose)])

    def find_zones(self, image: torch.Tensor, scan: Lattice, pose: Pose, gland: torch.Tensor) -> torch.Tensor:
        view = window(self.settings, scan, pose)
        zones = regrid(self._look(image, scan, view), view, scan) * scan.covered_by(view) + 1e-6
        return zones / zones.sum(dim=0)

    def _look(self, image: torch.Tensor, scan: Lattice, view: Lattice) -> torch.Tensor:
        cut = regrid(image, scan, view)
        if not self.settings.mirror:
            return self(cut)
        plain, mirrored = side_by_side(self, [cut, cut.flip(1)])
        return (plain + mirrored.flip(1)) / 2


def window(stage: WindowedSettings, scan: Lattice, pose: Pose | None) -> Lattice:
    """The lattice of a stage's window on a scan. One of a fixed size needs the gland's `pose`."""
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
