"""Our last step: trees that move single voxels between PZ and TZ, where two smooth surfaces cannot follow them.

Stored trees index the features by position: they are "divider-1", and must not change.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import nn
from torch.nn.functional import normalize, pad

from zonehop.networks.pshop.trees import HUBER, Trees, TreeSettings
from zonehop.networks.pshop.voxels.probe import Probe
from zonehop.networks.stages.poses import Pose, centroid_and_spread
from zonehop.transforms.lattice import Lattice, blur
from zonehop.transforms.threads import side_by_side

MARGIN_MM, BAND_MM = 15, 5
SMOOTHING_MM = (0.7, 0.7, 0)
PROFILE_MM = torch.tensor([-6, -4, -2.5, -1.2, 1.2, 2.5, 4, 6])
NEXT_SLICES = torch.tensor([(0, 0, 1), (0, 0, -1)])


@dataclass(frozen=True, kw_only=True)
class DividerSettings:
    """The design of a `Divider`."""

    features: Literal["divider-1"] = "divider-1"
    scans: int  # how many outlined scans it learns from
    boosting: TreeSettings


@dataclass(frozen=True)
class Division:
    """A preprocessed scan, and what the stages made of it. Each tensor is (x, y, z)."""

    image: torch.Tensor
    scan: Lattice
    gland: torch.Tensor
    tz_share: torch.Tensor  # of each voxel's gland

    def near_the_gland(self) -> tuple[tuple[slice, ...], Division]:
        """The box around the gland, and what lies in it."""
        box, view = Pose.of(self.gland, self.scan).surroundings(self.scan, MARGIN_MM)
        return box, Division(self.image[box].contiguous(), view, self.gland[box], self.tz_share[box])

    def border(self) -> torch.Tensor:
        """Which voxels of the gland lie near the TZ's surface."""
        return (self.gland > 0.05) & (_depth_mm(self.tz_share).abs() < BAND_MM)


class Divider(nn.Module):
    """A regressor of the error in each voxel's share of TZ. It leaves the gland as it is."""

    def __init__(self, settings: DividerSettings) -> None:
        super().__init__()
        self.settings, self.trees = settings, Trees(HUBER)

    @property
    def is_fitted(self) -> bool:
        """Whether it has its trees."""
        return bool(self.trees.booster)

    def forward(self, division: Division) -> torch.Tensor:
        """The corrected shares of PZ and TZ, (2, x, y, z)."""
        box, near = division.near_the_gland()
        change, share = torch.zeros(near.scan.shape), division.tz_share.clone()
        if (border := near.border()).any():
            change[border] = self.trees(_features(near, border))[:, 0]
        share[box] = blur((near.tz_share + change).clamp(0, 1), SMOOTHING_MM / near.scan.spacing_mm)
        return torch.stack([1 - share, share])

    def example(self, division: Division, truth: torch.Tensor, random: np.random.Generator) -> torch.Tensor | None:
        """Rows of features from one scan, each ending in the change that it needs; None if its gland was missed.

        `truth` is the PZ and the TZ.
        """
        box, near = division.near_the_gland()
        gland, tz = truth[:, *box].sum(dim=0), truth[1][box]
        border = near.border() & (gland > 0.5)
        quota = self.settings.boosting.rows / self.settings.scans
        border &= torch.from_numpy(random.random(border.shape) * int(border.sum()) < quota)
        if not border.any():
            return None
        return torch.cat([_features(near, border), (tz / gland - near.tz_share)[border][:, None]], dim=1)

    def fit(self, examples: Sequence[torch.Tensor], seed: int) -> None:
        """Learn from what `example` gave for each scan."""
        rows = torch.cat(list(examples))
        self.trees.fit(rows[:, :-1], rows[:, -1], self.settings.boosting, seed)


def _depth_mm(probability: torch.Tensor) -> torch.Tensor:
    """An outliner's probability is the sigmoid of the depth inside its surface."""
    return probability.logit(eps=1e-5)


def _features(seen: Division, chosen: torch.Tensor) -> torch.Tensor:
    """(voxels, features)."""
    probe = Probe(chosen.flatten().nonzero()[:, 0], chosen.shape)
    centroid, spread = centroid_and_spread(seen.gland)
    place = (probe.xyz - centroid[:, None]) / spread[:, None]
    shape, brightness = side_by_side(lambda describe: describe(seen, probe, place), [_shape, _brightness])
    return torch.cat(shape + brightness).T


def _shape(seen: Division, probe: Probe, place: torch.Tensor) -> list[torch.Tensor]:
    """Where a voxel lies in the gland, alike on the left and right, and how thick the PZ is there."""
    pz, place = seen.gland * (1 - seen.tz_share), torch.cat([place[:1].abs(), place[1:]])
    depths = _depth_mm(probe.at(seen.gland, seen.tz_share))
    area, pz_area = seen.gland.sum(dim=(0, 1)), pz.sum(dim=(0, 1))
    # A finer size would tell the trees which patient it is.
    size = (seen.gland.sum() * seen.scan.spacing_mm.prod()).log().round()
    return [
        depths,
        depths[:1] - depths[1:],
        probe.at(blur(pz, 3 / seen.scan.spacing_mm)),
        place,
        normalize(place, dim=0),
        torch.stack([area / area.max(), pz_area / (area + 1), size.expand_as(area)])[:, probe.xyz[2]],
    ]


def _brightness(seen: Division, probe: Probe, place: torch.Tensor) -> list[torch.Tensor]:
    """A voxel's brightness against that of the TZ, the PZ and the outside nearby, and along its radius."""
    image, per_mm = seen.image, 1 / seen.scan.spacing_mm
    smooth = blur(image, per_mm * (1, 1, 0.5))
    own = probe.at(image, smooth, blur(image, 2.5 * per_mm))
    weights = torch.stack([seen.gland * seen.tz_share, seen.gland * (1 - seen.tz_share), 1 - seen.gland]) ** 2 + 1e-5
    means = probe.at(blur(weights * image, 5 * per_mm)) / probe.at(blur(weights, 5 * per_mm))
    pz, others = means[1], means[0::2]
    outward = pad(normalize(place[:2], dim=0), (0, 0, 0, 1)) * torch.tensor(per_mm).float()[:, None]
    profile = probe.between(image, probe.xyz + PROFILE_MM[:, None, None] * outward) - own[0]
    halves = profile.unflatten(0, (2, -1))
    return [
        own,
        own[:-1] - own[1:],
        own[1] - means,
        pz - others,
        (own[1] - (pz + others) / 2) * (pz - others),
        probe.around(smooth, NEXT_SLICES) - own[1],
        profile,
        halves.amin(dim=1),
        halves.amax(dim=1),
    ]
