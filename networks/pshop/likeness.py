"""How much a place in a scan looks like an upright prostate in its pelvis.

It reads the scan before any model's preprocessing, so it can judge every model's outline.
Stored weights index the features by position, so those must not change.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import avg_pool3d, normalize, pad

from zonehop.networks.pshop.trees import StoredShapes
from zonehop.networks.stages.poses import BALL_RADIUS, USUAL_SPREAD_MM, Jitter, Pose
from zonehop.transforms.lattice import Lattice, blur, regrid
from zonehop.transforms.threads import one_thread

PATCH_VOXELS, PATCH_RADII = (48, 48, 7), np.array([4.6, 4.6, 2.6])
JITTER = Jitter(centre=0.25, size=0.12)
OTHER_PLACES, ELSEWHERE_RADII = 12, 1.3
RIDGE, OTHERS_WEIGHT = 1e-3, 3


@dataclass(frozen=True)
class Turn:
    """One way to lay a scan down anew. Left and right look alike, so mirror images need no turn of their own."""

    quarters: int = 0  # about the head-to-foot axis
    head_down: bool = False

    def then(self, other: Turn) -> Turn:
        """The one turn that does both."""
        return Turn((self.quarters + other.quarters) % 4, self.head_down != other.head_down)

    def of_patch(self, patch: torch.Tensor) -> torch.Tensor:
        """An (..., x, y, z) tensor, turned."""
        turned = patch.rot90(self.quarters, (-3, -2))
        return turned.flip(-1) if self.head_down else turned

    def of_affine(self, affine: np.ndarray) -> np.ndarray:
        """The affine that puts the same voxels in their turned places."""
        matrix = np.diag([1, 1, -1 if self.head_down else 1, 1])
        matrix[:2, :2] = np.linalg.matrix_power([[0, -1], [1, 0]], self.quarters)
        return matrix @ affine


TURNS = [Turn(quarters, head_down) for head_down, quarters in itertools.product((False, True), range(4))]
UPRIGHT = TURNS[0]


class Likeness(StoredShapes):
    """A ridge regression that gives about 1 for an upright prostate, and about 0 for a turned one or another place."""

    weights: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weights", torch.empty(0))

    @one_thread()
    def forward(self, image: torch.Tensor, scan: Lattice, pose: Pose) -> dict[Turn, float]:
        """The likeness of the place at `pose` in a raw (x, y, z) scan, after each turn."""
        scores = _features(_in_every_turn(_patch(image, scan, pose))) @ self.weights.cpu()
        return dict(zip(TURNS, scores.tolist(), strict=True))

    @staticmethod
    def example(image: torch.Tensor, scan: Lattice, gland: Pose, random: np.random.Generator) -> torch.Tensor:
        """Rows of features from one scan: its gland upright, then turned, then places away from it."""
        patches = [*_in_every_turn(_patch(image, scan, gland.jittered(JITTER, random)))]
        for _ in range(OTHER_PLACES):
            turn = TURNS[random.integers(len(TURNS))] if random.random() < 0.5 else UPRIGHT
            patches.append(turn.of_patch(_patch(image, scan, _elsewhere(gland, scan, random))))
        return _features(torch.stack(patches))

    @one_thread()
    def fit(self, examples: Sequence[torch.Tensor]) -> None:
        """Learn from what `example` gave for each scan."""
        glands, others = torch.stack([rows[0] for rows in examples]), torch.cat([rows[1:] for rows in examples])
        gram = glands.T @ glands / len(glands) + OTHERS_WEIGHT * others.T @ others / len(others)
        self.weights = torch.linalg.solve(gram + RIDGE * torch.eye(len(gram)), glands.mean(dim=0))


def _elsewhere(gland: Pose, scan: Lattice, random: np.random.Generator) -> Pose:
    """Half of these lie near the midline, where the bladder and the rectum are most like a gland."""
    reach = (random.choice((0.1, 1)), 1, 1) * np.maximum(scan.size_mm / 2, 4 * BALL_RADIUS * gland.spread_mm)
    offsets_mm = random.uniform(-1, 1, (200, 3)) * reach
    is_away = np.linalg.norm(offsets_mm / (BALL_RADIUS * gland.spread_mm), axis=1) > ELSEWHERE_RADII
    is_scanned = (np.abs(gland.centre_mm + offsets_mm - scan.centre_mm) < scan.size_mm / 2).all(axis=1)
    offset_mm = offsets_mm[np.argmax(2 * is_away + is_scanned)]
    return Pose(gland.centre_mm + offset_mm, USUAL_SPREAD_MM * np.exp(random.normal(0, 0.25)))


def _patch(image: torch.Tensor, scan: Lattice, pose: Pose) -> torch.Tensor:
    """(2, x, y, z): local z-scores around a pose, and which of them were scanned. It is square, so it can turn."""
    # The pelvis is much the same size around any gland.
    spread_mm = np.sqrt(np.prod(pose.spread_mm * USUAL_SPREAD_MM) ** (1 / 3))
    view = Lattice(PATCH_VOXELS, PATCH_RADII * BALL_RADIUS * spread_mm / PATCH_VOXELS, pose.centre_mm)
    box, near = scan.cropped(view.centre_mm, view.size_mm / 2 + view.spacing_mm)
    values = image[box] - image[box].min()
    values, scanned = regrid(torch.stack([values, (values > 0).float()]), near, view)
    scanned = (scanned > 0.5) * view.covered_by(scan).float()

    def local_mean(values: torch.Tensor) -> torch.Tensor:
        total, weight = blur(torch.stack([values * scanned, scanned]), (8, 8, 2))
        return total / (weight + 1e-6)

    values = (values / (local_mean(values) + 1e-3 * values.mean() + 1e-30)).sqrt()
    detail = (values - local_mean(values)) * scanned
    return torch.stack([(detail / (local_mean(detail.square()).sqrt() + 0.02)).clamp(-3, 3), scanned])


def _in_every_turn(patch: torch.Tensor) -> torch.Tensor:
    return torch.stack([turn.of_patch(patch) for turn in TURNS])


def _features(patches: torch.Tensor) -> torch.Tensor:
    """Brightness; and in coarser cells the edges at four angles, those between slices, and the lack of symmetry."""
    scores, scanned = patches.split(1, dim=1)
    x, y, z = torch.gradient(scores, dim=(2, 3, 4))
    edges = torch.cat([x, y, (x + y) / 2**0.5, (x - y) / 2**0.5], dim=1).abs()
    lopsided = (scores - scores.flip(2)).abs() * scanned.flip(2)
    cells = avg_pool3d(torch.cat([edges, z.abs(), lopsided], dim=1) * scanned, (6, 6, 1))
    covered = avg_pool3d(scanned, (6, 6, 1))
    cells = cells - covered * cells.sum(dim=(2, 3, 4), keepdim=True) / (covered.sum(dim=(2, 3, 4), keepdim=True) + 1e-6)
    cells[:, :4] -= 0.7 * cells[:, :4].mean(dim=1, keepdim=True)
    brightness = avg_pool3d(scores, (3, 3, 1))
    # In a mirror, the two diagonals change places.
    folded = brightness + brightness.flip(2), cells + cells[:, [0, 1, 3, 2, 4, 5]].flip(2)
    halves = [normalize(one.chunk(2, dim=2)[0].flatten(1), dim=1) for one in folded]
    return pad(torch.cat(halves, dim=1), (0, 1), value=1)
