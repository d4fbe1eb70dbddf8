"""MONAI metrics on binary masks, (batch, structures, x, y, z), with one set of rules for empty masks."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, Literal

import nibabel
import numpy as np
import torch
from monai.data import MetaTensor
from monai.metrics import CumulativeIterationMetric
from monai.utils import MetaKeys

from zonehop.metrics.lesions import LesionCounts, count_lesions
from zonehop.metrics.overlap import TOLERANCE_MM, average_hausdorff, dice, surface_distances_mm, tolerant_dice
from zonehop.studies.morphology import ROUNDING_MM
from zonehop.studies.volume import bounding_box, spacing_of

SURFACE_TOLERANCE_MM = 2.0
LEVELS = ("apex", "mid", "base")
FIELD_OF_VIEW = "field_of_view"  # in a cropped mask's meta: the shape that it had before


@dataclass(frozen=True, eq=False)
class MaskPair:
    """One structure, cropped to where either mask has it. Pairs of equal content are equal, so work can be shared."""

    predicted: np.ndarray
    truth: np.ndarray
    known_spacing_mm: np.ndarray | None
    field_of_view: np.ndarray  # in voxels

    @property
    def spacing_mm(self) -> np.ndarray:
        """The voxel size. Asking for an unknown one is an error."""
        if self.known_spacing_mm is None:
            raise ValueError("This metric needs the voxel size: give MetaTensors with an affine, or `spacing=`.")
        return self.known_spacing_mm

    @cached_property
    def _content(self) -> tuple[object, ...]:
        parts = self.predicted, self.truth, self.known_spacing_mm, self.field_of_view
        return self.truth.shape, *(part.tobytes() for part in parts if part is not None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MaskPair) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)


@lru_cache(maxsize=8)
def _surface_distances_mm(pair: MaskPair) -> list[np.ndarray]:
    """Three metrics ask for these, one after another, for each of a case's structures."""
    return surface_distances_mm(pair.predicted, pair.truth, pair.spacing_mm)


