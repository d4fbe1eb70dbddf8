"""Context features, which the `default` preset adds to the paper's. Distances are in the hop's voxels.

Stored trees index these features by position: they are part of "voxels-1", and must not change.
"""

from __future__ import annotations

import torch

from zonehop.networks.pshop.voxels.probe import Probe
from zonehop.networks.stages.poses import centroid_and_spread
from zonehop.transforms.lattice import blur

FACES = torch.tensor([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)])
STAR = torch.cat([FACES, torch.tensor([(1, 1, 0), (1, -1, 0), (-1, 1, 0), (-1, -1, 0)])])
SAGITTAL = torch.tensor([(0, 1, 1), (0, 1, -1), (0, -1, 1), (0, -1, -1)])
PROFILE = torch.tensor([1.0, 2.0, 3.0, 4.5, 6.5])
TINY = 1e-4


def appearance(image: torch.Tensor, probe: Probe) -> list[torch.Tensor]:
    """Brightness and texture, near and far."""
    smooth, coarse = blur(image, (1, 1, 0.5)), blur(image, (2, 2, 1.5))
    texture = blur((image - smooth).abs(), (1.5, 1.5, 0.7))
    own, own_smooth = probe.at(image), probe.at(smooth)
    return [
        own,
        own_smooth,
        own - own_smooth,
        probe.at(coarse, smooth - coarse, texture, texture / (coarse + TINY)),
        probe.around(image, FACES) - own,
        probe.around(smooth, torch.cat([2 * STAR, 4 * STAR])) - own_smooth,
        probe.around(coarse, torch.cat([7 * STAR, 4 * SAGITTAL, 12 * FACES[:4]])),
        probe.around(texture, 3 * FACES),
    ]


def shape(image: torch.Tensor, belief: torch.Tensor, probe: Probe) -> list[torch.Tensor]:
    """Where a voxel lies in the structures believed in so far, and how it compares with them."""
    features = [*_pose(belief.sum(dim=0), probe)]
    for structure in belief:
        smooth, coarse = blur(structure, 1.0), blur(structure, 2.5)
        features += [
            probe.at(structure, smooth, coarse, structure - coarse, blur(structure, (2, 2, 0))),
            probe.around(structure, FACES),
            probe.around(smooth, torch.cat([3 * FACES, 2 * FACES[4:]])),
            *_contrast(image, structure, probe),
        ]
    return [*features, *_across_the_edge(image, belief[-1], probe)]


def _pose(gland: torch.Tensor, probe: Probe) -> list[torch.Tensor]:
    centroid, spread = centroid_and_spread(gland.square())
    relative = (probe.xyz - centroid[:, None]) / spread[:, None]
    relative[0].abs_()
    area = gland.sum(dim=(0, 1)) + TINY
    slice_y = (gland.sum(dim=0) * torch.arange(gland.shape[1])[:, None]).sum(dim=0) / area
    z = probe.xyz[2]
    in_slice = torch.stack([probe.xyz[0] - centroid[0], probe.xyz[1] - slice_y[z]]) / (area[z] + 1).sqrt()
    opposite = probe.xyz.float()
    opposite[0] = 2 * centroid[0] - opposite[0]
    across_midline = probe.between(gland, opposite[None])
    return [
        relative,
        torch.stack([relative.square().sum(dim=0), in_slice.square().sum(dim=0), in_slice[1]]),
        (area / area.max())[z][None],
        across_midline,
        across_midline + probe.at(gland),
    ]


def _contrast(image: torch.Tensor, structure: torch.Tensor, probe: Probe) -> list[torch.Tensor]:
    weight = structure.square() + TINY
    mean = (image * weight).sum() / weight.sum()
    deviation = (((image - mean).square() * weight).sum() / weight.sum() + TINY).sqrt()
    rest = (1 - structure).square() + TINY
    sums = probe.at(blur(torch.stack([image * weight, weight, image * rest, rest]), (3, 3, 1.5)))
    inside, outside = sums[0::2] / sums[1::2]
    own = probe.at(image, blur(image, (1, 1, 0.5)))
    return [
        (own - mean) / deviation,
        own - inside,
        own - outside,
        (inside - outside)[None],
        (own - (inside + outside) / 2) * (inside - outside),
    ]


def _across_the_edge(image: torch.Tensor, structure: torch.Tensor, probe: Probe) -> list[torch.Tensor]:
    """The brightness profile along the outline's normal, which looks alike all around the outline."""
    neighbours = probe.around(blur(structure, (2, 2, 1.5)), FACES)
    outward = neighbours[1::2] - neighbours[0::2]
    normal = outward / (outward.square().sum(dim=0).sqrt() + 1e-9)
    in_plane = torch.stack([outward[0], outward[1], torch.zeros_like(outward[2])])
    in_plane /= in_plane.square().sum(dim=0).sqrt() + 1e-9
    steps = torch.cat([-PROFILE, PROFILE])[:, None, None] * in_plane
    profile = probe.between(blur(image, (0.5, 0.5, 0.7)), probe.xyz + steps) - probe.at(image)
    inner, outer = profile.split(len(PROFILE))
    return [
        normal,
        profile,
        (outer - inner)[:3],
        (outer + inner)[:2],
        torch.stack([inner[:3].amin(0), inner.amin(0), inner.amax(0), outer[:3].amin(0), outer.amax(0)]),
    ]
