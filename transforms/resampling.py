"""Resampling along a scan's own axes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import InvertibleTransform
from monai.utils import TraceKeys

from zonehop.transforms.dictionary import EachKey
from zonehop.transforms.lattice import Kernel, Lattice, regrid
from zonehop.transforms.metatensors import grid_of, lattice_of
from zonehop.transforms.threads import one_thread


class Resample(InvertibleTransform):
    """Change the voxel size, keeping the scan's centre and axes.

    Beside MONAI's `Spacing`, this offers Lanczos, averages where voxels grow, and builds no coordinate grid.

    Args:
        spacing_mm: the new voxel size along each axis.
        kernel: `linear` or `lanczos`.
        coarsen_only: leave an axis as it is if its voxels are already larger.
    """

    def __init__(self, spacing_mm: Sequence[float], kernel: Kernel = "linear", coarsen_only: bool = False) -> None:
        self.spacing_mm, self.kernel, self.coarsen_only = np.array(spacing_mm, float), kernel, coarsen_only

    def __call__(self, image: MetaTensor) -> MetaTensor:
        source = lattice_of(image)
        spacing_mm = np.maximum(self.spacing_mm, source.spacing_mm) if self.coarsen_only else self.spacing_mm
        shape = np.ceil((source.size_mm / spacing_mm).round(2)).astype(int).tolist()
        resampled = _moved(image, Lattice.of_scan(shape, spacing_mm), self.kernel)
        extra_info = {"spacing_mm": source.spacing_mm.tolist()}
        self.push_transform(resampled, orig_size=source.shape, extra_info=extra_info)
        return resampled

    def inverse(self, data: MetaTensor) -> MetaTensor:
        applied = self.pop_transform(data)
        original = Lattice.of_scan(applied[TraceKeys.ORIG_SIZE], applied[TraceKeys.EXTRA_INFO]["spacing_mm"])
        return _moved(data, original, "linear")


@one_thread()
def _moved(image: MetaTensor, target: Lattice, kernel: Kernel) -> MetaTensor:
    source = lattice_of(image)
    # Files store z slowest, and reordering a large scan would take longer than resampling it.
    slices = image.as_tensor().float().transpose(-3, -1).contiguous()
    slices = regrid(slices, source.transposed(), target.transposed(), kernel)
    moved = MetaTensor(slices.transpose(-3, -1).contiguous()).copy_meta_from(image)
    moved.affine = torch.from_numpy(grid_of(image).affine @ target.indices_in(source))
    return moved


class Resampled(EachKey, InvertibleTransform):
    """Dictionary version of `Resample`."""

    transform: Resample

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False, **options: Any) -> None:
        super().__init__(keys, Resample(**options), allow_missing_keys)

    def inverse(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        return {**data, **{key: self.transform.inverse(data[key]) for key in self.key_iterator(data)}}
