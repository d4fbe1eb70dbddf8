"""A stage that moves a closed surface onto a structure's edge, by regressing the distance left to go."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import nn

from zonehop.networks.pshop.surfaces import geometry
from zonehop.networks.pshop.surfaces.appearance import Appearance, Field
from zonehop.networks.pshop.surfaces.edges import BATCH, EdgeFinder
from zonehop.networks.pshop.surfaces.profiles import describe
from zonehop.networks.pshop.trees import REFINING, TreeSettings
from zonehop.networks.stages.poses import USUAL_SPREAD_MM, Jitter, Pose
from zonehop.networks.stages.protocol import Finding, Progress, Stage, no_progress
from zonehop.transforms.lattice import Lattice, blur
from zonehop.transforms.threads import at_once, side_by_side

REACH = torch.linspace(-7, 7, 22)  # in strides: how far a round looks for the true edge
TRAINING_MARGIN_MM, MARGIN_MM = 30, 45
BATCHES_OF_STARTS = 2
EDGE_MM = 1.0
START_JITTER = 0.4  # of training's
SHAKE = 0.8


@dataclass(frozen=True, kw_only=True)
class OutlinerSettings:
    """The design of an `Outliner` stage."""

    kind: Literal["surface"] = "surface"
    features: Literal["profiles-1"] = "profiles-1"  # those of `profiles.py`
    strides_mm: tuple[float, ...]  # a round for each
    jitter: Jitter
    boosting: TreeSettings
    starts: int = 4
    passes: int = 1  # each starts around the result of the one before
    settled_mm: float = 0.0  # there is no further pass once the starts stray less than this


@dataclass(frozen=True)
class Outline:
    """A training scan, cut to the gland and in half precision to save memory, and the surface to start from."""

    appearance: Appearance
    truth: Field
    start: torch.Tensor


class Outliner(Stage):
    """A stage that outlines the gland, or its TZ, with a closed surface.

    Each round moves every vertex along its normal, from long strides to short ones.
    """

    def __init__(self, settings: OutlinerSettings) -> None:
        super().__init__()
        self.settings, self.steps = settings, len(settings.strides_mm)
        self.finders = nn.ModuleList(EdgeFinder() for _ in settings.strides_mm)

    @property
    def is_fitted(self) -> bool:
        return all(finder.is_fitted for finder, _ in self._rounds())

    def _rounds(self) -> list[tuple[EdgeFinder, float]]:
        return list(zip(self.finders, self.settings.strides_mm, strict=True))  # type: ignore[arg-type]

    def find_gland(self, image: torch.Tensor, scan: Lattice, poses: Sequence[Pose]) -> Finding:
        """Each pose is outlined from several starts, and a real gland draws those together.

        So the outline is that of the pose whose starts strayed least, with a likelier pose allowed to stray further.
        """
        views = [_appearance(image, scan, pose) for pose in poses]
        surfaces, strays_mm = zip(*map(self._search, views, map(_tempered, poses)), strict=True)
        best = np.argmin([np.mean(by_pass) / pose.odds for by_pass, pose in zip(strays_mm, poses, strict=True)])
        gland, sharpness = at_once(
            partial(_filled, surfaces[best], scan), partial(self._sharpness, views[best], surfaces[best])
        )
        return Finding(gland, [Pose.of(gland[0], scan)], sharpness)

    def _sharpness(self, seen: Appearance, surface: torch.Tensor) -> float:
        finder, stride_mm = self._rounds()[self.steps // 2]
        return finder.sharpness(describe(seen, surface[None], stride_mm)[0])

    def find_zones(self, image: torch.Tensor, scan: Lattice, pose: Pose, gland: torch.Tensor) -> torch.Tensor:
        surface, _ = self._search(_appearance(image, scan, pose, gland), _tz_pose(pose))
        tz = _filled(surface, scan)
        return torch.cat([1 - tz, tz])

    def _search(self, seen: Appearance, pose: Pose) -> tuple[torch.Tensor, list[float]]:
        """The surface near `pose`, and how many millimetres each pass's starts strayed from their consensus."""
        random, strays_mm = np.random.default_rng(0), []
        for _ in range(self.settings.passes):
            poses = [pose.jittered(self.settings.jitter, random, START_JITTER) for _ in range(self.settings.starts)]
            starts = geometry.ellipsoids(poses).tensor_split(min(BATCHES_OF_STARTS, len(poses)))
            settled = torch.cat(side_by_side(partial(self._settled, seen), starts))
            surface = geometry.consensus(settled)
            pose = geometry.pose_of(surface)
            strays_mm.append(float((settled - surface).norm(dim=-1).mean()))
            if strays_mm[-1] < self.settings.settled_mm:
                break
        return surface, strays_mm

    def _settled(self, seen: Appearance, points: torch.Tensor) -> torch.Tensor:
        for finder, stride_mm in self._rounds():
            points = _moved(finder, stride_mm, points, *describe(seen, points, stride_mm))
        return points

    def example(self, image: torch.Tensor, truth: torch.Tensor, scan: Lattice, random: np.random.Generator) -> Outline:
        pose = Pose.of(truth.sum(dim=0), scan)
        box, view = pose.surroundings(scan, TRAINING_MARGIN_MM)
        inside, gland = truth[:, *box], None
        if len(truth) > 1:
            gland, pose = inside.sum(dim=0, keepdim=True), _tz_pose(pose)
            pz, tz = inside.split(1)
            # Where the TZ is the gland's edge, its surface aims past that edge, and so leaves no sliver of PZ.
            inside = tz + (1 - gland).clamp(0, 1) * (blur(tz - 4 * pz, 2 / scan.spacing_mm) > 0.2)
        # Empty slices past the scan's ends keep a surface from running on there.
        inside = nn.functional.pad(inside, (1, 1))
        return Outline(
            Appearance.of(image[:, *box], view, gland).to(torch.half),
            Field(inside.half(), replace(view, shape=inside.shape[1:])),
            geometry.ellipsoids([pose.jittered(self.settings.jitter, random)]),
        )

    def fit(self, examples: Sequence[Outline], seed: int = 0, advance: Progress = no_progress) -> None:
        self._grow_trees(examples, self.settings.boosting, seed, advance)

    def refine(self, examples: Sequence[Outline], seed: int = 0) -> None:
        self._grow_trees(examples, replace(self.settings.boosting, **REFINING), seed, no_progress)

    def _grow_trees(self, examples: Sequence[Outline], settings: TreeSettings, seed: int, advance: Progress) -> None:
        random, points = np.random.default_rng(seed), torch.cat([example.start for example in examples])
        for finder, stride_mm in self._rounds():
            points = _fit_and_move(finder, stride_mm, examples, points, settings, seed)
            # Trees fit their own scans too well, so the next round would meet smaller errors than in use.
            points = geometry.shaken(points, SHAKE, random)
            advance()


