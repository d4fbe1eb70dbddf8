"""Everything that tells one anatomy model from another, and the presets."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import Discriminator

from zonehop.networks.baselines import NetworkSettings
from zonehop.networks.pshop.divider import DividerSettings
from zonehop.networks.pshop.surfaces.outliner import OutlinerSettings
from zonehop.networks.pshop.trees import TreeSettings
from zonehop.networks.pshop.voxels.settings import DecoderSettings, EncoderSettings, PSHopSettings
from zonehop.networks.stages.poses import Jitter
from zonehop.networks.stages.windows import WindowSettings
from zonehop.studies.errors import InputError

StageSettings = Annotated[PSHopSettings | OutlinerSettings | NetworkSettings, Discriminator("kind")]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A whole anatomy model's design. Its file holds these, so that it runs the same in every release."""

    preset: str
    preprocessing: Literal["default", "paper"]  # one of inference.yaml's `preprocessings`
    spacing_mm: tuple[float, ...]
    bias_sigma_mm: float | None = None
    contrast_sigma_mm: float | None = None
    clahe_limit: float | None = None
    training_scans: int = 0  # cases are topped up to this many with augmented copies
    locate: StageSettings | None = None
    gland: StageSettings
    zones: StageSettings | None
    divider: DividerSettings | None = None

    def stages(self) -> dict[str, StageSettings]:
        """The settings of each stage that it has, in the order that they run."""
        stages = {"locate": self.locate, "gland": self.gland, "zones": self.zones}
        return {name: stage for name, stage in stages.items() if stage}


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
    preprocessing="paper",
    spacing_mm=(0.625, 0.625, 1.5),
    clahe_limit=2.0,
    gland=_PAPER_GLAND,
    # 256 × 256 voxels of 0.625 mm, resized to 128 × 128.
    zones=replace(_PAPER_GLAND, window=WindowSettings(voxels=(128, 128, None), voxel_mm=(1.25, 1.25, 1.5))),
)

_BOOSTING = TreeSettings(rows=100_000, trees=100, depth=7, learning_rate=0.15, feature_share=0.2)
DEFAULT = Settings(
    preset="default",
    preprocessing="default",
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
        strides_mm=(3.0, 2.2, 1.6, 1.2, 0.9),
        jitter=Jitter(centre=0.5, size=0.26),
        boosting=_BOOSTING,
        passes=3,
        settled_mm=0.55,
    ),
    zones=OutlinerSettings(
        strides_mm=(1.6, 1.1, 0.8),
        jitter=Jitter(centre=0.15, size=0.1),
        boosting=replace(_BOOSTING, rows=60_000, trees=60, learning_rate=0.2),
        starts=2,
    ),
    divider=DividerSettings(scans=80, boosting=replace(_BOOSTING, rows=150_000, trees=30, depth=6, feature_share=0.4)),
)

PRESETS = {settings.preset: settings for settings in (DEFAULT, PAPER)}


def preset_named(name: str) -> Settings:
    """One of `PRESETS`."""
    if name not in PRESETS:
        raise InputError(f"There is no preset {name}; choose {' or '.join(PRESETS)}, or add a baseline's config.")
    return PRESETS[name]


def baseline_settings(preset: str, coarsening: int = 1, **network: Any) -> Settings:
    """A baseline's settings: a network in each of `paper`'s windows, with voxels `coarsening` times as long."""

    def coarse(window: WindowSettings) -> WindowSettings:
        return WindowSettings(
            voxels=tuple(count and count // coarsening for count in window.voxels),
            voxel_mm=tuple(length and length * coarsening for length in window.voxel_mm),
        )

    stages: dict[str, Any] = {
        name: NetworkSettings(window=coarse(getattr(PAPER, name).window), **network) for name in PAPER.stages()
    }
    return replace(PAPER, preset=preset, **stages)
