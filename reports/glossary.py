"""The metrics that a comparison shows: what each is called, what it means, and which way is better."""

from __future__ import annotations

from typing import NamedTuple

from zonehop.metrics.curves import AUROC, AVERAGE_PRECISION, PICAI_SCORE, SENSITIVITIES


class Term(NamedTuple):
    """A metric in words. `meaning` may name a tolerance in braces."""

    label: str
    meaning: str
    higher_is_better: bool = True
    digits: int = 3


def _lower(label: str, meaning: str, digits: int = 2) -> Term:
    return Term(label, meaning, higher_is_better=False, digits=digits)


METRICS = {
    "dice": Term("Dice", "The overlap of the two masks, from 0 to 1, in the cases that have the structure."),
    "tolerant_dice": Term(
        "Tolerant Dice",
        "Dice that forgives errors within {tolerance_mm} of the other mask (DSCτ). One shared voxel can give 1.",
    ),
    "surface_dice": Term("Surface Dice", "The share of both surfaces within {surface_tolerance_mm} of the other."),
    **{
        f"dice_{level}": Term(f"Dice, {name}", f"Dice in the {third} third of the true gland's slices.")
        for level, name, third in (("apex", "apex", "lowest"), ("mid", "mid-gland", "middle"), ("base", "base", "top"))
    },
    "hd95_mm": _lower("HD95 (mm)", "The 95th percentile of the distances between the surfaces, the worse way round."),
    "assd_mm": _lower("ASSD (mm)", "The average symmetric surface distance: the mean distance between the surfaces."),
    "average_hausdorff_mm": _lower(
        "Average HD (mm)",
        "The PSHop paper's mean distance from all of each mask's voxels to the other mask. Shared voxels count as 0, "
        "so it is not the ASSD.",
    ),
    "absolute_volume_error_ml": _lower("Volume error (ml)", "The absolute difference between the two volumes."),
    "false_positive": _lower(
        "False-positive patients", "The share of cases without the structure in which any was predicted.", 3
    ),
}
DETECTION = {
    AUROC: Term("Patient AUROC", "The area under the ROC curve of each case's highest confidence; 0.5 is chance."),
    AVERAGE_PRECISION: Term(
        "Lesion AP",
        "Average precision: the area under the precision-recall curve of lesions, matched one to one at an "
        "intersection over union of 0.10 or more.",
    ),
    PICAI_SCORE: Term("PI-CAI score", "The mean of patient AUROC and lesion AP."),
    **{
        name: Term(
            f"Sensitivity at {rate:g} FP", f"The share of lesions found with at most {rate:g} false positives a case."
        )
        for rate, name in SENSITIVITIES.items()
    },
}
TERMS = DETECTION | METRICS
