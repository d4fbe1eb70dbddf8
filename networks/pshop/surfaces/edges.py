"""How far each vertex lies from the edge: linear detectors of the edge at several distances, then trees."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch
from torch.nn.functional import pad

from zonehop.networks.pshop.surfaces import geometry
from zonehop.networks.pshop.trees import HUBER, StoredShapes, Trees, TreeSettings
from zonehop.transforms.threads import one_thread, side_by_side

OFFSETS = torch.tensor([-4, -2.5, -1, 0, 1, 2.5, 4])  # in strides
ON_THE_EDGE = 2 + OFFSETS.tolist().index(0)  # among the responses, after the distance and its size
REGIONS, REGION_WIDTH = 40, 0.2
RIDGE = 0.03
WIDTHS = (0.1, 0.2, 0.45)
BATCH = 8  # surfaces at a time in training, where a copy of all would take a gigabyte


class EdgeFinder(StoredShapes):
    """A regressor of each vertex's distance to the edge: linear detectors, and trees on their responses.

    Ridge regression pools many weak features better than trees can, and trees weigh up what it finds.
    The apex, the bladder neck and the rectal wall look nothing alike, so each region has its own detectors.
    """

    mean: torch.Tensor
    deviation: torch.Tensor
    detectors: torch.Tensor  # (regions, features + 1, responses)

    def __init__(self) -> None:
        super().__init__()
        for name in ("mean", "deviation", "detectors"):
            self.register_buffer(name, torch.empty(0))
        self.trees = Trees(HUBER)

    @property
    def is_fitted(self) -> bool:
        """Whether it has both its detectors and its trees."""
        return bool(self.trees.booster and len(self.detectors))

    @cached_property
    def by_vertex(self) -> torch.Tensor:
        """(vertices, features + 1, responses): each vertex's blend of its regions' detectors."""
        return torch.tensordot(geometry.regions(REGIONS, REGION_WIDTH), self.detectors.cpu(), 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """(surfaces, vertices, features) to (surfaces, vertices) distances, in strides."""
        widened = self._widened(features)
        return widened[..., 0] + self.trees(widened.flatten(0, 1)).view(len(features), -1)

    def sharpness(self, features: torch.Tensor) -> float:
        """The detectors' mean response to an edge right at these vertices."""
        return float(self._widened(features)[..., ON_THE_EDGE].mean())

    def fit(self, features: torch.Tensor, distances: torch.Tensor, settings: TreeSettings, seed: int) -> None:
        """Fitting again keeps the detectors, and adds trees."""
        if not self.is_fitted:
            self._fit_detectors(features, distances)
        drawn = np.random.default_rng(seed).permutation(distances.numel()) < settings.rows
        kept = torch.from_numpy(drawn).view(distances.shape)
        batches = features.split(BATCH), kept.split(BATCH)
        rows = torch.cat(side_by_side(lambda some, wanted: self._widened(some)[wanted], *batches))
        self.trees.fit(rows, distances[kept] - rows[:, 0], settings, seed)

    @one_thread()
    def _fit_detectors(self, features: torch.Tensor, distances: torch.Tensor) -> None:
        self.mean, self.deviation = features.mean(dim=(0, 1)), features.std(dim=(0, 1)) + 1e-4
        by_vertex = side_by_side(self._products, features.unbind(1), distances[..., None].unbind(1))
        gram, moments = map(torch.stack, zip(*by_vertex, strict=True))

        def solved(shares: torch.Tensor, moments: torch.Tensor) -> torch.Tensor:
            penalty = RIDGE * len(features) * shares.sum() * torch.eye(gram.shape[-1])
            return torch.linalg.solve(torch.tensordot(shares, gram, 1) + penalty, torch.tensordot(shares, moments, 1))

        # Each region learns only how it differs from the whole surface.
        common = solved(torch.ones(geometry.VERTICES), moments)
        unexplained = moments - gram @ common
        regions = geometry.regions(REGIONS, REGION_WIDTH).T
        self.detectors = common + torch.stack(side_by_side(lambda shares: solved(shares, unexplained), regions))

    def _products(self, features: torch.Tensor, distances: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """One vertex's normal equations, for the distance, its size, and an edge at each offset."""
        wanted = torch.cat([distances, distances.abs(), (-((distances - OFFSETS) ** 2) / 2).exp()], dim=-1)
        scores = self._scores(features)
        return scores.T @ scores, scores.T @ wanted

    def _scores(self, features: torch.Tensor) -> torch.Tensor:
        """Hosts move any network to a GPU, but trees run on the CPU."""
        return pad((features - self.mean.cpu()) / self.deviation.cpu(), (0, 1), value=1)

    def _widened(self, features: torch.Tensor) -> torch.Tensor:
        """The linear distance, the other responses, their means over the surface nearby, and the features."""
        responses = (self._scores(features).transpose(0, 1) @ self.by_vertex).transpose(0, 1)
        return torch.cat([responses, *(geometry.nearby(width) @ responses for width in WIDTHS), features], dim=-1)
