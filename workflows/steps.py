"""A model with the transforms around it, as a config wires them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from monai.inferers import Inferer


@dataclass(frozen=True)
class Steps:
    """The four parts of any MONAI inference, applied to one dictionary."""

    preprocessing: Callable
    network: Any
    inferer: Inferer
    postprocessing: Callable

    @torch.no_grad()
    def infer(self, data: dict[str, Any]) -> dict[str, Any]:
        """The preprocessed dictionary, with the network's output for its `image` as `pred`."""
        data = self.preprocessing(data)
        return {**data, "pred": self.inferer(data["image"][None], self.network)[0]}

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        """As `infer`, and postprocessed."""
        return self.postprocessing(self.infer(data))
