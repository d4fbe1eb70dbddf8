"""Closed surfaces as (surfaces, vertices, 3) points in millimetres, one vertex for each fixed direction.

Every vertex keeps its direction from the surface's centre, so its neighbours never change,
and any mean over neighbours is one product with a fixed matrix.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch.nn.functional import grid_sample, normalize

from zonehop.networks.stages.poses import BALL_RADIUS, SPREAD_RANGE_MM, Pose
from zonehop.transforms.lattice import Lattice

VERTICES = 400


def _spiral(count: int) -> torch.Tensor:
    """Unit vectors, spread evenly by the golden angle."""
    steps = torch.arange(count) + 0.5
    z, angle = 1 - 2 * steps / count, steps * math.pi * (3 - 5**0.5)
    return torch.stack([(1 - z * z).sqrt() * angle.cos(), (1 - z * z).sqrt() * angle.sin(), z], dim=1)


DIRECTIONS = _spiral(VERTICES)
SIDE = torch.where(DIRECTIONS[:, :1] < 0, -1.0, 1.0)
MIRROR = torch.cat([SIDE, torch.ones(VERTICES, 2)], dim=1)  # makes the left look like the right


def _weights(wanted: torch.Tensor, known: torch.Tensor, width: float) -> torch.Tensor:
    """Gaussian interpolation between unit vectors; `width` is in radians. The clamp avoids slow subnormals."""
    return ((wanted / width**2) @ known.mT).clamp_(min=1 / width**2 - 30).softmax(dim=-1)


@cache
def nearby(width: float) -> torch.Tensor:
    """(vertices, vertices): the mean over each vertex's surroundings, `width` radians wide."""
    return _weights(DIRECTIONS, DIRECTIONS, width)


@cache
def regions(count: int, width: float) -> torch.Tensor:
    """(vertices, regions): each vertex's share in overlapping regions, which are alike on the left and right."""
    centres = _spiral(2 * count)
    return _weights(DIRECTIONS * MIRROR, centres[centres[:, 0] > 0], width)


@cache
def mirrored() -> torch.Tensor:
    """(vertices, vertices): the mean around the vertex opposite each, across the midline."""
    return _weights(DIRECTIONS * torch.tensor([-1, 1, 1]), DIRECTIONS, 0.15)


@cache
def neighbours() -> torch.Tensor:
    """(4 × vertices, vertices): the patches in front of, behind, above and below each vertex."""
    around = normalize(torch.linalg.cross(torch.tensor([[0, 0, 1.0]]), DIRECTIONS), dim=1) * SIDE
    up = torch.linalg.cross(DIRECTIONS, around) * SIDE
    steps = torch.stack([around, -around, up, -up])
    return _weights(normalize(DIRECTIONS + 0.42 * steps, dim=-1).flatten(0, 1), DIRECTIONS, 0.16)


def ellipsoids(poses: Sequence[Pose]) -> torch.Tensor:
    """A surface for each pose."""
    centres, spreads = torch.tensor(np.array([(pose.centre_mm, pose.spread_mm) for pose in poses])).float().unbind(1)
    return centres[:, None] + BALL_RADIUS * spreads[:, None] * DIRECTIONS


def frame(points: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each surface's centre and semi-axes, which take it close to the unit sphere."""
    centre = points.mean(dim=-2, keepdim=True)
    return centre, (3 * (points - centre).square().mean(dim=-2, keepdim=True)).sqrt().clamp(min=1)


def pose_of(surface: torch.Tensor) -> Pose:
    """The pose of one surface."""
    centre, axes = (part[0].double().numpy() for part in frame(surface))
    return Pose(centre, (axes / BALL_RADIUS).clip(*SPREAD_RANGE_MM))


def radii(points: torch.Tensor, directions: torch.Tensor = DIRECTIONS) -> torch.Tensor:
    """How far surfaces reach from the origin in each direction."""
    reach = points.norm(dim=-1, keepdim=True).clamp(min=1e-3)
    return _weights(directions, points / reach, 0.075) @ reach


def evened(points: torch.Tensor) -> torch.Tensor:
    """The same surfaces, with every vertex back in its own direction."""
    centre, axes = frame(points)
    return centre + axes * DIRECTIONS * radii((points - centre) / axes)


def consensus(points: torch.Tensor) -> torch.Tensor:
    """One surface from several: in each direction, the mean of the middle half."""
    centre, axes = (part.quantile(0.5, dim=0) for part in frame(points))
    ranked, outliers = radii((points - centre) / axes).sort(dim=0).values, len(points) // 4
    return centre + axes * DIRECTIONS * ranked[outliers : len(points) - outliers].mean(dim=0)


def shaken(points: torch.Tensor, strength: float, random: np.random.Generator) -> torch.Tensor:
    """With broad random dents and bulges."""
    noise = torch.from_numpy(random.standard_normal((len(points), VERTICES, 1), np.float32))
    return points + (points - frame(points)[0]) * strength * (nearby(0.4) @ noise)


def depth_mm(surface: torch.Tensor, lattice: Lattice) -> torch.Tensor:
    """How far each voxel lies inside one surface, along the line from its centre. Outside is negative."""
    centre, axes = frame(surface)
    polar, azimuth = torch.meshgrid(
        torch.linspace(0, math.pi, 33), torch.linspace(-math.pi, math.pi, 65), indexing="ij"
    )
    globe = torch.stack([polar.sin() * azimuth.cos(), polar.sin() * azimuth.sin(), polar.cos()], dim=-1)
    atlas = radii((surface - centre) / axes, globe.flatten(0, 1)).view(1, 1, *polar.shape)
    x, y, z = ((torch.tensor(lattice.positions_mm(a)).float() - centre[0, a]) / axes[0, a] for a in range(3))
    in_plane = x[:, None, None].hypot(y[:, None])
    longitude, latitude = y[:, None].atan2(x[:, None, None]) / math.pi, in_plane.atan2(z) * (2 / math.pi) - 1
    places = torch.stack(torch.broadcast_tensors(longitude, latitude), dim=-1).flatten(0, 1)
    reach = grid_sample(atlas, places[None], padding_mode="border", align_corners=True).view(lattice.shape)
    return (reach - in_plane.hypot(z)) * axes.mean()
