"""sr.dcm: a TID 1500 measurement report on the segments of seg.dcm.

3D Slicer names its table's columns after the first group's measurements, and fills the other rows by position. So the
gland's group has every column, and each other group has the same ones in the same order, as far as it goes.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from highdicom import sr
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from zonehop.reports.dicom.context import ZONES, Context, Structure, item, reference_to
from zonehop.reports.lengths import axial_diameter_mm
from zonehop.reports.report import AdcStatistics, Lesion
from zonehop.studies.labels import Zone


class Quantity(NamedTuple):
    """What a measurement is of."""

    concept: Code
    unit: Code
    derivation: Code | None = None

    def __str__(self) -> str:
        return f"{self.concept.meaning}, {self.derivation.meaning}" if self.derivation else self.concept.meaning


ML, MM = Code("mL", "UCUM", "milliliter"), codes.UCUM.Millimeter
VOLUME, LONG_AXIS = Quantity(codes.SCT.Volume, ML), Quantity(codes.SCT.LongAxis, MM)
PSA_DENSITY = Quantity(codes.LN.ProstateSpecificAntigenDensity, Code("ng/mL/mL", "UCUM", "ng/mL/mL"))
# DICOM's own words for a detector's output, certainty and probability of cancer, both claim too much.
SCORE = Quantity(Code("score", "99ZONEHOP", "Detector score (not a risk)"), codes.UCUM.NoUnits)
CONTACT = Quantity(codes.DCM.LesionCapsularContactLength, MM)
ELLIPSOID = Quantity(codes.DCM.VolumeOfEllipsoid, ML)
ADC, ADC_UNIT = codes.DCM.ApparentDiffusionCoefficient, Code("um2/s", "UCUM", "um2/s")
STATISTICS = {
    "median": codes.SCT.Median,
    "p10": codes.SCT.TenthPercentile,
    "deviation": codes.SCT.StandardDeviation,
    "mean": codes.SCT.Mean,
}
DIAMETERS = {"transverse": codes.SCT.Width, "anteroposterior": codes.DCM.Height, "craniocaudal": codes.SCT.Length}
PROSTATE_MRI = Code("30675-3", "LN", "MR Prostate")
SIDES = {"left": codes.SCT.Left, "right": codes.SCT.Right}

Figures = dict[Quantity, float | None]


def measurement_report(context: Context, segmentation: Dataset) -> Dataset:
    """A Comprehensive SR, with a group of measurements for each of the segments."""
    rows = [
        {quantity: value for quantity, value in _figures(structure, context).items() if value is not None}
        for structure in context.structures
    ]
    groups = [
        _group(number, row, list(takewhile(row.__contains__, rows[0])), context, segmentation)
        for number, row in enumerate(rows, 1)
    ]
    device = sr.DeviceObserverIdentifyingAttributes(uid=uid.generate_uid(entropy_srcs=["zonehop"]), name="zonehop")
    observer = sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device))
    evidence = [_series(context.source, context.images.values()), _series(segmentation, [segmentation])]
    figures = context.report.model_dump_json(exclude={"case", "seconds", "files", "fingerprints"})
    dataset = context.new_object(uid.ComprehensiveSRStorage, "SR", 2, "measurements", shows=figures)
    dataset.update(sr.MeasurementReport(observer, PROSTATE_MRI, imaging_measurements=groups)[0])
    dataset.update(
        item(
            CompletionFlag="PARTIAL",
            VerificationFlag="UNVERIFIED",
            PreliminaryFlag="PRELIMINARY",
            PerformedProcedureCodeSequence=[],
            ReferencedPerformedProcedureStepSequence=[],
            CurrentRequestedProcedureEvidenceSequence=[
                item(StudyInstanceUID=dataset.StudyInstanceUID, ReferencedSeriesSequence=evidence)
            ],
        )
    )
    return dataset


def _series(header: Dataset, instances: Iterable[Dataset]) -> Dataset:
    return item(SeriesInstanceUID=header.SeriesInstanceUID, ReferencedSOPSequence=list(map(reference_to, instances)))


def _figures(structure: Structure, context: Context) -> Figures:
    """The more structures have a figure, the earlier it comes. The gland has its lesions' largest contact and score."""
    report, lesion = context.report, structure.lesion
    adc = lesion.adc if lesion else getattr(report.adc, structure.key, None)
    figures: Figures = {VOLUME: structure.volume_ml, **_adc_figures(adc)}
    if lesion:
        return figures | {
            LONG_AXIS: lesion.axial_diameter_mm,
            CONTACT: lesion.capsule_contact_mm,
            SCORE: lesion.probability,
        }
    if structure.key != "gland":
        return figures
    return figures | {
        LONG_AXIS: axial_diameter_mm(structure.mask, context.grid.spacing_mm),
        CONTACT: max((one.capsule_contact_mm or 0 for one in report.lesions or ()), default=None),
        SCORE: report.lesion_score,
        ELLIPSOID: report.ellipsoid_volume_ml,
        **{Quantity(DIAMETERS[name], MM): mm for name, mm in report.ellipsoid_diameters_mm or ()},
        PSA_DENSITY: report.psa_density,
    }


