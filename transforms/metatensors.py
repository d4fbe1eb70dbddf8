"""Between MONAI's channel-first MetaTensors and the project's volumes."""

from __future__ import annotations

import numpy as np
import torch
from monai.data import MetaTensor
from monai.utils import MetaKeys

from zonehop.studies.volume import Grid, Volume
from zonehop.transforms.lattice import Lattice


def grid_of(tensor: MetaTensor) -> Grid:
    """The grid of one image, with or without a batch axis."""
    return Grid(tuple(tensor.shape[-3:]), tensor.affine.cpu().numpy().astype(float).reshape(4, 4))


def original_grid_of(tensor: MetaTensor) -> Grid:
    """The grid that an image had when it was loaded."""
    shape = np.asarray(tensor.meta[MetaKeys.SPATIAL_SHAPE]).ravel()[:3]
    affine = np.asarray(tensor.meta[MetaKeys.ORIGINAL_AFFINE], dtype=float)
    return Grid(tuple(shape.tolist()), affine.reshape(4, 4))


def lattice_of(tensor: MetaTensor) -> Lattice:
    """The lattice of one image."""
    grid = grid_of(tensor)
    # Rounding makes the result the same however a file's format stored the spacing.
    return Lattice.of_scan(grid.shape, grid.spacing_mm.round(4))


def to_volumes(tensor: torch.Tensor) -> list[Volume]:
    """One volume for each channel."""
    assert isinstance(tensor, MetaTensor)
    affine = grid_of(tensor).affine
    return [Volume(channel, affine) for channel in tensor.as_tensor().cpu().numpy()]


def pasted(tensor: MetaTensor, grid: Grid) -> MetaTensor:
    """Each channel on a larger grid, with zeros where it has no voxels."""
    channels = [volume.pasted(grid).array.T for volume in to_volumes(tensor)]
    return Volume(np.stack(channels).T, grid.affine).to_metatensor()
