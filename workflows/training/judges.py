"""Teaching a trained anatomy model to judge its results, on spoiled copies of its training scans."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from zonehop.metrics.overlap import dice
from zonehop.networks.pshop.cascade import GLAND_EVIDENCE, PZ_EVIDENCE, Cascade
from zonehop.networks.pshop.likeness import Likeness
from zonehop.networks.stages.poses import Pose
from zonehop.studies.synthetic.phantom import make_phantom
from zonehop.transforms.lattice import Lattice
from zonehop.transforms.metatensors import lattice_of
from zonehop.transforms.threads import one_thread, side_by_side

MIN_PATIENTS = 20  # with fewer, the shipped judges serve better
COPIES, OUTLINED_COPIES = 10, 3
MIN_OUTLINES = 30
PHANTOM_SEEDS = range(100, 106)

# A case's scan and then its spoiled copies, each an `image` before its intensity transforms, and a `label`.
Copies = Callable[[], Iterable[dict[str, Any]]]


@dataclass
class Lessons:
    """What the copies of one case show each judge."""

    likeness: list[torch.Tensor] = field(default_factory=list)
    gland: list[tuple[torch.Tensor, float]] = field(default_factory=list)
    pz: list[tuple[torch.Tensor, float]] = field(default_factory=list)


@one_thread()
def fit_judges(network: Cascade, cases: Sequence[Copies], intensity: Callable, seed: int) -> None:
    """Fit `network.judges`. The copies must be others than those that its stages learned from."""

    def study(copies: Copies, random: np.random.Generator) -> Lessons:
        lessons = _lessons(network, copies(), intensity, random)
        bar.update()
        return lessons

    with tqdm(desc="Judging", total=len(cases), unit="case") as bar:
        by_case = side_by_side(study, cases, np.random.default_rng(seed).spawn(len(cases)))
    by_case.append(Lessons(likeness=phantom_examples(seed)))
    for name, judge in network.judges.named_children():
        if len(examples := [one for lessons in by_case for one in getattr(lessons, name)]) >= MIN_OUTLINES:
            judge.fit(examples)  # type: ignore[operator]


def phantom_examples(seed: int) -> list[torch.Tensor]:
    """The demo's pelvis is too clean to pass for a real one, so the likeness is shown a few."""
    scan, random, examples = Lattice.of_scan((80, 80, 20), (1.5, 1.5, 3.0)), np.random.default_rng(seed), []
    for number in PHANTOM_SEEDS:
        phantom = make_phantom(number, scan.shape, scan.spacing_mm)  # type: ignore[arg-type]
        pose = Pose.of(torch.from_numpy(phantom.zones.array > 0), scan)
        examples.append(Likeness.example(torch.from_numpy(phantom.t2.array), scan, pose, random))
    return examples


def _lessons(
    network: Cascade, copies: Iterable[dict[str, Any]], intensity: Callable, random: np.random.Generator
) -> Lessons:
    lessons = Lessons()
    for number, copy in enumerate(islice(copies, COPIES)):
        scan, masks = lattice_of(copy["image"]), copy["label"].as_tensor()
        gland = masks.sum(dim=0)
        lessons.likeness.append(Likeness.example(copy["image"].as_tensor()[0], scan, Pose.of(gland, scan), random))
        # The stages know the scan itself by heart.
        if 0 < number <= OUTLINED_COPIES:
            output = network(intensity(copy)["image"][None])
            background, *zones = output.as_tensor()[0]
            if GLAND_EVIDENCE in output.meta:
                lessons.gland.append(
                    (output.meta[GLAND_EVIDENCE], dice((background < 0.5).numpy(), (gland > 0.5).numpy()))
                )
            if PZ_EVIDENCE in output.meta and len(masks) > 1:
                lessons.pz.append((output.meta[PZ_EVIDENCE], dice((zones[0] > 0.5).numpy(), (masks[0] > 0.5).numpy())))
    return lessons
