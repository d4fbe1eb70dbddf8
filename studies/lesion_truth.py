"""A case's true lesions: those drawn, or with biopsy masks, those drawn and confirmed."""

from __future__ import annotations

import numpy as np

from zonehop.studies.case import Case
from zonehop.studies.errors import InputError
from zonehop.studies.labels import MaskKind
from zonehop.studies.masks import read_mask_on
from zonehop.studies.morphology import distances_mm, label_lesions
from zonehop.studies.volume import Grid, Volume

MALIGNANT = 3  # 1 is benign and 2 undetermined
BIOPSY_REACH_MM = 5.0


def read_true_lesions(case: Case, grid: Grid) -> Volume | None:
    """`None` for a patient whom the paper leaves out: cancer at biopsy, but in none of the drawn lesions."""
    assert case.lesions
    drawn = read_mask_on(case.lesions, grid, MaskKind.LESIONS).array > 0
    if case.biopsies:
        biopsies = read_mask_on(case.biopsies, grid, MaskKind.LESIONS).array
        if biopsies.max() > MALIGNANT:
            raise InputError(f"{case.biopsies} holds {biopsies.max()}; use 1 benign, 2 undetermined, 3 malignant.")
        confirmed = confirmed_lesions(drawn, biopsies == MALIGNANT, grid.spacing_mm)
        if drawn.any() and not confirmed.any() and (biopsies == MALIGNANT).any():
            return None
        drawn = confirmed
    return Volume(drawn.view(np.uint8), grid.affine)


def confirmed_lesions(drawn: np.ndarray, malignant: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Those of the drawn lesions that touch a malignant biopsy, or lie within 5 mm of one."""
    numbers, count = label_lesions(drawn)

    def is_confirmed(lesion: np.ndarray) -> bool:
        near = distances_mm(malignant, lesion, spacing_mm, BIOPSY_REACH_MM)
        return bool((lesion & malignant).any() or np.isfinite(near).any())

    return np.array([False, *(is_confirmed(numbers == number) for number in range(1, count + 1))])[numbers]
