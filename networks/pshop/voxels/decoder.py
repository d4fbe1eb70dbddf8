"""One round of the coarse-to-fine decoder (PSHop section 3.2): what it sees, and what it decides."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import torch
from torch.nn import functional

from zonehop.networks.pshop.trees import Trees
from zonehop.networks.pshop.voxels import context
from zonehop.networks.pshop.voxels.probe import Probe
from zonehop.networks.pshop.voxels.settings import DecoderSettings
from zonehop.transforms.lattice import Lattice, blur, regrid
from zonehop.transforms.threads import side_by_side

CUBE = torch.tensor(list(itertools.product((-1, 0, 1), repeat=3)))
VOXELS_AT_ONCE = 1 << 16


def downsample(volume: torch.Tensor, hop: int) -> torch.Tensor:
    """A volume's mean at a hop's resolution."""
    return functional.avg_pool3d(volume, 1 << hop) if hop else volume


@dataclass(frozen=True)
class HopInput:
    """A window at one hop's resolution."""

    image: torch.Tensor  # (1, x, y, z)
    encoded: torch.Tensor | None  # the paper's F_e, where the round uses it


@dataclass(frozen=True)
class Decisions:
    """Soft decisions so far, each (classes, x, y, z) at the current hop's resolution."""

    coarser: tuple[torch.Tensor, ...] = ()  # the paper's F_p: one for each coarser hop
    latest: torch.Tensor | None = None

    def upsampled(self) -> Decisions:
        """Equation 5: carry every decision so far to the next finer hop."""
        if self.latest is None:
            return self
        coarse = Lattice.of_scan(self.latest.shape[1:], (2, 2, 2))
        fine = Lattice.of_scan([2 * n for n in coarse.shape], (1, 1, 1))
        coarser = tuple(regrid(decision, coarse, fine) for decision in (*self.coarser, self.latest))
        return Decisions(coarser, coarser[-1])


@dataclass(frozen=True)
class Round:
    """A hop's first round classifies by equation 4; its later rounds are soft-label smoothing."""

    hop: int  # 0 is the finest
    smoothing: bool
    settings: DecoderSettings

    @property
    def needs_encoder(self) -> bool:
        """Whether this round reads the Saab features."""
        return self.settings.context or not self.smoothing

    def open_voxels(self, image: torch.Tensor, decisions: Decisions) -> torch.Tensor:
        """Flat indices of the voxels that this round classifies."""
        if decisions.latest is None or not self.settings.settled:
            return torch.arange(image[0].numel())
        doubt = 0.5 - (blur(decisions.latest, 0.7) - 0.5).abs()
        return (doubt.amax(dim=0) > self.settings.settled).flatten().nonzero()[:, 0]

    def features(self, given: HopInput, decisions: Decisions, voxels: torch.Tensor) -> torch.Tensor:
        """What the trees see of each voxel, as (features, voxels)."""
        image, encoded, shape, latest = given.image, given.encoded, given.image.shape[1:], decisions.latest
        probe = Probe(voxels, shape)
        if self.settings.context:
            # No position in the window: the gland may lie anywhere.
            assert encoded is not None
            features = [probe.at(*decisions.coarser, encoded), *context.appearance(image[0], probe)]
            return torch.cat(features if latest is None else features + context.shape(image[0], latest, probe))
        if encoded is None:
            assert latest is not None
            return probe.around(latest, CUBE)
        features = [probe.xyz - (torch.tensor(shape)[:, None] - 1) / 2, probe.at(*decisions.coarser, encoded)]
        return torch.cat(features)

    def decide(self, trees: Trees, given: HopInput, decisions: Decisions) -> Decisions:
        """The decisions after this round."""
        voxels = self.open_voxels(given.image, decisions)
        if not len(voxels):
            return decisions
        parts = side_by_side(lambda part: trees(self.features(given, decisions, part).T), voxels.split(VOXELS_AT_ONCE))
        decided = torch.cat(parts).T
        latest = torch.empty(len(decided), *given.image.shape[1:])
        if decisions.latest is not None:
            latest.copy_(decisions.latest)
        latest.view(len(decided), -1)[:, voxels] = decided
        return Decisions(decisions.coarser, latest)


def schedule(settings: DecoderSettings) -> list[Round]:
    """Every round, from the coarsest hop to the finest."""
    return [
        Round(hop, smoothing=index > 0, settings=settings)
        for hop, smoothing_rounds in reversed(list(enumerate(settings.smoothing_rounds)))
        for index in range(1 + smoothing_rounds)
    ]