class MaskMetric(CumulativeIterationMetric):
    """A MONAI metric on binary masks, (batch, structures, x, y, z), without a background channel.

    Undefined scores are NaN. The voxel size comes from the tensors' affine, or from `spacing=` in the call.
    It is never assumed.

    Args:
        channels: the structures to score; by default all.
    """

    def __init__(self, channels: Sequence[int] | None = None) -> None:
        super().__init__()
        self.channels = channels

    @abstractmethod
    def score(self, pair: MaskPair) -> float:
        """One structure's score, or NaN where it is undefined."""

    def aggregate(self) -> torch.Tensor:
        """Each channel's mean over the cases where the score is defined."""
        scores = self.get_buffer()
        return torch.tensor(math.nan) if scores is None else scores.nanmean(dim=0)

    def counts(self) -> torch.Tensor:
        """The n of each mean."""
        return (~self.get_buffer().isnan()).sum(dim=0)

    def _compute_tensor(self, y_pred: torch.Tensor, y: torch.Tensor | None = None, **kwargs: Any) -> torch.Tensor:
        if y is None or y_pred.shape != y.shape or y.ndim != 5:
            raise ValueError(f"Give two (batch, structures, x, y, z) masks of one shape, not {tuple(y_pred.shape)}.")
        predicted, truth = self._masks(y_pred, y)
        spacings = _spacings(y_pred, y, kwargs.get("spacing"))
        whole = np.reshape(getattr(y, "meta", {}).get(FIELD_OF_VIEW, y.shape[2:]), (-1, 3))
        scores = np.full(truth.shape[:2], math.nan)
        score = cache(self.score)  # a zone's lesions are often all of them
        for case, channel in np.ndindex(*scores.shape):
            if self.channels is None or channel in self.channels:
                masks = predicted[case, channel], truth[case, channel]
                box = bounding_box(masks[0] | masks[1])
                pair = MaskPair(masks[0][box], masks[1][box], spacings[case], whole[case % len(whole)])
                scores[case, channel] = score(pair)
        return torch.from_numpy(scores)

    def _masks(self, y_pred: torch.Tensor, y: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
        return _binary(y_pred), _binary(y)


def _binary(mask: torch.Tensor) -> np.ndarray:
    array = np.asarray(mask.cpu())
    if array.dtype != bool and ((array != 0) & (array != 1)).any():
        raise ValueError("Masks must hold only 0 and 1, with a channel for each structure; use AsDiscrete.")
    return array.astype(bool, copy=False)


def _spacings(y_pred: torch.Tensor, y: torch.Tensor, given: Any) -> Sequence[np.ndarray | None]:
    if given is not None:
        return list(np.broadcast_to(np.asarray(given, dtype=float), (len(y), 3)))
    affines = _affines(y_pred, y)
    return [None] * len(y) if affines is None else [spacing_of(affine) for affine in affines]


def _affines(y_pred: torch.Tensor, y: torch.Tensor) -> np.ndarray | None:
    for mask in (y, y_pred):
        if isinstance(mask, MetaTensor):
            affines = np.asarray(mask.affine.cpu(), dtype=float).reshape(-1, 4, 4)
            # A MetaTensor made without an affine gets the identity, which says nothing.
            if MetaKeys.ORIGINAL_AFFINE in mask.meta or (affines != np.eye(4)).any():
                return np.broadcast_to(affines, (len(y), 4, 4))
    return None


class AgreementMetric(MaskMetric):
    """A metric of how well two masks agree: undefined where the truth is empty, and `worst` for a miss."""

    def score(self, pair: MaskPair) -> float:
        if not pair.truth.any():
            return math.nan
        return self.compare(pair) if pair.predicted.any() else self.worst(pair)

    @abstractmethod
    def compare(self, pair: MaskPair) -> float:
        """The score of two masks, neither of which is empty."""

    def worst(self, pair: MaskPair) -> float:
        """The score of a miss."""
        return 0.0


class DiceMetric(AgreementMetric):
    """The Dice coefficient. A miss scores 0, and an empty truth is undefined."""

    def compare(self, pair: MaskPair) -> float:
        return dice(pair.predicted, pair.truth)


class LevelDiceMetric(DiceMetric):
    """Dice within a third of the true gland's slices. The masks are MetaTensors, whose affine says where the head is.

    What is predicted beyond the gland's ends counts against the apex or the base.

    Args:
        level: `apex`, `mid` or `base`.
        channels: the structures to score; by default all. Together, their truths make up the gland.
    """

    def __init__(self, level: str, channels: Sequence[int] | None = None) -> None:
        super().__init__(channels)
        self.third = LEVELS.index(level)

    def _masks(self, y_pred: torch.Tensor, y: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
        if (affines := _affines(y_pred, y)) is None:
            raise ValueError("This metric needs to know where the head is: give MetaTensors with an affine.")
        predicted, truth = super()._masks(y_pred, y)
        glands = truth[:, slice(None) if self.channels is None else list(self.channels)].max(axis=1)
        slabs = np.stack([self._slab(gland, affine) for gland, affine in zip(glands, affines, strict=True)])[:, None]
        return predicted & slabs, truth & slabs

    def _slab(self, gland: np.ndarray, affine: np.ndarray) -> np.ndarray:
        if not gland.any():
            return gland
        axes, signs = nibabel.io_orientation(affine).T
        axis = int(axes.argmax())
        span = bounding_box(gland)[axis]
        along = (np.indices(gland.shape, sparse=True)[axis] + 0.5 - span.start) / (span.stop - span.start)
        height = along if signs[axis] > 0 else 1 - along
        return np.broadcast_to((3 * height).clip(0, 2).astype(int) == self.third, gland.shape)


class TolerantDiceMetric(AgreementMetric):
    """The tolerant Dice, DSCτ, of Vaitulevičius et al. One shared voxel can give 1, so show Dice beside it.

    Args:
        tolerance_mm: errors this near the other mask are forgiven.
        channels: the structures to score; by default all.

    Example:
        >>> TolerantDiceMetric(tolerance_mm=5)(predicted, truth, spacing=(0.5, 0.5, 3))
    """

    def __init__(self, tolerance_mm: float = TOLERANCE_MM, channels: Sequence[int] | None = None) -> None:
        super().__init__(channels)
        self.tolerance_mm = tolerance_mm

    def compare(self, pair: MaskPair) -> float:
        return tolerant_dice(pair.predicted, pair.truth, pair.spacing_mm, self.tolerance_mm)


class SurfaceDiceMetric(AgreementMetric):
    """MONAI's surface Dice: the share of both surfaces that lies within `tolerance_mm` of the other."""

    def __init__(self, tolerance_mm: float = SURFACE_TOLERANCE_MM, channels: Sequence[int] | None = None) -> None:
        super().__init__(channels)
        self.tolerance_mm = tolerance_mm

    def compare(self, pair: MaskPair) -> float:
        return float(np.mean(np.concatenate(_surface_distances_mm(pair)) <= self.tolerance_mm + ROUNDING_MM))


class DistanceMetric(AgreementMetric):
    """A distance between two masks, in millimetres. A miss scores the image's diagonal."""

    def worst(self, pair: MaskPair) -> float:
        return float(np.linalg.norm(pair.field_of_view * pair.spacing_mm))


class Hausdorff95Metric(DistanceMetric):
    """MONAI's 95th-percentile Hausdorff distance, in millimetres. A miss scores the image's diagonal."""

    def compare(self, pair: MaskPair) -> float:
        return max(float(np.percentile(one_way, 95)) for one_way in _surface_distances_mm(pair))


class SurfaceDistanceMetric(DistanceMetric):
    """MONAI's average symmetric surface distance (ASSD), in millimetres. A miss scores the image's diagonal."""

    def compare(self, pair: MaskPair) -> float:
        return float(np.concatenate(_surface_distances_mm(pair)).mean())


class AverageHausdorffMetric(AgreementMetric):
    """The PSHop paper's distance, in millimetres or, as there, in voxels. A miss scores the image's diagonal."""

    def __init__(self, in_voxels: bool = False, channels: Sequence[int] | None = None) -> None:
        super().__init__(channels)
        self.in_voxels = in_voxels

    def compare(self, pair: MaskPair) -> float:
        return average_hausdorff(pair.predicted, pair.truth, self._spacing(pair))

    def worst(self, pair: MaskPair) -> float:
        return float(np.linalg.norm(pair.field_of_view * self._spacing(pair)))

    def _spacing(self, pair: MaskPair) -> np.ndarray:
        return np.ones(3) if self.in_voxels else pair.spacing_mm


class VolumeMetric(MaskMetric):
    """The volume of the `true` or the `predicted` mask, in millilitres."""

    def __init__(self, of: Literal["true", "predicted"], channels: Sequence[int] | None = None) -> None:
        super().__init__(channels)
        self.of = of

    def score(self, pair: MaskPair) -> float:
        mask = {"true": pair.truth, "predicted": pair.predicted}[self.of]
        return float(np.count_nonzero(mask) * pair.spacing_mm.prod() / 1000)


class VolumeErrorMetric(MaskMetric):
    """Predicted less true volume, in millilitres. Undefined where both are empty."""

    def __init__(self, absolute: bool = False, channels: Sequence[int] | None = None) -> None:
        super().__init__(channels)
        self.absolute = absolute

    def score(self, pair: MaskPair) -> float:
        if not pair.truth.size:
            return math.nan
        error = (np.count_nonzero(pair.predicted) - np.count_nonzero(pair.truth)) * pair.spacing_mm.prod() / 1000
        return float(abs(error) if self.absolute else error)


class FalsePositivePatientMetric(MaskMetric):
    """Where the truth is empty: 1 if anything was predicted, else 0. Its mean is the rate."""

    def score(self, pair: MaskPair) -> float:
        return math.nan if pair.truth.any() else float(pair.predicted.any())


class LesionCountMetric(MaskMetric):
    """A patient's `true`, `predicted`, `missed`, `spurious` or `fragmented` lesions."""

    def __init__(self, count: str, channels: Sequence[int] | None = None) -> None:
        super().__init__(channels)
        if count not in LesionCounts._fields:
            raise ValueError(f"count is one of {', '.join(LesionCounts._fields)}, not {count!r}.")
        self.count = count

    def score(self, pair: MaskPair) -> float:
        counts = count_lesions(pair.predicted, pair.truth)
        return math.nan if self.count in ("missed", "fragmented") and not counts.true else getattr(counts, self.count)
