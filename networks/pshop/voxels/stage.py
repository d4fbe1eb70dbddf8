"""One PSHop: an encoder and a decoder that segment one window of a scan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import torch
from torch import nn

from zonehop.networks.pshop.trees import REFINING, Trees, TreeSettings
from zonehop.networks.pshop.voxels.decoder import Decisions, HopInput, Round, downsample, schedule
from zonehop.networks.pshop.voxels.encoder import Encoder
from zonehop.networks.pshop.voxels.settings import PSHopSettings
from zonehop.networks.stages.protocol import Progress, no_progress
from zonehop.networks.stages.windows import Example, WindowedStage
from zonehop.transforms.lattice import blur
from zonehop.transforms.threads import one_thread, side_by_side

ENCODER_WINDOWS = 40  # 27-dimensional PCA has long converged by then
NEAR_TRUTH_ODDS = 8.0


class PSHop(WindowedStage):
    """The PSHop paper's voxel classifier: a Saab encoder and a coarse-to-fine XGBoost decoder.

    It is feed-forward throughout: `fit` learns it round by round, and nothing in it has a gradient.
    """

    settings: PSHopSettings

    def __init__(self, settings: PSHopSettings) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = Encoder(settings.encoder)
        self.rounds = schedule(settings.decoder)
        self.steps = len(self.rounds)
        self.classifiers = nn.ModuleList(Trees() for _ in self.rounds)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        """A (1, x, y, z) window to each class's probability, (classes, x, y, z)."""
        *_, last = self.decode(image)
        return median_filter(last, self.settings.median_size)

    def decode(self, image: torch.Tensor) -> Iterator[torch.Tensor]:
        """Each class's probability after each of the `rounds`, at that round's resolution."""
        encoded = self.encoder(image)
        decisions = Decisions()
        for step, trees in zip(self.rounds, self.trees(), strict=True):
            decisions = decisions if step.smoothing else decisions.upsampled()
            features = encoded[step.hop] if step.needs_encoder else None
            decisions = step.decide(trees, HopInput(downsample(image, step.hop), features), decisions)
            assert decisions.latest is not None
            yield decisions.latest

    @property
    def is_fitted(self) -> bool:
        return all(trees.booster for trees in self.trees()) and all(len(b) for b in self.encoder.buffers())

    def trees(self) -> list[Trees]:
        """Each round's classifier."""
        return [trees for trees in self.classifiers if isinstance(trees, Trees)]

    def fit(self, examples: Sequence[Example], seed: int = 0, advance: Progress = no_progress) -> None:
        """Learn the encoder, then each round from the decisions of those before. Calls `advance` per round."""
        drawn = np.random.default_rng(seed).permutation(len(examples))[:ENCODER_WINDOWS]
        with one_thread():
            self.encoder.fit([examples[index].image for index in drawn])
        self._grow_trees(examples, self.settings.decoder.boosting, seed, advance)

    def refine(self, examples: Sequence[Example], seed: int = 0) -> None:
        """Go on boosting every round. The encoder and the trees so far stay as they are."""
        self._grow_trees(examples, replace(self.settings.decoder.boosting, **REFINING), seed, no_progress)

    def _grow_trees(self, examples: Sequence[Example], settings: TreeSettings, seed: int, advance: Progress) -> None:
        decisions, randoms = [Decisions()] * len(examples), np.random.default_rng(seed).spawn(len(examples))
        for step, trees in zip(self.rounds, self.trees(), strict=True):
            if not step.smoothing:
                decisions = side_by_side(Decisions.upsampled, decisions)
            quota = max((settings.rows >> step.hop) // len(examples), 1)
            rows = side_by_side(partial(self._rows, step, quota), examples, decisions, randoms)
            features, truth = (torch.cat([one.T for one in part]) for part in zip(*rows, strict=True))
            del rows
            trees.fit(features, truth, settings, seed)
            if step is not self.rounds[-1]:
                decisions = side_by_side(partial(self._decide, step, trees), examples, decisions)
            advance()

    def _decide(self, step: Round, trees: Trees, example: Example, decisions: Decisions) -> Decisions:
        return step.decide(trees, self._input(step, example), decisions)

    def _input(self, step: Round, example: Example) -> HopInput:
        encoded = self.encoder(example.image, step.hop + 1)[-1] if step.needs_encoder else None
        return HopInput(downsample(example.image, step.hop), encoded)

    def _rows(
        self, step: Round, quota: int, example: Example, decisions: Decisions, random: np.random.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Confident-sample selection (section 3.2.2): features and truth of up to `quota` voxels."""
        given = self._input(step, example)
        truth = downsample(example.truth, step.hop)
        voxels = step.open_voxels(given.image, decisions)
        if not len(voxels):
            voxels = torch.arange(given.image.numel())
        odds = torch.ones(len(voxels))
        if len(voxels) == given.image.numel():
            # Nearly all of a whole window is plain background.
            odds[blur(truth.sum(dim=0), 1.5).flatten() > 0.05] = NEAR_TRUTH_ODDS
        truth = truth.flatten(1)[:, voxels]
        usable = torch.maximum(truth, 1 - truth).amin(dim=0) >= step.settings.confidence
        usable &= downsample(example.scanned[None].float(), step.hop).flatten()[voxels] >= 0.5
        # An exponential race draws without replacement, in proportion to the odds.
        race = odds * usable / torch.from_numpy(random.exponential(size=len(voxels)))
        drawn = race.topk(min(quota, max(int(usable.sum()), 1))).indices.sort().values
        return step.features(given, decisions, voxels[drawn]), truth[:, drawn].clamp(0, 1)


def median_filter(probabilities: torch.Tensor, size: int) -> torch.Tensor:
    """The in-plane median, to 8 bits. Thresholding it gives the median of the thresholded mask."""
    if size == 1:
        return probabilities
    slices = (probabilities * 255).round().byte().permute(0, 3, 1, 2).contiguous().numpy()
    filtered = np.array([[cv2.medianBlur(plane, size) for plane in channel] for channel in slices])
    return torch.from_numpy(filtered).permute(0, 2, 3, 1) / 255
