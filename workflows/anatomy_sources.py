"""Where a case's gland and zones come from: a model, a person's mask, or one laid over the other."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from zonehop.networks.pshop.cascade import CONFIDENCE
from zonehop.reports.measurements import millilitres
from zonehop.reports.report import AnatomyModel, ExpectedDice
from zonehop.studies.case import Case
from zonehop.studies.errors import InputError
from zonehop.studies.labels import MaskKind, Zone
from zonehop.studies.masks import pz_is_in_front, read_gland, read_zones
from zonehop.studies.morphology import nearest_zones
from zonehop.studies.sources import MaskSource
from zonehop.studies.study import Study
from zonehop.studies.volume import Volume
from zonehop.transforms.metatensors import to_volumes
from zonehop.workflows.steps import Steps

GIVEN = AnatomyModel(preset="given", trained_on="nothing: the mask was given")
EDITED = AnatomyModel(preset="edited", trained_on="nothing: a person corrected the mask")


class NoProstateError(InputError):
    """A model found no gland in the scan."""


@dataclass(frozen=True)
class Anatomy:
    """A gland and its zones on the T2's grid. The zones, where there are any, divide the gland exactly."""

    gland: Volume
    zones: Volume | None
    model: AnatomyModel
    confidence: float | None = None
    doubts: tuple[str, ...] = ()
    expected_dice: ExpectedDice | None = None


class AnatomySource(Protocol):
    """Anything that gives a study's anatomy."""

    def __call__(self, study: Study) -> Anatomy:
        """The anatomy on the T2's grid. Input that cannot be used raises `InputError`."""


@dataclass(frozen=True)
class AnatomyByModel:
    """The anatomy that a model finds on the T2. Its network has a `preset`, `trained_on` and `finds_zones`."""

    steps: Steps

    def __call__(self, study: Study) -> Anatomy:
        predicted, network = self.steps({"image": study.t2})["pred"], self.steps.network
        [labels] = to_volumes(predicted)
        if not labels.array.any():
            raise NoProstateError(
                f"{study.sources['t2']} shows no prostate that could be found; check that it is a pelvic T2."
            )
        confidence = predicted.meta.get(CONFIDENCE)
        return Anatomy(
            _gland_of(labels),
            labels if network.finds_zones else None,
            AnatomyModel(preset=network.preset, trained_on=network.trained_on),
            None if confidence is None else round(float(confidence), 3),
        )


@dataclass(frozen=True)
class DrawnZones:
    """The anatomy in a person's zone mask. `values` are those of its PZ and TZ, where someone has said."""

    mask: MaskSource
    values: tuple[int, int] | None
    model: AnatomyModel

    def __call__(self, study: Study) -> Anatomy:
        zones = read_zones(self.mask, study.t2.grid, self.values)
        # A viewer may renumber the segments as it saves them.
        is_swapped = self.model == EDITED and pz_is_in_front(zones)
        doubts = ("The edited PZ lies in front of the TZ; check that 1 is PZ and 2 is TZ.",) * is_swapped
        return Anatomy(_gland_of(zones), zones, self.model, doubts=doubts)


@dataclass(frozen=True)
class DrawnGland:
    """A person's gland mask, with the zones of another source cut or continued to fit it."""

    mask: MaskSource
    zones_from: AnatomySource
    model: AnatomyModel

    def __call__(self, study: Study) -> Anatomy:
        gland = read_gland(self.mask, study.t2.grid)
        try:
            other = self.zones_from(study)
        except NoProstateError:
            return Anatomy(gland, None, self.model)
        zones = other.zones and Volume(nearest_zones(other.zones, gland.array > 0), gland.affine)
        doubts = other.doubts
        if other.model == self.model and (apart_ml := millilitres(other.gland.array != gland.array, gland.grid)):
            doubts += (f"The gland and zone masks differ by {apart_ml:.2f} ml, so the zones were fitted to the gland.",)
        return replace(other, gland=gland, zones=zones, confidence=None, doubts=doubts)


def anatomy_source(case: Case, model: AnatomySource) -> AnatomySource:
    """The model, under the masks that came with the case, under the corrections in its output folder."""
    source, edits = model, case.corrections
    for zones, values, gland, author in (
        (case.zones, case.zone_values, case.gland, GIVEN),
        (edits.get(MaskKind.ZONES), (Zone.PZ, Zone.TZ), edits.get(MaskKind.GLAND), EDITED),
    ):
        source = DrawnZones(zones, values, author) if zones else source
        source = DrawnGland(gland, source, author) if gland else source
    return source


def _gland_of(labels: Volume) -> Volume:
    return Volume((labels.array > 0).view(np.uint8), labels.affine)
