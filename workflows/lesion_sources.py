"""Where a case's lesions come from: a detector, another tool's map, or a person's mask."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy import ndimage

from zonehop.metrics.candidates import dynamic_candidates
from zonehop.reports.report import LesionModel
from zonehop.studies.case import Case
from zonehop.studies.errors import InputError
from zonehop.studies.labels import LESION_THRESHOLD, MaskKind
from zonehop.studies.masks import read_mask_on
from zonehop.studies.morphology import label_lesions
from zonehop.studies.sources import MaskSource, read_volume
from zonehop.studies.study import Study, coverage
from zonehop.studies.volume import Volume, bounding_box
from zonehop.transforms.metatensors import grid_of, to_volumes
from zonehop.workflows.anatomy_sources import Anatomy
from zonehop.workflows.steps import Steps

LEAST_COVERAGE, WHOLE_GLAND = 0.5, 0.98
DYNAMIC_THRESHOLD = 0.1
MIN_LESION_ML = 0.03  # a ball 4 mm across
ANOTHER_TOOL = LesionModel(members=("another tool",), trained_on="unknown: its map of probabilities was given.")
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
class Candidates:
    """How a map of probabilities becomes numbered lesions, each with its highest probability as its score.

    Args:
        dynamic: outline as PI-CAI does, each lesion at 40% of its own peak, and drop those under a fifth of the
            highest. Otherwise a lesion is a connected region above `threshold`.
        threshold: the score that a lesion must pass; unless given, 0.1 if `dynamic` and else 0.5.
        min_volume_ml: smaller lesions are left out.
    """

    dynamic: bool = False
    threshold: float | None = None
    min_volume_ml: float | None = None

    def __post_init__(self) -> None:
        for option, value, limit in (("threshold", self.threshold, 1), ("min-lesion-ml", self.min_volume_ml, 100)):
            if value is not None and not (isinstance(value, int | float) and 0 <= value < limit):
                raise InputError(f"--{option} is {value!r}; give a number from 0 to under {limit}.")

    def __call__(self, probability: Volume) -> Lesions:
        """The patient's score is the first lesion's; without one, the map's highest value, up to the threshold."""
        detections = self.detections(probability)
        score = detections.max() or min(probability.array.max(), self._threshold)
        numbers = number_by_probability(Volume(detections, probability.affine), 0)
        count = int(numbers.array.max())
        numbers.array[numbers.array > MOST_LESIONS] = 0
        doubt = f"The detector's map holds {count} lesions, so it may be noise; the first {MOST_LESIONS} are kept."
        return Lesions(numbers, probability, score=round(float(score), 3), doubts=(doubt,) * (count > MOST_LESIONS))

    def detections(self, probability: Volume) -> np.ndarray:
        """The lesions that are kept, each filled with its score."""
        detections, box = np.zeros_like(probability.array), bounding_box(probability.array)
        if (near := probability.array[box]).size:
            near = dynamic_candidates(near) if self.dynamic else near
            numbers, count = label_lesions(near > self._threshold)
            scores = np.r_[0, ndimage.maximum(near, numbers, range(1, count + 1))]
            least_ml = MIN_LESION_ML if self.min_volume_ml is None else self.min_volume_ml
            scores *= np.bincount(numbers.ravel()) * probability.grid.voxel_ml >= least_ml - 1e-9
            detections[box] = (scores * (scores >= self.dynamic * scores.max() / 5))[numbers]
        return detections

    @property
    def _threshold(self) -> float:
        return (DYNAMIC_THRESHOLD if self.dynamic else LESION_THRESHOLD) if self.threshold is None else self.threshold


@dataclass(frozen=True)
class LesionsByModel:
    """The lesions that a detector finds.

    Its network names the `inputs` that it needs, and has `member_names`, `trained_on`, `caveat` and `synthetic`.
    """

    steps: Steps
    candidates: Candidates = Candidates()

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
        inputs = set(self.steps.network.inputs)
        if {"adc", "dwi"} <= inputs:
            study.require_diffusion()
        if inputs & {"zones", "pz", "tz"} and not anatomy.zones:
            raise InputError(
                "The anatomy model finds no zones, which finding lesions needs; give --zones or another --model."
            )
        for name in sorted(inputs & study.scans.keys() - {"t2"}):
            if (covered := coverage(study.scans[name].grid, anatomy.gland)) < LEAST_COVERAGE:
                raise InputError(
                    f"The {name.upper()} covers only {covered:.0%} of the gland; check that it belongs to this T2."
                )
        masks = {"gland": anatomy.gland, "zones": anatomy.zones}
        data = self.steps(study.scans | {name: mask for name, mask in masks.items() if mask})
        found, seen = self.candidates(*to_volumes(data["pred"])), coverage(grid_of(data["image"]), anatomy.gland)
        doubt = f"The detector's field of view holds only {seen:.0%} of the gland, so it may have missed lesions."
        return replace(found, model=self.model, doubts=found.doubts + (doubt,) * (seen < WHOLE_GLAND))


@dataclass(frozen=True)
class LesionsByMap:
    """The lesions in another tool's map of probabilities, on any grid."""

    source: MaskSource
    candidates: Candidates

    def __call__(self, study: Study, anatomy: Anatomy) -> Lesions:
        stored = read_volume(self.source, is_scan=False)
        array = np.nan_to_num(stored.array.astype(np.float32), posinf=np.inf, neginf=-np.inf)
        if array.ndim != 3:
            raise InputError(f"{self.source} has {array.shape[3]} channels; give the lesions' channel alone.")
        if array.min() < -0.01 or array.max() > 1.01:  # splines overshoot a little
            raise InputError(f"{self.source} runs from {array.min():g} to {array.max():g}; give probabilities, 0 to 1.")
        if not coverage(stored.grid, anatomy.gland):
            raise InputError(f"{self.source} lies outside the gland; check that it belongs to this T2.")
        probability = Volume(array.clip(0, 1), stored.affine).pasted(study.t2.grid)
        return replace(self.candidates(probability), model=ANOTHER_TOOL)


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
        numbers = Volume(np.zeros_like(found, np.min_scalar_type(new.max())), study.t2.affine)
        numbers.array[box] = new[found[box]]
        return replace(self.detector(study, anatomy), numbers=numbers) if self.detector else Lesions(numbers)


def lesion_source(case: Case, detector: LesionSource | None, candidates: Candidates) -> LesionSource | None:
    """A correction in the case's output folder, else the mask that came with it, else its map, else the detector."""
    if case.lesion_probability:
        detector = LesionsByMap(case.lesion_probability, candidates)
    edited = case.corrections.get(MaskKind.LESIONS)
    return DrawnLesions(mask, detector, keeps_numbers=bool(edited)) if (mask := edited or case.lesions) else detector


def number_by_probability(probability: Volume, threshold: float = LESION_THRESHOLD) -> Volume:
    """The regions above the threshold, numbered from 1, the most probable first."""
    numbers, count = label_lesions(probability.array > threshold)
    box = bounding_box(numbers)
    if count:
        peaks = ndimage.maximum(probability.array[box], numbers[box], range(1, count + 1))
        numbers[box] = np.r_[0, 1 + np.argsort(np.argsort(-np.array(peaks), kind="stable"))][numbers[box]]
    return Volume(numbers.astype(np.min_scalar_type(count)), probability.affine)
