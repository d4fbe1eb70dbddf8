"""Cascaded VoxelHop units with max-pooling between them (PSHop section 3.1.2)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import torch
from torch import nn
from torch.nn import functional

from zonehop.networks.pshop.trees import StoredShapes
from zonehop.networks.pshop.voxels.saab import NEIGHBOURHOOD, SaabStatistics, neighbourhoods
from zonehop.networks.pshop.voxels.settings import EncoderSettings


class VoxelHop(StoredShapes):
    """Channel-wise Saab. Each output channel is a node of the energy tree, and has one parent channel."""

    anchors: torch.Tensor
    biases: torch.Tensor
    energies: torch.Tensor
    parents: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("anchors", torch.empty(0, NEIGHBOURHOOD))
        self.register_buffer("biases", torch.empty(0))
        self.register_buffer("energies", torch.empty(0))
        self.register_buffer("parents", torch.empty(0, dtype=torch.long))

    def fit(self, inputs: Iterable[torch.Tensor], parent_energies: torch.Tensor, keep_energy: float) -> None:
        """Learn each channel's Saab anchors, and keep the nodes with at least `keep_energy`."""
        statistics = [SaabStatistics() for _ in parent_energies]
        for channels in inputs:
            for moments, channel in zip(statistics, channels, strict=True):
                moments.add(neighbourhoods(channel))
        anchors, shares = zip(*(moments.anchors() for moments in statistics), strict=True)
        energies = (torch.stack(shares) * parent_energies[:, None]).flatten()
        kept = energies >= min(keep_energy, float(energies.max()))
        self.anchors = torch.cat(anchors)[kept]
        self.energies = energies[kept]
        self.parents = torch.arange(len(statistics)).repeat_interleave(NEIGHBOURHOOD)[kept]
        self.biases = torch.tensor([moments.bias for moments in statistics])[self.parents]

    def forward(self, channels: torch.Tensor) -> torch.Tensor:
        # Hosts move any network to a GPU, but the trees take their features on the CPU.
        anchors, biases, parents = self.anchors.cpu(), self.biases.cpu(), self.parents.cpu()
        responses = [
            anchors[parents == parent] @ neighbourhoods(channels[parent]) for parent in parents.unique().tolist()
        ]
        return torch.cat(responses).add_(biases[:, None]).unflatten(1, channels.shape[1:])


class Encoder(nn.Module):
    """Unsupervised features at each scale, from fine to coarse."""

    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        self.settings = settings
        self.hops = nn.ModuleList(VoxelHop() for _ in range(settings.hops))

    def fit(self, images: Sequence[torch.Tensor]) -> None:
        """Learn every hop from (channels, x, y, z) images, without labels."""
        energies = torch.full((len(images[0]),), 1 / len(images[0]))
        for hop in self.units():
            hop.fit(images, energies, self.settings.keep_energy)
            images = [self._pool(hop, hop(image)) for image in images]
            energies = hop.energies[self.split_nodes(hop)]

    def forward(self, image: torch.Tensor, hops: int | None = None) -> list[torch.Tensor]:
        """The features of the first `hops` units, for one (channels, x, y, z) image."""
        first, *deeper = self.units()[:hops]
        features = [first(image)]
        for above, hop in zip(self.units(), deeper, strict=False):
            features.append(hop(self._pool(above, features[-1])))
        return features

    def units(self) -> list[VoxelHop]:
        """The hops, from fine to coarse."""
        return [hop for hop in self.hops if isinstance(hop, VoxelHop)]

    def split_nodes(self, hop: VoxelHop) -> torch.Tensor:
        """Which of a hop's nodes have the energy to feed the next."""
        return hop.energies.cpu() >= min(self.settings.split_energy, float(hop.energies.max()))

    def _pool(self, hop: VoxelHop, features: torch.Tensor) -> torch.Tensor:
        return functional.max_pool3d(features[self.split_nodes(hop)], 2, ceil_mode=True)
