"""What a model has learned about its own results: whether they show an upright prostate, and how good they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn.functional import pad

from zonehop.networks.pshop.likeness import Likeness
from zonehop.networks.pshop.trees import StoredShapes

RIDGE = 0.1
GLAND_DICE, PZ_DICE = (0.6, 0.97), (0.2, 0.97)  # beyond these, a few outlines would decide the whole fit


def soft_dice(belief: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """The Dice between probabilities and a mask."""
    return 2 * (belief * mask).sum() / (belief.sum() + mask.sum() + 1e-6)


def gland_evidence(volume_ml: float, confidence: float, sharpness: float) -> torch.Tensor:
    """What a gland's Dice is foretold from. The same error in millimetres costs a small gland more."""
    sizes = torch.tensor([volume_ml, 1 - confidence])
    return torch.tensor([*sizes.clamp(min=1e-2).log(), sharpness])


def pz_evidence(image: torch.Tensor, zones: torch.Tensor, sharpness: float) -> torch.Tensor:
    """What a PZ's Dice is foretold from: how much of it lies clear of its edges, and how far it outshines the TZ."""
    in_pz, in_tz = ((image * zone).sum() / (zone.sum() + 1e-6) for zone in zones)
    return torch.tensor([soft_dice(zones[0], zones[0] > 0.5), in_pz - in_tz, sharpness])


class DiceForecast(StoredShapes):
    """A ridge regression from an outline's evidence to the logit of its Dice."""

    weights: torch.Tensor

    def __init__(self, dice_range: tuple[float, float]) -> None:
        super().__init__()
        self.dice_range = dice_range
        self.register_buffer("weights", torch.empty(0))

    def forward(self, evidence: torch.Tensor | None) -> float | None:
        """The expected Dice; None without evidence, or without a fit."""
        if evidence is None or not len(self.weights):
            return None
        return float((pad(evidence.cpu().flatten(), (0, 1), value=1) @ self.weights.cpu()).sigmoid())

    def fit(self, outlines: Sequence[tuple[torch.Tensor, float]]) -> None:
        """Learn from each outline's evidence and true Dice."""
        evidence = torch.stack([one.flatten() for one, _ in outlines])
        truth = torch.tensor([float(dice) for _, dice in outlines]).clamp(*self.dice_range).logit()
        centred = evidence - evidence.mean(dim=0)
        gram = centred.T @ centred
        slopes = torch.linalg.solve(gram + torch.diag(RIDGE * gram.diag() + 1e-6), centred.T @ truth)
        self.weights = pad(slopes, (0, 1), value=float((truth - evidence @ slopes).mean()))


class Judges(nn.Module):
    """The likeness of a place to an upright prostate, and the expected Dice of a gland and of its PZ."""

    def __init__(self) -> None:
        super().__init__()
        self.likeness, self.gland, self.pz = Likeness(), DiceForecast(GLAND_DICE), DiceForecast(PZ_DICE)

    @property
    def is_fitted(self) -> bool:
        """False for a model of format 2, and for one that had too few patients to learn them from."""
        return bool(len(self.likeness.weights))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        for name, _ in self.named_buffers():
            state_dict.setdefault(prefix + name, torch.empty(0))
        super()._load_from_state_dict(state_dict, prefix, *args)
