"""Reads volumes at and around chosen voxels, so that features cost nothing where nothing is asked."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch.nn import functional


class Probe:
    """A set of voxels at which to read volumes. Readings are (features, voxels), and edge voxels extend outwards."""

    def __init__(self, voxels: torch.Tensor, shape: Sequence[int]) -> None:
        """`voxels` are flat indices."""
        self.voxels, self.shape = voxels, tuple(shape)
        _, rows, slices = self.shape
        self.xyz = torch.stack([voxels // (rows * slices), voxels // slices % rows, voxels % slices])

    def at(self, *volumes: torch.Tensor) -> torch.Tensor:
        """Each volume's channels at the voxels themselves."""
        return torch.cat([volume.reshape(-1, self._count).index_select(1, self.voxels) for volume in volumes])

    def around(self, volume: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        """`volume` at each of the (offsets, 3) whole-voxel `offsets`."""
        reach = offsets.abs().amax(dim=0)
        padding = reach.flip(0).repeat_interleave(2).tolist()
        padded = functional.pad(volume.reshape(-1, *self.shape), padding, mode="replicate").contiguous()
        strides = torch.tensor(padded.stride()[1:])
        centres = ((self.xyz + reach[:, None]) * strides[:, None]).sum(dim=0).int()
        indices = centres + (offsets @ strides).int()[:, None]
        readings = [channel.view(-1).index_select(0, indices.view(-1)) for channel in padded]
        return torch.cat(readings).view(-1, len(self.voxels))

    def between(self, volume: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
        """`volume` interpolated at (readings, 3, voxels) fractional voxel coordinates."""
        scale = 2 / (torch.tensor(self.shape) - 1).clamp(min=1)
        grid = (points.transpose(1, 2) * scale - 1).flip(-1)
        volume = volume.reshape(1, -1, *self.shape)
        readings = functional.grid_sample(volume, grid[None, None], padding_mode="border", align_corners=True)
        return readings.view(-1, len(self.voxels))

    @property
    def _count(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2]