def _appearance(image: torch.Tensor, scan: Lattice, pose: Pose, gland: torch.Tensor | None = None) -> Appearance:
    box, view = pose.surroundings(scan, MARGIN_MM)
    return Appearance.of(image[:, *box], view, None if gland is None else gland[:, *box])


def _filled(surface: torch.Tensor, scan: Lattice) -> torch.Tensor:
    """The (1, x, y, z) probability of lying inside."""
    box, view = geometry.pose_of(surface).surroundings(scan, 15)
    probability = torch.zeros(1, *scan.shape)
    probability[0][box] = (geometry.depth_mm(surface, view) / EDGE_MM).sigmoid()
    return probability


def _tempered(located: Pose) -> Pose:
    """Locating can catch a mere part of the gland, so its size is drawn halfway to the usual one."""
    return replace(located, spread_mm=np.sqrt(located.spread_mm * USUAL_SPREAD_MM))


def _tz_pose(gland: Pose) -> Pose:
    return replace(gland, spread_mm=0.88 * gland.spread_mm)


def _fit_and_move(
    finder: EdgeFinder,
    stride_mm: float,
    examples: Sequence[Outline],
    points: torch.Tensor,
    settings: TreeSettings,
    seed: int,
) -> torch.Tensor:
    survey = partial(_survey, stride_mm)
    features, strides, distances = map(torch.cat, zip(*side_by_side(survey, examples, points.split(1)), strict=True))
    finder.fit(features, distances, settings, seed)
    batches = (part.split(BATCH) for part in (points, features, strides))
    return torch.cat(side_by_side(partial(_moved, finder, stride_mm), *batches))


def _survey(stride_mm: float, example: Outline, points: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Each vertex's features and stride, and how many strides it lies from the true edge."""
    features, stride = describe(example.appearance.to(torch.float), points, stride_mm)
    inside = example.truth.to(torch.float).at(points[:, :, None] + stride[:, :, None] * REACH[:, None])[0]
    return features, stride, (inside - 0.5).sum(dim=-1) * (REACH[1] - REACH[0])


def _moved(
    finder: EdgeFinder, stride_mm: float, points: torch.Tensor, features: torch.Tensor, stride: torch.Tensor
) -> torch.Tensor:
    steps = stride * finder(features)[..., None]
    return geometry.evened(points + geometry.nearby(0.08 * stride_mm) @ steps)