def _adc_figures(adc: AdcStatistics | None) -> Figures:
    return {Quantity(ADC, ADC_UNIT, code): getattr(adc, name, None) for name, code in STATISTICS.items()}


def _group(
    number: int, figures: dict[Quantity, float], columns: list[Quantity], context: Context, segmentation: Dataset
) -> sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    """A figure that has no place among `columns` goes into the comment."""
    structure = context.structures[number - 1]
    group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(uid=context.uid_of(structure.digest), identifier=structure.name),
        referenced_segment=sr.ReferencedSegment(
            segmentation.SOPClassUID,
            segmentation.SOPInstanceUID,
            number,
            source_series=sr.SourceSeriesForSegmentation(context.source.SeriesInstanceUID),
        ),
        finding_type=structure.code,
        finding_sites=_sites(structure.lesion) if structure.lesion else [sr.FindingSite(structure.code)],
        measurements=[
            sr.Measurement(one.concept, float(figures[one]), one.unit, derivation=one.derivation) for one in columns
        ],
    )
    unplaced = [f"{one}: {value:g} {one.unit.meaning}." for one, value in figures.items() if one not in columns]
    if comment := " ".join([*_remarks(structure, context), *unplaced]):
        group[0].ContentSequence.append(sr.TextContentItem(codes.DCM.Comment, comment, relationship_type="CONTAINS"))
    return group


def _sites(lesion: Lesion) -> list[sr.FindingSite]:
    zone = ZONES[Zone[lesion.zone]][1] if lesion.zone else codes.SCT.Prostate
    sectors = [sr.FindingSite(Code(sector.code, "SCT", sector.meaning)) for sector in lesion.sectors]
    return [sr.FindingSite(zone, laterality=SIDES[lesion.side]), *sectors]


def _remarks(structure: Structure, context: Context) -> Iterator[str]:
    report = context.report
    if lesion := structure.lesion:
        yield f"Level: {lesion.level}."
        if lesion.sectors:
            yield f"Approximate sectors: {', '.join(sector.name for sector in lesion.sectors)}."
        if lesion.at_least_15_mm:
            yield "It measures 15 mm or more."
    elif structure.key == "tz":
        yield "It includes the central zone and the anterior stroma."
    elif structure.key == "gland":
        yield context.comment
        yield "Lesions were not assessed." if report.lesions is None else "No PI-RADS score is given."
        if report.lesions:
            yield "The gland's contact length and score are the largest of its lesions'."
        if report.expected_dice:
            yield f"Expected Dice of the outline: {report.expected_dice.gland:.2f}."
        if report.diffusion_shift_mm:
            yield f"ADC and DWI were moved by {report.diffusion_shift_mm:.1f} mm to fit the T2."
        yield from (
            f"{name.upper()}: {used.reason}." for name, used in report.series.items() if used and used.has_reason
        )
        yield from (f"Left out: {line.rstrip('.')}." for line in report.left_out)
