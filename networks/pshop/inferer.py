"""The passes over a scan: locate the gland, outline it, then divide it into zones."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from monai.data import MetaTensor
from monai.inferers import Inferer

from zonehop.networks.pshop.baselines import NetworkStage
from zonehop.networks.pshop.outliner import Outliner
from zonehop.networks.pshop.stage import PSHop
from zonehop.networks.pshop.windows import Pose, rivals, strongest_component, window
from zonehop.transforms.lattice import Lattice, regrid
from zonehop.transforms.metatensors import lattice_of
from zonehop.transforms.threads import one_thread, side_by_side

if TYPE_CHECKING:
    from zonehop.networks.pshop.cascade import Cascade

Stage = PSHop | NetworkStage | Outliner
CONFIDENCE = "confidence"


class CascadeInferer(Inferer):
    """Preprocessed scans (batch, 1, x, y, z) to the probabilities of background, PZ and TZ.

    A model without a zone stage gives two channels: background and gland.
    A tensor without an affine is taken to have the model's own spacing. A MetaTensor's output has
    `CONFIDENCE` in its meta: the soft Dice between the gland and the model's own probabilities.
    """

    @torch.no_grad()
    @one_thread()
    def __call__(self, inputs: torch.Tensor, network: Cascade) -> torch.Tensor:  # type: ignore[override]
        network.require_trees()
        if torch.jit.is_tracing():
            raise RuntimeError("PSHop cannot be traced: its trees run outside torch, so the trace would be a constant.")
        if not isinstance(inputs, MetaTensor):
            scan = Lattice.of_scan(inputs.shape[2:], network.settings.spacing_mm)
            return torch.stack([_segment(network, image, scan)[0] for image in inputs])
        affines = inputs.affine.reshape(-1, 4, 4).expand(len(inputs), 4, 4)
        results = [
            _segment(network, image, lattice_of(MetaTensor(image, affine)))
            for image, affine in zip(inputs.as_tensor(), affines, strict=True)
        ]
        output = MetaTensor(torch.stack([probabilities for probabilities, _ in results])).copy_meta_from(inputs)
        output.meta[CONFIDENCE] = torch.tensor([confidence for _, confidence in results])
        return output


def _segment(network: Cascade, scan_image: torch.Tensor, scan: Lattice) -> tuple[torch.Tensor, float]:
    image, settings = scan_image.float().cpu(), network.settings  # trees run on the CPU
    located, poses = _find_gland(network.stage("locate"), image, scan, []) if settings.locate else (None, [])
    gland, [pose, *_] = _find_gland(network.stage("gland"), image, scan, poses)
    shares = _find_zones(network.stage("zones"), image, scan, pose, gland) if settings.zones else torch.ones(1)
    # The outliner assumes that a gland is there, so locating gets an equal say.
    belief = gland if located is None else (gland + located) / 2
    confidence = 2 * (belief * (gland > 0.5)).sum() / (belief.sum() + (gland > 0.5).sum() + 1e-6)
    return torch.cat([1 - gland, gland * shares]).to(scan_image.device), float(confidence)


def _find_gland(stage: Stage, image: torch.Tensor, scan: Lattice, poses: list[Pose]) -> tuple[torch.Tensor, list[Pose]]:
    """The gland's probability on the scan's lattice; and its pose, then any others that it might have."""
    if isinstance(stage, Outliner):
        gland = stage(image, scan, poses)
        return gland, [Pose.of(gland[0], scan)]
    view = window(stage.settings, scan, next(iter(poses), None))
    probability = _look(stage, image, scan, view)[0] * view.covered_by(scan)
    gland = strongest_component(probability)
    pose = Pose.of((gland > 0.4 * gland.max()).float(), view)
    return regrid(gland[None], view, scan), [pose, *rivals(probability, view, pose)]


def _find_zones(stage: Stage, image: torch.Tensor, scan: Lattice, pose: Pose, gland: torch.Tensor) -> torch.Tensor:
    """The shares of PZ and TZ in each voxel's gland."""
    if isinstance(stage, Outliner):
        tz = stage(image, scan, [pose], gland)
        return torch.cat([1 - tz, tz])
    view = window(stage.settings, scan, pose)
    zones = regrid(_look(stage, image, scan, view), view, scan) * scan.covered_by(view) + 1e-6
    return zones / zones.sum(dim=0)


def _look(stage: PSHop | NetworkStage, image: torch.Tensor, scan: Lattice, view: Lattice) -> torch.Tensor:
    cut = regrid(image, scan, view)
    if not stage.settings.mirror:
        return stage(cut)
    plain, mirrored = side_by_side(stage, [cut, cut.flip(1)])
    return (plain + mirrored.flip(1)) / 2
