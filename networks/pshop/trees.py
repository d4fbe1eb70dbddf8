"""XGBoost classifiers and regressions that live in a torch state dict."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import xgboost
from torch import nn

BINS = 32
LOGISTIC = {"objective": "binary:logistic", "base_score": 0.5}
HUBER = {"objective": "reg:pseudohubererror", "huber_slope": 1.5, "base_score": 0.0}
# Refining goes on boosting, gently.
REFINING: dict[str, Any] = {"rows": 80_000, "trees": 12, "depth": 4, "learning_rate": 0.06}


@dataclass(frozen=True, kw_only=True)
class TreeSettings:
    """The size of one XGBoost model."""

    rows: int  # training voxels or vertices; each coarser hop gets half
    trees: int
    depth: int
    learning_rate: float
    feature_share: float


def bytes_to_tensor(data: bytes) -> torch.Tensor:
    """Bytes as a tensor that a state dict can hold."""
    return torch.tensor(np.frombuffer(data, dtype=np.uint8))


def tensor_to_bytes(tensor: torch.Tensor) -> bytes:
    """The inverse of `bytes_to_tensor`."""
    return tensor.cpu().numpy().tobytes()


class StoredShapes(nn.Module):
    """A module whose buffers take the shapes of those that it loads, since fitting decides how large they are."""

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        for name, buffer in list(self.named_buffers(recurse=False)):
            setattr(self, name, torch.empty_like(state_dict.get(prefix + name, buffer)))
        super()._load_from_state_dict(state_dict, prefix, *args)


class Trees(nn.Module):
    """Features (rows, features) to predictions (rows, targets). Fitting again adds to the trees so far."""

    def __init__(self, objective: dict[str, Any] = LOGISTIC) -> None:
        super().__init__()
        self.objective = objective
        self.booster: xgboost.Booster | None = None
        self.stored = b""  # the booster as its file holds it

    def fit(self, features: torch.Tensor, truth: torch.Tensor, settings: TreeSettings, seed: int) -> None:
        """Grow trees for (rows, features) and (rows, targets)."""
        parameters = self.objective | {
            "max_depth": settings.depth,
            "learning_rate": settings.learning_rate,
            "colsample_bynode": settings.feature_share,
            "min_child_weight": min(20, len(features) / 5000),
            "max_bin": BINS,
            "nthread": 0,
            "seed": seed,
        }
        table = features.contiguous().numpy()
        if self.booster:
            # Earlier trees split between other bins, so they must see the exact values.
            rows = xgboost.DMatrix(table, truth.numpy())
        else:
            # Finding the bins on every row would take as long as growing the trees.
            bins = xgboost.QuantileDMatrix(table[:: len(table) // 5000 + 1], max_bin=BINS)
            rows = xgboost.QuantileDMatrix(table, truth.numpy(), ref=bins, max_bin=BINS)
        booster = xgboost.train(parameters, rows, settings.trees, xgb_model=self.booster)
        self._keep(zlib.compress(booster.save_raw("ubj")))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        assert self.booster is not None
        return torch.from_numpy(self.booster.inplace_predict(features.contiguous().numpy())).view(len(features), -1)

    def get_extra_state(self) -> torch.Tensor:
        return bytes_to_tensor(self.stored)

    def set_extra_state(self, state: torch.Tensor) -> None:
        self._keep(tensor_to_bytes(state))

    def _keep(self, stored: bytes) -> None:
        self.stored = stored
        # One thread each, since callers predict side by side.
        self.booster = (
            xgboost.Booster({"nthread": 1}, model_file=bytearray(zlib.decompress(stored))) if stored else None
        )
