"""Everything that tells one PSHop from another, and the two presets."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

# Refining goes on boosting, gently.
REFINING: dict[str, Any] = {"rows": 80_000, "trees": 12, "depth": 4, "learning_rate": 0.06}


@dataclass(frozen=True, kw_only=True)
class Jitter:
    """In training, the error given to the true gland's pose."""

    centre: float = 0.0  # in its spreads
    size: float = 0.0  # in the logarithm of its spreads


@dataclass(frozen=True, kw_only=True)
class TreeSettings:
    rows: int  # training voxels or vertices; each coarser hop gets half
    trees: int
    depth: int
    learning_rate: float
    feature_share: float


@dataclass(frozen=True, kw_only=True)
class WindowSettings:
    """The box that a stage sees. Along each axis it is, by the first rule that applies:

    `voxels` of `voxel_mm`, centred on the gland; or the whole scan, in `voxels` or at `voxel_mm`.
    """

    voxels: tuple[int | None, ...] = (None, None, None)
    voxel_mm: tuple[float | None, ...] = (None, None, None)


@dataclass(frozen=True, kw_only=True)
class EncoderSettings:
    hops: int
    split_energy: float = 0.005  # a node with this much energy feeds the next hop
    keep_energy: float = 0.001  # a node with less is dropped


@dataclass(frozen=True, kw_only=True)
class DecoderSettings:
    smoothing_rounds: tuple[int, ...]  # soft-label smoothing at each hop, finest first
    context: bool  # add the features of `context.py`, in every round
    settled: float  # a voxel this near 0 or 1, neighbours included, is not classified again
    confidence: float  # train only on voxels whose downsampled truth is at least this sure
    boosting: TreeSettings


@dataclass(frozen=True, kw_only=True)
class PSHopSettings:
    window: WindowSettings
    encoder: EncoderSettings
    decoder: DecoderSettings
    median_size: int = 1  # the in-plane median filter's width, in voxels
    mirror: bool = False  # average with a pass over the mirrored window

    @property
    def pooling(self) -> int:
        return 1 << (self.encoder.hops - 1)


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    """A baseline's stage."""

    window: WindowSettings
    architecture: str
    options: dict[str, Any]
    steps: int
    batch: int
    slab: int  # slices in each training sample
    learning_rate: float
    mirror: bool = False
    pooling: int = 16


@dataclass(frozen=True, kw_only=True)
class OutlinerSettings:
    strides_mm: tuple[float, ...]  # a round for each
    jitter: Jitter
    boosting: TreeSettings
    starts: int = 4
    passes: int = 1  # each starts around the result of the one before


WindowedSettings = PSHopSettings | NetworkSettings
StageSettings = WindowedSettings | OutlinerSettings


@dataclass(frozen=True, kw_only=True)
class Settings:
    preset: str
    spacing_mm: tuple[float, ...]
    bias_sigma_mm: float | None = None
    contrast_sigma_mm: float | None = None
    clahe_limit: float | None = None
    training_scans: int = 0  # cases are topped up to this many with augmented copies
    locate: StageSettings | None = None
    gland: StageSettings
    zones: StageSettings | None

    @property
    def preprocessing(self) -> str:
        """Names the bundle's preprocessing config. The baselines share the paper's."""
        return self.preset if self.preset in PRESETS else "paper"

    def stages(self) -> dict[str, StageSettings]:
        stages = {"locate": self.locate, "gland": self.gland, "zones": self.zones}
        return {name: stage for name, stage in stages.items() if stage}

    @staticmethod
    def from_dict(values: dict[str, Any]) -> Settings:
        """The inverse of `dataclasses.asdict`, after a trip through JSON."""
        return _rebuild(Settings, values)


_PARTS = {
    **dict.fromkeys(("locate", "gland", "zones"), PSHopSettings),
    "window": WindowSettings,
    "encoder": EncoderSettings,
    "decoder": DecoderSettings,
    "boosting": TreeSettings,
    "jitter": Jitter,
}


def _rebuild(kind: Any, value: Any) -> Any:
    if kind and isinstance(value, dict):
        kind = NetworkSettings if "architecture" in value else OutlinerSettings if "strides_mm" in value else kind
        return kind(**{name: _rebuild(_PARTS.get(name), part) for name, part in value.items()})
    return tuple(value) if isinstance(value, list) else value


_PAPER_GLAND = PSHopSettings(
    window=WindowSettings(voxels=(128, 128, None), voxel_mm=(None, None, 1.5)),
    encoder=EncoderSettings(hops=4),
    decoder=DecoderSettings(
        smoothing_rounds=(2, 2, 2, 2),
        context=False,
        settled=0.0,
        confidence=0.8,
        boosting=TreeSettings(rows=300_000, trees=60, depth=6, learning_rate=0.3, feature_share=1.0),
    ),
    median_size=7,
)
PAPER = Settings(
    preset="paper",
    spacing_mm=(0.625, 0.625, 1.5),
    clahe_limit=2.0,
    gland=_PAPER_GLAND,
    # 256 × 256 voxels of 0.625 mm, resized to 128 × 128.
    zones=replace(_PAPER_GLAND, window=WindowSettings(voxels=(128, 128, None), voxel_mm=(1.25, 1.25, 1.5))),
)

_BOOSTING = TreeSettings(rows=100_000, trees=100, depth=7, learning_rate=0.15, feature_share=0.2)
DEFAULT = Settings(
    preset="default",
    spacing_mm=(1.0, 1.0, 2.5),
    bias_sigma_mm=18.0,
    contrast_sigma_mm=10.0,
    training_scans=860,
    locate=PSHopSettings(
        window=WindowSettings(voxel_mm=(4.0, 4.0, 4.0)),
        encoder=EncoderSettings(hops=2, split_energy=0.02, keep_energy=0.002),
        decoder=DecoderSettings(
            smoothing_rounds=(0, 1),
            context=True,
            settled=0.02,
            confidence=0.5,
            boosting=replace(_BOOSTING, rows=200_000),
        ),
        mirror=True,
    ),
    gland=OutlinerSettings(
        strides_mm=(3.0, 2.2, 1.6, 1.2, 0.9), jitter=Jitter(centre=0.5, size=0.26), boosting=_BOOSTING, passes=3
    ),
    zones=OutlinerSettings(
        strides_mm=(1.6, 1.1, 0.8),
        jitter=Jitter(centre=0.15, size=0.1),
        boosting=replace(_BOOSTING, rows=60_000, trees=60, learning_rate=0.2),
    ),
)

PRESETS = {settings.preset: settings for settings in (DEFAULT, PAPER)}
