"""Where a case's lesions come from: a detector, or a person's mask."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy import ndimage

from zonehop.reports.report import LesionModel
from zonehop.studies.case import Case
from zonehop.studies.errors import InputError
from zonehop.studies.labels import LESION_THRESHOLD, MaskKind
from zonehop.studies.masks import read_mask_on
from zonehop.studies.morphology import label_lesions
from zonehop.studies.sources import MaskSource
from zonehop.studies.study import Study, coverage
from zonehop.studies.volume import Volume, bounding_box
from zonehop.transforms.metatensors import to_volumes
from zonehop.workflows.anatomy_sources import Anatomy
from zonehop.workflows.steps import Steps

LEAST_COVERAGE = 0.5
MOST_LESIONS = 100  # a mask with more is noise, or no mask


@dataclass(frozen=True)
class Lesions:
    """Numbered lesions on the T2's grid and, where a detector ran, its probabilities and what it is."""

    numbers: Volume
    probability: Volume | None = None
    model: LesionModel | None = None
    score: float | None = None  # the patient's
    doubts: tuple[str, ...] = ()


class LesionSource(Protocol):
    """Anything that gives a study's lesions."""

    def __call__(self, study: Study, anatomy: Anatomy) -> Lesions:
        """The lesions on the T2's grid. Input that cannot be used raises `InputError`."""


@dataclass(frozen=True)
class LesionsByModel:
    """The lesions that a detector finds. Its network has `member_names`, `trained_on`, `caveat` and `synthetic`."""

    steps: Steps

    @property
    def model(self) -> LesionModel:
        """What reports say of the detector."""
        network = self.steps.network
        return LesionModel(
            members=network.member_names,
            trained_on=network.trained_on,
            caveat=network.caveat,
            synthetic=network.synthetic,
        )

    def __call__(self, study: Study, anatomy: Anatomy) -> Lesions:
        study.require_diffusion()
        if not anatomy.zones:
            raise InputError(
                "The anatomy model finds no zones, which finding lesions needs; give --zones or another --model."
            )
        for name in ("adc", "dwi"):
            if (covered := coverage(study.scans[name].grid, anatomy.gland)) < LEAST_COVERAGE:
                raise InputError(
                    f"The {name.upper()} covers only {covered:.0%} of the gland; check that it belongs to this T2."
                )
        [probability] = to_volumes(self.steps({**study.scans, "zones": anatomy.zones})["pred"])
        return Lesions(number_by_probability(probability), probability, self.model)


@dataclass(frozen=True)
class DrawnLesions:
    """The lesions in a person's mask. A detector, if there is one, only adds its probabilities.

    With `keeps_numbers`, the mask's values are lesion numbers, as in an edited result; else they may be grades.
    """

    mask: MaskSource
    detector: LesionSource | None
    keeps_numbers: bool

    def __call__(self, study: Study, anatomy: Anatomy) -> Lesions:
        labels = read_mask_on(self.mask, study.t2.grid, MaskKind.LESIONS).array
        found, count = label_lesions(labels)
        if count > MOST_LESIONS or labels.all():
            raise InputError(f"{self.mask} does not look like a mask of up to {MOST_LESIONS} lesions; check the file.")
        box, new = bounding_box(found), np.zeros(count + 1, int)
        unused = itertools.count(1 + int(labels.max()) * self.keeps_numbers)
        for lesion in 1 + np.argsort(-np.bincount(found[box].ravel())[1:], kind="stable"):
            own = np.bincount(labels[box][found[box] == lesion]).argmax()
            new[lesion] = own if self.keeps_numbers and own not in new else next(unused)
        numbers = Volume(new.astype(np.min_scalar_type(new.max()))[found], study.t2.affine)
        return replace(self.detector(study, anatomy), numbers=numbers) if self.detector else Lesions(numbers)


def lesion_source(case: Case, detector: LesionSource | None) -> LesionSource | None:
    """A correction in the case's output folder, else the mask that came with it, else the detector."""
    edited = case.corrections.get(MaskKind.LESIONS)
    return DrawnLesions(mask, detector, keeps_numbers=bool(edited)) if (mask := edited or case.lesions) else detector


def number_by_probability(probability: Volume) -> Volume:
    """Lesions numbered from 1, the most probable first."""
    numbers, count = label_lesions(probability.array > LESION_THRESHOLD)
    box = bounding_box(numbers)
    if count:
        peaks = ndimage.maximum(probability.array[box], numbers[box], range(1, count + 1))
        numbers[box] = np.r_[0, 1 + np.argsort(np.argsort(-np.array(peaks), kind="stable"))][numbers[box]]
    return Volume(numbers.astype(np.min_scalar_type(count)), probability.affine)
