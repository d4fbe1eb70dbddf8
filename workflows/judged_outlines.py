"""A model's outline of a scan, made the right way up, and how far to believe that it is a prostate's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch

from zonehop import bundle
from zonehop.networks.pshop import Cascade
from zonehop.networks.pshop.judges import Judges
from zonehop.networks.pshop.likeness import TURNS, UPRIGHT, Turn
from zonehop.networks.stages.poses import Pose
from zonehop.studies.surroundings import Surroundings
from zonehop.studies.volume import Volume
from zonehop.transforms.lattice import Lattice
from zonehop.transforms.metatensors import to_volumes
from zonehop.workflows.steps import Steps

CONVINCING_LIKENESS, LEAST_LIKENESS = 0.5, 0.43
TURNS_TRIED = 3
SURROUNDINGS_MM, VOXEL_MM = (45, 45, 25), 1.0


@dataclass(frozen=True)
class JudgedOutline:
    """What a model gave for a scan after `turn`, back on the scan's own grid."""

    labels: Volume
    meta: dict[str, Any]
    turn: Turn
    likenesses: dict[Turn, float]  # of the outlined place, after each further turn

    @property
    def likeness(self) -> float:
        """How much the outlined place looks like an upright prostate, from about 0 to about 1."""
        return self.likenesses[UPRIGHT]

    @property
    def is_convincing(self) -> bool:
        """Whether it clearly is one, and would look no more so after any turn."""
        return self.likeness >= max(CONVINCING_LIKENESS, *self.likenesses.values())


def judges_of(network: Any) -> Judges:
    """A network's own judges, or else the shipped model's."""
    return network.judges if isinstance(network, Cascade) and network.judges.is_fitted else _shipped_judges()


@cache
def _shipped_judges() -> Judges:
    """They have a file of their own as well, since an export may replace the model."""
    judges = Judges()
    judges.load_state_dict(torch.load(bundle.ROOT / "models" / "judges.pt", weights_only=True))
    return judges


def outline_upright(steps: Steps, scans: Mapping[str, Volume]) -> JudgedOutline:
    """The outline of the scan as it lies, unless that is in doubt and a turned scan gives a convincing one."""
    given = _outline(steps, scans, UPRIGHT)
    if given.likeness >= max(LEAST_LIKENESS, *given.likenesses.values()):
        return given
    tried = {UPRIGHT: given}
    for _ in range(TURNS_TRIED):
        # An outline made the wrong way up mostly still lies on the gland, and so shows which way is right.
        hints = [(score, one.turn.then(turn)) for one in tried.values() for turn, score in one.likenesses.items()]
        _, turn = max((hint for hint in hints if hint[1] not in tried), key=lambda hint: hint[0])
        tried[turn] = latest = _outline(steps, scans, turn)
        if latest.is_convincing and latest.likeness > given.likeness:
            return latest
    return given


def _outline(steps: Steps, scans: Mapping[str, Volume], turn: Turn) -> JudgedOutline:
    t2 = scans["t2"]
    scan = Volume(t2.array, turn.of_affine(t2.affine))
    # A model may read the other sequences too, so they turn with the T2.
    world = scan.affine @ np.linalg.inv(t2.affine)
    turned = scans if turn == UPRIGHT else {name: Volume(one.array, world @ one.affine) for name, one in scans.items()}
    predicted = steps({**turned, "image": scan})["pred"]
    [labels] = to_volumes(predicted)
    likenesses = likenesses_of(scan, labels, judges_of(steps.network))
    return JudgedOutline(Volume(labels.array, t2.affine), predicted.meta, turn, likenesses)


def likenesses_of(t2: Volume, gland: Volume, judges: Judges) -> dict[Turn, float]:
    """How much the place of a gland mask looks like an upright prostate, after each turn."""
    if not (near := Surroundings.of(t2, gland, SURROUNDINGS_MM, VOXEL_MM)).gland.any():
        return dict.fromkeys(TURNS, 0.0)
    view = Lattice.of_scan(near.image.shape, near.spacing_mm)
    return judges.likeness(torch.from_numpy(near.image), view, Pose.of(torch.from_numpy(near.gland), view))
