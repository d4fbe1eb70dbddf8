"""The PSHop paper's baselines: a MONAI network in place of each PSHop, seeing the same windows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from monai.losses import DiceCELoss
from monai.networks import nets
from monai.networks.nets import vnet
from torch import nn

from zonehop.networks.stages.protocol import Progress, no_progress
from zonehop.networks.stages.windows import Example, WindowedStage, WindowSettings
from zonehop.studies.errors import InputError


class VNet(nets.VNet):
    """MONAI's V-Net, whose first level has `width` channels in place of 16."""

    def __init__(
        self, spatial_dims: int, in_channels: int, out_channels: int, width: int = 16, dropout: float = 0.5
    ) -> None:
        nn.Module.__init__(self)
        act = ("elu", {"inplace": True})
        down = partial(vnet.DownTransition, spatial_dims, act=act)
        up = partial(vnet.UpTransition, spatial_dims, act=act, dropout_prob=(None, dropout))
        self.in_tr = vnet.InputTransition(spatial_dims, in_channels, width, act)
        self.down_tr32, self.down_tr64 = down(width, 1), down(2 * width, 2)
        self.down_tr128 = down(4 * width, 3, dropout_prob=dropout)
        self.down_tr256 = down(8 * width, 2, dropout_prob=dropout)
        self.up_tr256 = up(16 * width, 16 * width, 2, dropout_prob=(dropout, dropout))
        self.up_tr128 = up(16 * width, 8 * width, 2, dropout_prob=(dropout, dropout))
        self.up_tr64, self.up_tr32 = up(8 * width, 4 * width, 1), up(4 * width, 2 * width, 1)
        self.out_tr = vnet.OutputTransition(spatial_dims, 2 * width, out_channels, act)


ARCHITECTURES = {"VNet": VNet, "BasicUNet": nets.BasicUNet}


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    """Everything that tells one baseline's stage from another."""

    kind: Literal["network"] = "network"
    window: WindowSettings
    architecture: str
    options: dict[str, Any]
    steps: int
    batch: int
    slab: int  # slices in each training sample
    learning_rate: float
    mirror: bool = False
    pooling: int = 16


class NetworkStage(WindowedStage):
    """A stage that is a MONAI network. It learns by gradients, on CUDA where there is one."""

    settings: NetworkSettings
    is_fitted: torch.Tensor

    def __init__(self, settings: NetworkSettings, classes: int) -> None:
        super().__init__()
        self.settings, self.classes, self.steps = settings, classes, settings.steps
        self.register_buffer("is_fitted", torch.tensor(False))
        self.network = self._new_network().eval()

    def _new_network(self) -> nn.Module:
        architecture = ARCHITECTURES[self.settings.architecture]
        return architecture(in_channels=1, out_channels=self.classes, **self.settings.options)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self._logits(image[None])[0].sigmoid().cpu()

    def _logits(self, windows: torch.Tensor) -> torch.Tensor:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        network, windows = self.network.to(device), windows.to(device)
        if self.settings.options["spatial_dims"] == 3:
            return network(windows)
        slices = network(windows.movedim(-1, 1).flatten(0, 1))
        return slices.unflatten(0, (len(windows), -1)).movedim(1, -1)

    def fit(self, examples: Sequence[Example], seed: int = 0, advance: Progress = no_progress) -> None:
        random, loss = np.random.default_rng(seed), DiceCELoss(sigmoid=True, batch=True)
        slices = min(self.settings.slab, *(example.image.shape[-1] for example in examples))
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            self.network = self._new_network()
            optimiser = torch.optim.Adam(self.network.parameters(), self.settings.learning_rate)
            schedule = torch.optim.lr_scheduler.PolynomialLR(optimiser, self.steps, power=0.9)
            for _ in range(self.steps):
                drawn = random.integers(len(examples), size=self.settings.batch)
                batch = torch.stack([_slab(examples[index], slices, random) for index in drawn])
                with torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_available()):
                    logits = self._logits(batch[:, :1]).float()
                optimiser.zero_grad()
                # A channel at a time: given several, the loss would treat them as a softmax.
                errors = map(loss, logits.split(1, dim=1), batch[:, 1:].to(logits.device).split(1, dim=1))
                torch.stack(list(errors)).mean().backward()
                optimiser.step()
                schedule.step()
                advance()
        self.network.eval().zero_grad()
        self.is_fitted.fill_(True)

    def refine(self, examples: Sequence[Example], seed: int = 0) -> None:
        raise InputError("A baseline cannot be refined; train it afresh.")


def _slab(example: Example, slices: int, random: np.random.Generator) -> torch.Tensor:
    """Neighbouring slices of the image and its truth, mirrored half of the time."""
    start = int(random.integers(example.image.shape[-1] - slices + 1))
    slab = torch.cat([part[..., start : start + slices] for part in (example.image, example.truth)])
    return slab.flip(1) if random.random() < 0.5 else slab
