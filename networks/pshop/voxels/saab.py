"""The Saab transform: a DC anchor, and AC anchors from PCA (PSHop section 3.1.1)."""

from __future__ import annotations

import math

import torch
from torch.nn import functional

NEIGHBOURHOOD = 27


def neighbourhoods(channel: torch.Tensor) -> torch.Tensor:
    """Every voxel's 3 × 3 × 3 neighbourhood: (x, y, z) becomes (27, voxels)."""
    padded = functional.pad(channel[None], (1,) * 6, mode="replicate")[0]
    x, y, z = channel.shape
    return padded.unfold(0, x, 1).unfold(1, y, 1).unfold(2, z, 1).reshape(NEIGHBOURHOOD, -1)


class SaabStatistics:
    """Running moments of one channel's patches, so that no scan's patches need to be kept."""

    def __init__(self, size: int = NEIGHBOURHOOD) -> None:
        self.count = 0
        self.total = torch.zeros(size, dtype=torch.float64)
        self.products = torch.zeros(size, size, dtype=torch.float64)
        self.bias = 0.0  # the largest patch norm, which keeps every response non-negative

    def add(self, patches: torch.Tensor) -> None:
        """Take in patches, one to a column."""
        patches = patches.double()
        self.count += patches.shape[1]
        self.total += patches.sum(dim=1)
        self.products += patches @ patches.T
        self.bias = max(self.bias, float(patches.square().sum(dim=0).max().sqrt()))

    def anchors(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Orthonormal anchor vectors as rows, DC first, and each one's share of the energy."""
        size = len(self.total)
        mean = self.total / self.count
        covariance = self.products / self.count - mean.outer(mean)
        dc = torch.full((1, size), 1 / math.sqrt(size), dtype=torch.float64)
        # PCA inside the AC subspace is PCA after removing the patch mean, less its null eigenvector.
        ac_basis = torch.linalg.svd(dc).Vh[1:]
        directions = torch.linalg.eigh(ac_basis @ covariance @ ac_basis.T).eigenvectors.flip(1)
        anchors = torch.cat([dc, directions.T @ ac_basis])
        anchors *= anchors.gather(1, anchors.abs().argmax(dim=1, keepdim=True)).sign()
        energies = (anchors @ covariance * anchors).sum(dim=1).clamp(min=1e-30)
        return anchors.float(), (energies / energies.sum()).float()
