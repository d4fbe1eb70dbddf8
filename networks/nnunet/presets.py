"""How large the members are, and how long they train."""

from __future__ import annotations

from dataclasses import dataclass, replace

from zonehop.studies.members import LESION_MARGIN_MM


@dataclass(frozen=True, kw_only=True)
class Preset:
    """The size of the members' networks, and their training schedule."""

    spacing_mm: float
    folds: int  # 1 trains a single model on every case
    epochs: int
    iterations: int  # in each epoch
    batch: int
    optimiser: str  # "sgd" is nnU-Net's own, with Nesterov momentum 0.99
    learning_rate: float
    mirror_axes: tuple[int, ...]  # in nnU-Net's order: z, y, x
    margin_mm: float = 0.0  # how far past the gland the members see and may mark
    first_features: int = 32
    max_features: int = 320
    max_patch: int | None = None  # voxels along each axis; without it the planner fills 8 GB of GPU memory


PRESETS = {
    "paper": Preset(
        spacing_mm=0.5,
        folds=5,
        epochs=1000,
        iterations=250,
        batch=4,
        optimiser="sgd",
        learning_rate=0.01,
        mirror_axes=(0, 1, 2),
    ),
    # AdamW, since SGD with this much momentum has barely started after a thousand steps.
    "small": Preset(
        spacing_mm=1.5,
        folds=1,
        epochs=16,
        iterations=50,
        batch=2,
        optimiser="adamw",
        learning_rate=0.004,
        mirror_axes=(2,),
        margin_mm=LESION_MARGIN_MM,
        first_features=16,
        max_features=48,
        max_patch=32,
    ),
}
PRESETS["full"] = replace(PRESETS["paper"], margin_mm=LESION_MARGIN_MM)
