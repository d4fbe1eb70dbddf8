"""Where a case's gland and zones come from: a model, a person's mask, or one laid over the other."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from zonehop.networks.pshop.cascade import CONFIDENCE, GLAND_EVIDENCE, PZ_EVIDENCE
from zonehop.networks.pshop.judges import Judges
from zonehop.networks.pshop.likeness import UPRIGHT
from zonehop.reports.measurements import millilitres
from zonehop.reports.report import AnatomyModel, ExpectedDice
from zonehop.studies.case import Case
from zonehop.studies.dicom.series import Series
from zonehop.studies.errors import InputError
from zonehop.studies.labels import MaskKind, Zone
from zonehop.studies.masks import pz_is_in_front, read_gland, read_zones
from zonehop.studies.morphology import nearest_zones
from zonehop.studies.sources import MaskSource, Source
from zonehop.studies.study import Study
from zonehop.studies.volume import Volume
from zonehop.workflows.fingerprints import digest_source
from zonehop.workflows.judged_outlines import LEAST_LIKENESS, JudgedOutline, judges_of, outline_upright
from zonehop.workflows.steps import Steps

GIVEN = AnatomyModel(preset="given", trained_on="nothing: the mask was given")
EDITED = AnatomyModel(preset="edited", trained_on="nothing: a person corrected the mask")
TURNED = (
    "The scan lies turned or head down against its header, and was outlined the right way up; "
    "its left and right cannot be trusted, so correct the header."
)
LOW_EXPECTED_DICE = 0.89  # forecasts keep close to the mean, so an outline of Dice 0.8 scores only this
# Scanners often say ABDOMEN or HIP of a prostate scan, so those are no sign.
ELSEWHERE = re.compile(
    "HEAD|BRAIN|SKULL|ORBIT|NECK|SPINE|CHEST|THORAX|BREAST|HEART|LIVER|KIDNEY|PANCREAS|UTERUS|CERVIX|OVARY|VAGINA"
    "|SHOULDER|ELBOW|WRIST|HAND|THIGH|KNEE|ANKLE|FOOT|EXTREMITY"
)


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
    outline_doubts: tuple[str, ...] = ()  # those of `doubts` that a person's gland mask settles


class AnatomySource(Protocol):
    """Anything that gives a study's anatomy."""

    def __call__(self, study: Study) -> Anatomy:
        """The anatomy on the T2's grid. Input that cannot be used raises `InputError`."""


@dataclass(frozen=True)
class AnatomyByModel:
    """The anatomy that a model finds on the T2, and what its judges make of it.

    Its network has a `preset`, `trained_on` and `finds_zones`.
    """

    steps: Steps

    def __call__(self, study: Study) -> Anatomy:
        source, network = study.sources["t2"], self.steps.network
        outline, body_part = outline_upright(self.steps, study.scans), _other_body_part(source)
        if outline.likeness < LEAST_LIKENESS or (body_part and not outline.is_convincing):
            raise NoProstateError(f"{source} shows no prostate that could be found; check that it is a pelvic T2.")
        expected_dice, confidence = _expected_dice(outline, judges_of(network)), outline.meta.get(CONFIDENCE)
        outline_doubts = tuple(_outline_doubts(outline, expected_dice, body_part))
        seen = getattr(network, "training_t2s", ())  # an nnU-Net records none
        saw_this_scan = bool(seen) and digest_source(source) in seen
        return Anatomy(
            _gland_of(outline.labels),
            outline.labels if network.finds_zones else None,
            AnatomyModel(preset=network.preset, trained_on=network.trained_on, saw_this_scan=saw_this_scan),
            None if confidence is None else round(float(confidence), 3),
            (TURNED,) * (outline.turn != UPRIGHT) + outline_doubts,
            expected_dice,
            outline_doubts,
        )


def _other_body_part(source: Source) -> str | None:
    """What the headers say that a scan shows, where that cannot hold a prostate."""
    named = ELSEWHERE.search(source.body_part) if isinstance(source, Series) else None
    return named[0].lower() if named else None


def _expected_dice(outline: JudgedOutline, judges: Judges) -> ExpectedDice | None:
    gland, pz = judges.gland(outline.meta.get(GLAND_EVIDENCE)), judges.pz(outline.meta.get(PZ_EVIDENCE))
    return gland and ExpectedDice(gland=round(gland, 3), pz=pz and round(pz, 3))


def _outline_doubts(outline: JudgedOutline, expected: ExpectedDice | None, body_part: str | None) -> Iterator[str]:
    if body_part:
        yield f"The headers say that this scan shows the {body_part}; check that it shows a prostate."
    if not outline.is_convincing:
        yield "What was outlined looks only a little like an upright prostate; check that it is one."
    if expected and expected.gland < LOW_EXPECTED_DICE:
        yield f"The gland's expected Dice is {expected.gland:.2f}, which is unusually low; look at the outline."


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
        doubts = tuple(doubt for doubt in other.doubts if doubt not in other.outline_doubts)
        if other.model == self.model and (apart_ml := millilitres(other.gland.array != gland.array, gland.grid)):
            doubts += (f"The gland and zone masks differ by {apart_ml:.2f} ml, so the zones were fitted to the gland.",)
        return Anatomy(gland, zones, other.model, doubts=doubts)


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
