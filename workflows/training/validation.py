"""How newly trained members do on the cases that their folds kept aside."""

from __future__ import annotations

import numpy as np

from zonehop.metrics.lesions import LesionCounts, count_lesions
from zonehop.metrics.overlap import dice
from zonehop.networks.nnunet.folders import MemberFolder
from zonehop.workflows.lesion_sources import Candidates
from zonehop.workflows.training.held_out import HeldOut, by_their_folds, ensembles_within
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
    ensembles = ensembles_within(trainer.members)
    if trainer.preset.folds > 1 and not set(ensembles) <= set(figures):
        outcomes = [(one.case.patient, _score(one)) for one in by_their_folds(trainer, folds)]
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


def _score(held_out: HeldOut) -> dict[str, tuple[LesionCounts, float]]:
    """Each ensemble's lesion counts and Dice."""
    truth, scores = held_out.truth.array > 0, {}
    for name, probability in held_out.probabilities.items():
        found = Candidates()(probability).numbers.pasted(held_out.truth.grid, nearest=True).array > 0
        scores[name] = count_lesions(found, truth), dice(found, truth)
    return scores


def _describe(ensemble: str, outcomes: list[tuple[LesionCounts, float]]) -> str:
    total = LesionCounts(*np.sum([counts for counts, _ in outcomes], axis=0))
    overlaps = [overlap for counts, overlap in outcomes if counts.true]
    return (
        f"Validation of ensemble {ensemble} on {len(outcomes)} studies kept aside: {total.true - total.missed} of "
        f"{total.true} lesions found, {total.spurious / len(outcomes):.1f} false lesions a study, "
        f"Dice {np.mean(overlaps):.2f} (n = {len(overlaps)})."
    )
