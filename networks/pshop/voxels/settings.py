"""Everything that tells one PSHop stage from another."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from zonehop.networks.pshop.trees import TreeSettings
from zonehop.networks.stages.windows import WindowSettings


@dataclass(frozen=True, kw_only=True)
class EncoderSettings:
    """The depth of the Saab encoder, and how its energy tree is pruned."""

    hops: int
    split_energy: float = 0.005  # a node with this much energy feeds the next hop
    keep_energy: float = 0.001  # a node with less is dropped


@dataclass(frozen=True, kw_only=True)
class DecoderSettings:
    """The decoder's rounds, and the voxels that they learn from."""

    smoothing_rounds: tuple[int, ...]  # soft-label smoothing at each hop, finest first
    context: bool  # add the features of `context.py`, in every round
    settled: float  # a voxel this near 0 or 1, neighbours included, is not classified again
    confidence: float  # train only on voxels whose downsampled truth is at least this sure
    boosting: TreeSettings


@dataclass(frozen=True, kw_only=True)
class PSHopSettings:
    """The design of a `PSHop` stage."""

    kind: Literal["voxels"] = "voxels"
    features: Literal["voxels-1"] = "voxels-1"  # those of `decoder.py` and `context.py`
    window: WindowSettings
    encoder: EncoderSettings
    decoder: DecoderSettings
    median_size: int = 1  # the in-plane median filter's width, in voxels
    mirror: bool = False  # average with a pass over the mirrored window

    @property
    def pooling(self) -> int:
        """How many voxels, along each axis, make one of the coarsest hop."""
        return 1 << (self.encoder.hops - 1)
