"""sr.dcm: a TID 1500 measurement report on the segments of seg.dcm."""

from __future__ import annotations

from highdicom import sr
from highdicom.seg import Segmentation
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from zonehop.reports.dicom.context import ZONES, Context, Structure
from zonehop.studies.labels import Zone

ML = Code("mL", "UCUM", "milliliter")
MM = codes.UCUM.Millimeter
PSA_DENSITY = codes.LN.ProstateSpecificAntigenDensity
PROSTATE_MRI = Code("30675-3", "LN", "MR Prostate")
DIAMETERS = {"transverse": codes.SCT.Width, "anteroposterior": codes.DCM.Height, "craniocaudal": codes.SCT.Length}
SIDES = {"left": codes.SCT.Left, "right": codes.SCT.Right}


def measurement_report(context: Context, segmentation: Segmentation) -> sr.Comprehensive3DSR:
    """A group of measurements for each of the segments."""
    device = sr.DeviceObserverIdentifyingAttributes(uid=generate_uid(entropy_srcs=["zonehop"]), name="zonehop")
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=PROSTATE_MRI,
        imaging_measurements=[_group(n, one, context, segmentation) for n, one in enumerate(context.structures, 1)],
    )
    return sr.Comprehensive3DSR(
        evidence=[*context.images, segmentation], content=content[0], **context.new_series(2, "measurements")
    )


def _group(
    number: int, structure: Structure, context: Context, segmentation: Segmentation
) -> sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    report = context.report
    values: list[tuple[Code, float | None, Code]] = [(codes.SCT.Volume, structure.volume_ml, ML)]
    site, comment = sr.FindingSite(structure.code), None
    if structure.code == codes.SCT.Prostate:
        values += [(DIAMETERS[name], mm, MM) for name, mm in report.diameters_mm or ()]
        values.append((PSA_DENSITY, report.psa_density, Code("ng/mL/mL", "UCUM", "ng/mL/mL")))
        comment = context.comment + " Lesions were not assessed." * (report.lesions is None)
    elif lesion := structure.lesion:
        percent = lesion.probability and round(100 * lesion.probability, 1)
        values += [
            (codes.SCT.LongAxis, lesion.axial_diameter_mm, MM),
            (codes.DCM.ApparentDiffusionCoefficient, lesion.mean_adc, Code("um2/s", "UCUM", "um2/s")),
            (codes.DCM.CertaintyOfFinding, percent, Code("%", "UCUM", "Percent")),
        ]
        place = ZONES[Zone[lesion.zone]][1] if lesion.zone else codes.SCT.Prostate
        site, comment = sr.FindingSite(place, laterality=SIDES[lesion.side]), f"Level: {lesion.level}."
    group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(uid=structure.tracking_uid, identifier=structure.name),
        referenced_segment=sr.ReferencedSegment(
            segmentation.SOPClassUID,
            segmentation.SOPInstanceUID,
            number,
            source_series=sr.SourceSeriesForSegmentation(context.images[0].SeriesInstanceUID),
        ),
        finding_type=structure.code,
        finding_sites=[site],
        measurements=[sr.Measurement(name, float(value), unit) for name, value, unit in values if value is not None],
    )
    if comment:
        group[0].ContentSequence.append(sr.TextContentItem(codes.DCM.Comment, comment, relationship_type="CONTAINS"))
    return group
