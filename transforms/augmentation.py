"""Random changes that make one hospital's scan look like another's."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import MapTransform, RandomizableTransform
from torch.nn import functional

from zonehop.studies.volume import bounding_box
from zonehop.transforms.lattice import Lattice, blur, regrid
from zonehop.transforms.metatensors import lattice_of


class RandAcquisitiond(RandomizableTransform, MapTransform):
    """Vary the anatomy, field of view, slice thickness, contrast and noise of a RAS scan and its soft masks.

    Nothing is interpolated between slices to turn or bend the scan, since that would blur thick slices.
    The result is a new, made-up scan: its affine gives its spacing alone, and it cannot be inverted.
    """

    def __init__(self, image_key: str = "image", label_key: str = "label") -> None:
        MapTransform.__init__(self, (image_key, label_key))
        RandomizableTransform.__init__(self)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        image_key, label_key = self.keys
        spacing_mm = lattice_of(data[image_key]).spacing_mm
        stack = self._bend(torch.cat([data[key].as_tensor() for key in self.keys]), spacing_mm)
        spacing_mm = spacing_mm * np.exp(self.R.normal(0, 0.07) + self.R.normal(0, (0.07, 0.07, 0.11)))
        if self.R.rand() < 0.5:
            stack = stack.flip(1)
        if cropped := self.R.rand() < 0.6:
            stack = stack[:, *self._box(stack[1:], (6, 6, 0) / spacing_mm)]
        if self.R.rand() < 0.2:
            stack, spacing_mm = self._thicken(stack, spacing_mm)
        image = self._recontrast(stack[:1], stack[1:])
        if not cropped and self.R.rand() < 0.5:
            image = self._in_air(image, self._box(stack[1:], (20, 20, 3) / spacing_mm))
        affine = torch.diag(torch.tensor([*spacing_mm, 1.0]))
        return {**data, image_key: MetaTensor(image, affine), label_key: MetaTensor(stack[1:], affine)}

    def _field(self, shape: torch.Size, knots: tuple[int, ...], channels: int = 1) -> torch.Tensor:
        """Smooth random values, of about unit size."""
        values = blur(torch.from_numpy(self.R.normal(0, 2, (channels, *knots))).float(), 0.6)
        coarse, fine = (Lattice.of_scan(n, 1 / np.array(n)) for n in (knots, shape))
        return regrid(values, coarse, fine)

    def _bend(self, stack: torch.Tensor, spacing_mm: np.ndarray) -> torch.Tensor:
        scan = Lattice.of_scan(stack.shape[1:], spacing_mm)
        x, y, z = torch.meshgrid([torch.tensor(scan.positions_mm(a)).float() for a in range(3)], indexing="ij")
        turn, lean, tilt = self.R.normal(0, (0.09, 0.04, 0.2))
        warp_mm = self.R.uniform(2, 4.5) * self._field(x.shape, (9, 9, 4), channels=2)
        # The gland, and the innermost structure within it, swell or shrink against what lies around them.
        for structure, most_mm in ((stack[1:].sum(dim=0), 5), (stack[-1], 4)):
            swelling = torch.stack(torch.gradient(blur(structure, 6 / spacing_mm), dim=(0, 1)))
            warp_mm += self.R.uniform(-most_mm, most_mm) * swelling / swelling.abs().max().clamp(min=1e-12)
        source_x = np.cos(turn) * x - np.sin(turn) * y + lean * z + warp_mm[0]
        source_y = np.sin(turn) * x + np.cos(turn) * y + tilt * z + warp_mm[1]
        grid = torch.stack([2 * source_y / scan.size_mm[1], 2 * source_x / scan.size_mm[0]], dim=-1)
        slices = functional.grid_sample(
            stack.permute(3, 0, 1, 2).contiguous(),
            grid.permute(2, 0, 1, 3).contiguous(),
            padding_mode="reflection",
            align_corners=False,
        )
        return slices.permute(1, 2, 3, 0).contiguous()

    def _box(self, masks: torch.Tensor, margin: np.ndarray) -> tuple[slice, ...]:
        """Each side lies anywhere between the gland's margin, in voxels, and the scan's edge."""
        keep = bounding_box(masks.sum(dim=0).numpy() > 0.5, margin.round())
        return tuple(
            slice(int(side.start * self._cut()), size - int((size - side.stop) * self._cut()))
            for side, size in zip(keep, masks.shape[1:], strict=True)
        )

    def _in_air(self, image: torch.Tensor, body: tuple[slice, ...]) -> torch.Tensor:
        """Local normalisation lifts the noise around a patient until it looks like tissue."""
        level = self.R.uniform(0.01, 0.08) * image[:, *body].mean()
        scan = level * blur(
            self._noise(image).hypot(self._noise(image)), self.R.uniform(0, 0.8) * np.array([1, 1, 0.6])
        )
        scan[:, *body] = image[:, *body]
        return scan

    def _noise(self, like: torch.Tensor) -> torch.Tensor:
        return torch.randn(like.shape, generator=torch.Generator().manual_seed(self.R.randint(1 << 31)))

    def _cut(self) -> float:
        return max(self.R.uniform(-0.4, 1), 0)

    def _thicken(self, stack: torch.Tensor, spacing_mm: np.ndarray) -> tuple[torch.Tensor, np.ndarray]:
        thin = Lattice.of_scan(stack.shape[1:], spacing_mm)
        thick_mm = np.array([*spacing_mm[:2], max(self.R.uniform(4, 5.5), spacing_mm[2])])
        thick = Lattice.of_scan(np.round(thin.size_mm / thick_mm).clip(2).astype(int).tolist(), thick_mm)
        return regrid(stack, thin, thick), thick_mm

    def _recontrast(self, image: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        image = (image - image.min()).clamp(min=1e-6)
        if self.R.rand() < 0.5:
            image = self._darken_patches(image, masks.sum(dim=0))
        if self.R.rand() < 0.5:
            image = self._bend_the_grey_scale(image)
        image = (image / image.mean()) ** np.exp(self.R.normal(0, 0.25))
        # Sequences differ in how bright the gland is against fat and muscle.
        gains = torch.from_numpy(self.R.normal(0, 0.07, (len(masks), 1, 1, 1))).float()
        shading = self.R.uniform(0, 0.4) * self._field(image.shape[1:], (5, 5, 3))
        shading += self.R.uniform(0, 0.15) * self._field(image.shape[1:], (16, 16, 6))
        shading += self.R.normal(0, 0.5) * torch.linspace(-1, 1, image.shape[2])[:, None]  # a coil on one side
        image = image * torch.exp(shading + (gains * masks).sum(dim=0))
        if self.R.rand() < 0.3:
            image = blur(image, (sigma := self.R.uniform(0.4, 1), sigma, 0))
        level = self.R.uniform(0, 0.15) if self.R.rand() < 0.4 else 0
        return (image + level * image.mean() * self._noise(image)).abs()

    def _bend_the_grey_scale(self, image: torch.Tensor) -> torch.Tensor:
        """A random curve, under which tissues may even change places in brightness."""
        levels = (image / image.mean()).clamp_(max=4)
        ripples = sum(
            self.R.normal(0, 0.2 / pitch) * torch.sin(pitch * levels + self.R.uniform(0, 7)) for pitch in (2, 4)
        )
        return image * torch.as_tensor(2 * ripples).exp()

    def _darken_patches(self, image: torch.Tensor, gland: torch.Tensor) -> torch.Tensor:
        """Cancer and inflammation make parts of the gland as dark as its darkest tissue."""
        knots = self.R.randint(6, 15)
        patches = (2 * self._field(gland.shape, (knots, knots, knots // 2)) - self.R.uniform(0, 1.5)).clamp(
            0, 1
        ) * gland
        dark = image[0][gland >= gland.max() / 2][::5].quantile(self.R.uniform(0.03, 0.3))
        return image.lerp(image * (dark / blur(image, 2)).clamp(max=1), patches)
