"""`zonehop train starter`: small members trained on real studies with synthetic lesions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from zonehop import bundle
from zonehop.networks.nnunet.folders import MemberFolder
from zonehop.studies.case import Case
from zonehop.studies.errors import InputError
from zonehop.studies.files import write_atomically
from zonehop.studies.image_files import nifti_bytes, read_image_file
from zonehop.studies.labels import MaskKind
from zonehop.studies.masks import read_together
from zonehop.studies.members import members_of
from zonehop.studies.synthetic.lesions import LesionPattern, paint_lesions, patterns_of, vary_host
from zonehop.studies.volume import Grid, Volume, bounding_box
from zonehop.workflows.training.examples import LesionExamples

COPIES = 160
LESIONS_IN_A_COPY = (0, 0, 1, 1, 2, 2, 3)


def build_starter(cases: list[Case], masks: Path, leave_out: Sequence[str], output_dir: Path, seed: int) -> None:
    """Train in `output_dir/training`, and put the files worth shipping in `output_dir/starter`."""
    if strangers := set(leave_out) - {case.name for case in cases}:
        raise InputError(f"There is no case {min(strangers)} to leave out; check the name.")
    hosts = LesionExamples(case for case in cases if case.name not in leave_out)
    patterns = list(_read_patterns(masks))
    synthetic = list(_synthesise(hosts, patterns, output_dir / "synthetic", np.random.default_rng(seed)))
    description = f"{len(synthetic)} copies of {len(list(hosts.cases))} real studies, with synthetic lesions."
    examples = LesionExamples(synthetic, description, synthetic=True)
    config = bundle.parse(
        "train_lesions",
        examples=examples,
        ensemble="all",
        preset="small",
        margin_mm=0,  # painted lesions end at the outline
        output_dir=output_dir / "training",
        seed=seed,
    )
    config.get_parsed_content("trainer").run()
    for member in members_of("all"):
        MemberFolder.open(output_dir / "training", member).export(output_dir / "starter", torch.float16)


def _read_patterns(masks: Path) -> Iterator[LesionPattern]:
    if not (paths := sorted((masks / "expert").glob("*.nii.gz"))):
        raise InputError(f"{masks} has no masks in expert/; give a folder with expert/ and zones/.")
    for path in tqdm(paths, desc="Measuring real lesions", unit="case"):
        if read_image_file(path).array.any():
            _, pair = read_together((path, MaskKind.LESIONS), (masks / "zones" / path.name, MaskKind.ZONES))
            yield from patterns_of(*pair)


def _synthesise(
    hosts: LesionExamples, patterns: list[LesionPattern], folder: Path, random: np.random.Generator
) -> Iterator[Case]:
    cases = list(hosts.cases)
    for case in tqdm(cases, desc="Painting lesions", unit="study"):
        if not (host := hosts.read(case)):
            continue
        near = host["zones"].crop(bounding_box(host["zones"].array, np.ceil(6 / host["zones"].grid.spacing_mm))).grid
        step = np.maximum(np.floor(1.01 / near.spacing_mm), 1)  # the members see nothing finer than 1 mm
        grid = Grid(tuple((near.shape // step).astype(int).tolist()), near.affine @ np.diag([*step, 1]))
        real = host["label"].resampled(grid, nearest=True).array
        for copy in range(-(-COPIES // len(cases))):
            scans, zones = vary_host(host, host["zones"], grid, random)
            chosen = [patterns[n] for n in random.integers(len(patterns), size=random.choice(LESIONS_IN_A_COPY))]
            volumes, truth = paint_lesions(scans, zones, chosen, random)
            volumes |= {"zones": zones, "lesions": Volume(truth.view(np.uint8) | real, grid.affine)}
            stretch = np.diag([*random.uniform(0.8, 1.1) * random.uniform(0.9, 1.1, 3), 1])
            paths: dict[str, Any] = {role: folder / f"{case.name}-{copy}_{role}.nii.gz" for role in volumes}
            for role, volume in volumes.items():
                write_atomically(paths[role], nifti_bytes(Volume(volume.array, grid.affine @ stretch)))
            yield Case(name=f"{case.name}-{copy}", columns={"patient": case.patient}, **paths)
