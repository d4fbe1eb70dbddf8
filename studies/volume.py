"""Voxels and where they lie. Arrays are indexed (x, y, z) and affines map to RAS millimetres, as in MONAI."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import nibabel
import numpy as np
import SimpleITK as sitk

from zonehop.studies.errors import InputError

if TYPE_CHECKING:
    from monai.data import MetaTensor

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
SAME_PLACE_MM = 0.02  # headers round positions; nothing anatomical is this small
MAX_VOXELS = 1 << 28  # four times a 1024 × 1024 × 60 scan
MAX_BYTES = 1 << 30
MAX_FIELD_MM = 600  # the widest that a scanner's bore allows


def refuse_oversize(shape: tuple[int, ...], source: object, voxel_bytes: int = 4) -> None:
    """Raise `InputError` for too many voxels. Call it with a header's shape, before any is allocated."""
    if math.prod(map(int, shape)) > (limit := min(MAX_VOXELS, MAX_BYTES // voxel_bytes)):
        raise InputError(
            f"{source} has {' × '.join(map(str, shape))} voxels, over the limit of {limit:,}; crop or downsample it."
        )


def refuse_wide_field(size_mm: np.ndarray, source: object) -> None:
    """Raise `InputError` for a scan too wide to be real. The models' work grows with its millimetres."""
    if size_mm.max() > MAX_FIELD_MM:
        raise InputError(
            f"{source} has a field of view of {' × '.join(f'{mm:.0f}' for mm in size_mm)} mm, over the limit of "
            f"{MAX_FIELD_MM} mm; check the voxel size in its header, or crop it."
        )


def spacing_of(affine: np.ndarray) -> np.ndarray:
    """The voxel size of an affine, in millimetres."""
    return np.linalg.norm(affine[:3, :3], axis=0)


@dataclass(frozen=True, eq=False)
class Grid:
    """Voxels in space, without values: their count along each axis, and the affine to RAS millimetres."""

    shape: tuple[int, ...]
    affine: np.ndarray

    @property
    def spacing_mm(self) -> np.ndarray:
        """One voxel's size along each axis."""
        return spacing_of(self.affine)

    @property
    def size_mm(self) -> np.ndarray:
        """The field of view along each axis."""
        return self.spacing_mm * self.shape

    @property
    def voxel_ml(self) -> float:
        """One voxel's volume."""
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    def to_world(self, indices: np.ndarray) -> np.ndarray:
        """Voxel indices, (..., 3), as RAS millimetres."""
        return indices @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_index(self, points_mm: np.ndarray) -> np.ndarray:
        """RAS millimetres, (..., 3), as fractional voxel indices."""
        return (points_mm - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def corners_mm(self) -> np.ndarray:
        """The eight outer corners of the field of view."""
        return self.to_world(np.array(list(itertools.product(*[(-0.5, n - 0.5) for n in self.shape]))))

    def matches(self, other: Grid) -> bool:
        """Whether the two have the same voxels in the same places."""
        return self.shape == other.shape and np.allclose(
            self.corners_mm(), other.corners_mm(), rtol=0, atol=SAME_PLACE_MM
        )

    def crop(self, box: tuple[slice, ...]) -> Grid:
        """The voxels in a box, which may reach past these."""
        affine = self.affine.copy()
        affine[:3, 3] = self.to_world(np.array([side.start for side in box], dtype=float))
        return Grid(tuple(side.stop - side.start for side in box), affine)

    def anatomical_axes(self) -> np.ndarray:
        """Which way each axis mostly runs: 0 across, 1 front to back, 2 head to foot."""
        return nibabel.io_orientation(self.affine)[:, 0].astype(int)

    def upright(self) -> Grid:
        """The same voxels, ordered so that the axes run to the right, to the front and to the head."""
        turn = nibabel.orientations.inv_ornt_aff(nibabel.io_orientation(self.affine), self.shape)
        return Grid(tuple(np.array(self.shape)[self.anatomical_axes().argsort()].tolist()), self.affine @ turn)

    def overlaps(self, other: Grid) -> bool:
        """Whether the two share any space."""
        boxes = self.box_around(other.corners_mm()), other.box_around(self.corners_mm())
        return all(side.stop > side.start for box in boxes for side in box)

    def around(self, points_mm: np.ndarray) -> Grid:
        """These voxels, cut or continued to fill the points' bounding box."""
        indices = self.to_index(points_mm)
        starts, stops = (
            np.floor(indices.min(axis=0)).astype(int),
            np.ceil(indices.max(axis=0)).astype(int) + 1,
        )
        return self.crop(tuple(map(slice, starts.tolist(), stops.tolist())))

    def box_around(self, points_mm: np.ndarray) -> tuple[slice, ...]:
        """The voxels whose centres lie in the points' bounding box; empty if there are none."""
        indices = self.to_index(points_mm)
        starts = np.clip(np.ceil(indices.min(axis=0)), 0, self.shape).astype(int)
        stops = np.clip(np.floor(indices.max(axis=0)) + 1, starts, self.shape).astype(int)
        return tuple(map(slice, starts.tolist(), stops.tolist()))


@dataclass(frozen=True, eq=False)
class Volume:
    """An image or a mask. A fourth axis, where there is one, holds sequences."""

    array: np.ndarray
    affine: np.ndarray

    @property
    def grid(self) -> Grid:
        """Where its voxels lie."""
        return Grid(self.array.shape[:3], self.affine)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype) if copy else np.asarray(self.array, dtype)

    @classmethod
    def from_sitk(cls, image: sitk.Image) -> Volume:
        """From a SimpleITK image of three or more dimensions."""
        rank = image.GetDimension()
        affine = np.eye(4)
        affine[:3, :3] = (np.reshape(image.GetDirection(), (rank, rank)) * image.GetSpacing())[:3, :3]
        affine[:3, 3] = image.GetOrigin()[:3]
        array = sitk.GetArrayFromImage(image)
        return cls(array.transpose(*reversed(range(rank)), *range(rank, array.ndim)), LPS_TO_RAS @ affine)

    def to_nibabel(self) -> nibabel.Nifti1Image:
        """As a NIfTI image."""
        image = nibabel.Nifti1Image(self.array, self.affine)
        image.set_qform(self.affine, code="scanner")
        image.set_sform(self.affine, code="scanner")
        image.header.set_xyzt_units("mm")
        return image

    def to_metatensor(self) -> MetaTensor:
        """As a channel-first MetaTensor, with the meta data that MONAI's `LoadImage` would give it."""
        from monai.data import MetaTensor  # seconds to import, which finding cases should not pay

        meta = {
            "original_affine": self.affine,
            "spatial_shape": np.array(self.grid.shape),
            "original_channel_dim": math.nan if self.array.ndim == 3 else -1,
        }
        channels = self.array[None] if self.array.ndim == 3 else np.moveaxis(self.array, -1, 0)
        return MetaTensor(channels, affine=self.affine.copy(), meta=meta)  # type: ignore[arg-type]

    def to_sitk(self) -> sitk.Image:
        """A 3D volume as a SimpleITK image."""
        image = sitk.GetImageFromArray(self.array.T)
        affine = LPS_TO_RAS @ self.affine
        image.SetSpacing(self.grid.spacing_mm.tolist())
        image.SetDirection((affine[:3, :3] / self.grid.spacing_mm).ravel().tolist())
        image.SetOrigin(affine[:3, 3].tolist())
        return image

    def crop(self, box: tuple[slice, ...]) -> Volume:
        """The voxels in a box, still in their places."""
        return Volume(self.array[box], self.grid.crop(box).affine)

    def resampled(self, grid: Grid, *, nearest: bool = False) -> Volume:
        """The same content on `grid`, matched in physical space; zero where this volume has no voxels."""
        if self.grid.matches(grid):
            return Volume(self.array, grid.affine)
        # Only the part that `grid` sees needs copying.
        seen = self.grid.box_around(grid.corners_mm())
        near = self.crop(
            tuple(slice(max(s.start - 2, 0), min(s.stop + 2, n)) for s, n in zip(seen, self.grid.shape, strict=True))
        )
        # Working in voxel indices keeps sheared and slightly non-orthonormal affines exact.
        to_source = np.linalg.inv(near.affine) @ grid.affine
        image = sitk.Resample(
            sitk.GetImageFromArray(near.array.T),
            size=[int(n) for n in grid.shape],  # type: ignore[arg-type]
            transform=sitk.AffineTransform(to_source[:3, :3].ravel().tolist(), to_source[:3, 3].tolist()),
            interpolator=sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
            outputPixelType=sitk.sitkUnknown if nearest else sitk.sitkFloat32,
        )
        return Volume(sitk.GetArrayFromImage(image).T, grid.affine)

    def pasted(self, grid: Grid, *, nearest: bool = False) -> Volume:
        """As `resampled`, but quick where this volume covers a small part of `grid`."""
        array = np.zeros(grid.shape, self.array.dtype if nearest else np.float32, order="F")
        box = grid.box_around(self.grid.corners_mm())
        if array[box].size and self.array.size:
            array[box] = self.resampled(grid.crop(box), nearest=nearest).array
        return Volume(array, grid.affine)


def bounding_box(mask: np.ndarray, margin: np.ndarray | int = 0) -> tuple[slice, ...]:
    """The smallest box around a mask's non-zero voxels, grown by `margin` voxels; empty for an empty mask."""
    footprint = np.asarray(mask.any(axis=2))
    if not footprint.any():
        return (slice(0, 0),) * 3
    xs, ys = np.flatnonzero(footprint.any(axis=1)), np.flatnonzero(footprint.any(axis=0))
    zs = np.flatnonzero(mask[xs[0] : xs[-1] + 1, ys[0] : ys[-1] + 1].any(axis=(0, 1)))
    return tuple(
        slice(max(int(hit[0] - extra), 0), min(int(hit[-1] + 1 + extra), size))
        for hit, extra, size in zip((xs, ys, zs), np.broadcast_to(margin, 3), mask.shape, strict=True)
    )
