"""How newly trained members do on the cases that their folds kept aside."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from zonehop import bundle
from zonehop.metrics.lesions import LesionCounts, count_lesions
from zonehop.metrics.overlap import dice
from zonehop.networks.nnunet.folders import MemberFolder
from zonehop.studies.members import ENSEMBLES
from zonehop.studies.volume import Volume
from zonehop.transforms.metatensors import to_volumes
from zonehop.workflows.lesion_sources import Candidates
from zonehop.workflows.training.members import MemberTrainer

# Fewer than these say too little to lift a caveat.
LEAST_PATIENTS, LEAST_WITH_LESIONS = 20, 10


def validate(trainer: MemberTrainer, folds: dict[str, int]) -> list[str]:
    """Score each whole ensemble that was trained, and note that in its members' folders. Returns lines to show.

    Args:
        trainer: one that has run.
        folds: what its run returned.
    """
    members = [MemberFolder.open(trainer.workspace.root, member) for member in trainer.members]
    figures, synthetic = members[0].record["validation"], members[0].record["synthetic"]
    ensembles = [name for name, own in ENSEMBLES.items() if set(own) <= set(trainer.members)]
    if trainer.preset.folds > 1 and not set(ensembles) <= set(figures):
        outcomes = list(_held_out(trainer, folds, ensembles))
        figures = figures | {name: _describe(name, [one[name] for _, one in outcomes]) for name in ensembles}
        with_lesions = {patient for patient, one in outcomes if one[ensembles[0]][0].true}
        is_enough = len(dict(outcomes)) >= LEAST_PATIENTS and len(with_lesions) >= LEAST_WITH_LESIONS
        synthetic &= trainer.examples.synthetic or not is_enough
        for member in members:
            member.note(validation=figures, synthetic=synthetic, caveat=member.record["caveat"] * synthetic)
    lines = [figures[name] for name in ensembles if name in figures]
    if not lines:
        lines.append("No case was kept aside, so there is no validation figure; --folds 5 gives one.")
    if synthetic:
        enough = f"{LEAST_PATIENTS} patients, {LEAST_WITH_LESIONS} of them with lesions"
        lines.append(f"The starter's caveat stays until the models are validated on {enough}.")
    return lines


def _held_out(
    trainer: MemberTrainer, folds: dict[str, int], ensembles: list[str]
) -> Iterator[tuple[str, dict[str, tuple[LesionCounts, float]]]]:
    """For each case, its patient and each ensemble's lesion counts and Dice, by the fold that never saw it."""
    models, members = trainer.workspace.root, tuple(trainer.members)
    for fold in sorted(set(folds.values())):
        config = bundle.parse("inference", models=models, members=members, fold=fold, device=trainer.device)
        steps, restrict = config.get_parsed_content("lesion_steps"), config.get_parsed_content("restrict")
        cases = [case for case in trainer.cases.values() if folds.get(case.name) == fold]
        for case in tqdm(cases, desc=f"Validating fold {fold}", unit="case"):
            data = trainer.examples.read_held_out(case)  # type: ignore[attr-defined]
            label = data.pop("label")
            maps = dict(zip(trainer.members, to_volumes(restrict(steps.infer(data))["pred"]), strict=True))
            yield (
                case.patient,
                {name: _score([maps[member] for member in ENSEMBLES[name]], label) for name in ensembles},
            )


def _score(maps: list[Volume], label: Volume) -> tuple[LesionCounts, float]:
    probability = Volume(np.max([one.array for one in maps], axis=0), maps[0].affine)
    found, truth = Candidates()(probability).numbers.pasted(label.grid, nearest=True).array > 0, label.array > 0
    return count_lesions(found, truth), dice(found, truth)


def _describe(ensemble: str, outcomes: list[tuple[LesionCounts, float]]) -> str:
    total = LesionCounts(*np.sum([counts for counts, _ in outcomes], axis=0))
    overlaps = [overlap for counts, overlap in outcomes if counts.true]
    return (
        f"Validation of ensemble {ensemble} on {len(outcomes)} studies kept aside: {total.true - total.missed} of "
        f"{total.true} lesions found, {total.spurious / len(outcomes):.1f} false lesions a study, "
        f"Dice {np.mean(overlaps):.2f} (n = {len(overlaps)})."
    )
