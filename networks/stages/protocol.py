"""What a cascade asks of each of its stages."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from zonehop.networks.stages.poses import Pose
from zonehop.transforms.lattice import Lattice

Progress = Callable[[], object]


def no_progress() -> None:
    """The `Progress` of a caller who is not watching."""


@dataclass(frozen=True)
class Finding:
    """What a stage makes of the gland."""

    probability: torch.Tensor  # (1, x, y, z)
    poses: list[Pose]  # its own, then any others that it might have
    sharpness: float | None = None  # how much an outline looks like an edge, from about 0 to about 1


class Stage(nn.Module, ABC):
    """One model of a cascade. Any kind can find the gland or divide it.

    An `image` is a preprocessed scan, (1, x, y, z), on the lattice `scan`.
    """

    steps: int  # how often `fit` reports progress
    is_fitted: Any  # true once it has learned, or loaded, all that it needs

    @abstractmethod
    def find_gland(self, image: torch.Tensor, scan: Lattice, poses: Sequence[Pose]) -> Finding:
        """Where the gland lies. `poses` are an earlier stage's."""

    @abstractmethod
    def find_zones(self, image: torch.Tensor, scan: Lattice, pose: Pose, gland: torch.Tensor) -> torch.Tensor:
        """The shares of PZ and TZ in each voxel's gland, (2, x, y, z)."""

    @abstractmethod
    def example(self, image: torch.Tensor, truth: torch.Tensor, scan: Lattice, random: np.random.Generator) -> Any:
        """What `fit` needs of one scan. `truth` is the gland, or PZ and TZ, from 0 to 1."""

    @abstractmethod
    def fit(self, examples: Sequence[Any], seed: int = 0, advance: Progress = no_progress) -> None:
        """Learn afresh, calling `advance` after each of its `steps`."""

    @abstractmethod
    def refine(self, examples: Sequence[Any], seed: int = 0) -> None:
        """Keep what was learned, and correct it a little."""
