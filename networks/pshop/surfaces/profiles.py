"""What a vertex sees: brightness profiles across the surface, its neighbours' profiles, and the shape so far.

No feature describes the whole scan, since trees would learn patients by such features.
Stored trees index the features by position: with `appearance.py` they are "profiles-1", and must not change.
"""

from __future__ import annotations

import torch
from torch.nn.functional import normalize

from zonehop.networks.pshop.surfaces import geometry
from zonehop.networks.pshop.surfaces.appearance import COLUMNS, ROWS, Appearance
from zonehop.networks.pshop.surfaces.geometry import DIRECTIONS, MIRROR, SIDE, VERTICES, nearby

USUAL_RADIUS_MM = 23.4
# Along the normal, in strides; negative is inside.
ACROSS = torch.tensor([-9, -7, -5.5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5.5, 7, 9, 12])
CLOSE = torch.linspace(-6, 6, 17)
IN_SLICE = torch.tensor([1, 1, 0])
IN_SLICE_MM = torch.tensor([-6, -4, -2, -1, 0, 1, 2, 4, 6.0])
THROUGH_SLICES_MM = torch.tensor([-6, -3, 3, 6.0])
_STAR = torch.tensor([(1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0.7, 0.7), (0, 0.7, -0.7)])
_LANDMARKS = torch.cat([5 * _STAR, 11 * _STAR, 20 * _STAR[:3]])
LANDMARKS_MM = torch.cat([_LANDMARKS, -_LANDMARKS]) * MIRROR[:, None]


def describe(seen: Appearance, points: torch.Tensor, stride_mm: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Each vertex's features, and its stride: an outward step that grows with the surface."""
    centre, axes = geometry.frame(points)
    size = axes.prod(dim=-1, keepdim=True) ** (1 / 3) / USUAL_RADIUS_MM
    front, back, above, below = (geometry.neighbours() @ points).split(VERTICES, dim=1)
    normal = normalize(torch.linalg.cross(front - back, above - below) * SIDE, dim=-1)
    # Leaning towards the radius keeps neighbouring profiles from crossing.
    normal = normalize(normal + normalize(points - centre, dim=-1) / 2, dim=-1)
    stride = normal * stride_mm * size.sqrt()
    bulges = [((pair / 2 - points) * normal).sum(dim=-1, keepdim=True) / size for pair in (front + back, above + below)]
    place = (points - centre) / axes
    radius = place.norm(dim=-1, keepdim=True)
    features = [
        place * MIRROR,
        normal * MIRROR,
        radius,
        *(radius - mean @ radius for mean in (nearby(0.18), nearby(0.4), geometry.mirrored())),
        *bulges,
        *_across(seen, _line(points, stride, ACROSS), coarse=stride_mm > 1.5),
        _edges_and_lines(*seen.brightness.at(_line(points, stride, CLOSE))),
        *_grain(seen, _line(points, stride, _halved(ACROSS)), normal),
        *_along_the_slices(seen, points, normal),
        seen.smooth.at(points[:, :, None] + LANDMARKS_MM * size[..., None], slice(1))[0],
    ]
    return torch.cat(features, dim=-1), stride


def _line(points: torch.Tensor, direction: torch.Tensor, steps: torch.Tensor) -> torch.Tensor:
    return points[:, :, None] + direction[..., None, :] * steps[:, None]


def _halved(profile: torch.Tensor) -> torch.Tensor:
    return (profile[..., 0::2] + profile[..., 1::2]) / 2


def _across(seen: Appearance, line: torch.Tensor, coarse: bool) -> list[torch.Tensor]:
    """Averaging along the surface brings out a faint capsule; how much that changes tells tissues apart."""
    [fine], (smooth, texture, *gland) = seen.brightness.at(line), seen.smooth.at(line)
    profile = (fine + smooth) / 2 if coarse else fine
    profile = profile - profile[..., :4].mean(dim=(1, 2), keepdim=True)
    texture = _halved(texture / (texture[..., :4].mean(dim=(1, 2), keepdim=True) + 1e-4))
    patch = nearby(0.18)
    shared = patch @ profile
    return [
        profile,
        shared,
        shared[..., 2:] - shared[..., :-2],
        profile[..., 1:-1] - (profile[..., 2:] + profile[..., :-2]) / 2,
        shared[..., 2:-2] - (shared[..., 4:] + shared[..., :-4]) / 2,
        *(geometry.neighbours() @ _halved(profile)[..., 1:-1]).split(VERTICES, dim=1),
        texture,
        patch @ texture,
        patch @ _halved((profile - shared).abs()),
        patch @ _halved((profile[..., 2:] - profile[..., :-2]).abs()),
        *map(_halved, gland),
    ]


def _edges_and_lines(profile: torch.Tensor) -> torch.Tensor:
    """Rising and falling edges, and bright and dark lines, each apart: a linear detector could not part them."""
    profile = profile / (profile.std(dim=-1, keepdim=True) + 0.1)
    before, here, after = profile[..., :-2], profile[..., 1:-1], profile[..., 2:]
    signed = torch.cat([after - before, here - (after + before) / 2], dim=-1)
    return torch.cat([signed, -signed], dim=-1).relu()


def _grain(seen: Appearance, line: torch.Tensor, normal: torch.Tensor) -> list[torch.Tensor]:
    """The capsule and the tissues around it run along the surface, while the gland's own grain runs anywhere."""
    in_slice, in_volume = seen.grain.at(line).split([2, 6])
    x, y, _ = normalize(normal * IN_SLICE, dim=-1)[..., None].unbind(-2)
    aligned = in_slice[0] * (x * x - y * y) + in_slice[1] * (2 * x * y)
    sheared = (in_slice[1] * (x * x - y * y) - in_slice[0] * (2 * x * y)) * SIDE
    products = normal[..., ROWS] * normal[..., COLUMNS] * torch.tensor([1, 1, 1, 2, 2, 2])
    facing = (in_volume * products.movedim(-1, 0)[..., None]).sum(dim=0)
    return [
        aligned,
        facing,
        nearby(0.18) @ torch.cat([aligned, facing, sheared, in_slice[0].hypot(in_slice[1]), in_volume[2]], dim=-1),
        nearby(0.35) @ torch.cat([aligned, facing], dim=-1),
        *(geometry.neighbours() @ aligned[..., 2:-2]).split(VERTICES, dim=1),
    ]


def _along_the_slices(seen: Appearance, points: torch.Tensor, normal: torch.Tensor) -> list[torch.Tensor]:
    """People draw slice by slice, and a slice is far sharper than the direction through it."""
    through = _line(points, DIRECTIONS.sign() * (1 - IN_SLICE), THROUGH_SLICES_MM)
    return [
        *seen.brightness.at(_line(points, normalize(normal * IN_SLICE, dim=-1), IN_SLICE_MM)),
        *seen.brightness.at(through),
        *seen.smooth.at(through, slice(1, 2)),
    ]
