"""rtstruct.dcm: the same structures as contours, for planning systems."""

from __future__ import annotations

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from zonehop.reports.dicom.context import Context, Structure, coded, item
from zonehop.reports.outlines import keyhole_outlines
from zonehop.reports.viewer import rgb
from zonehop.studies.volume import LPS_TO_RAS, Grid

DETACHED_STUDY = "1.2.840.10008.3.1.2.3.1"
CONTOUR_DATA = Tag("ContourData")


def structure_set(context: Context) -> Dataset:
    """An RT Structure Set, with each structure's outline on each source slice."""
    source = context.source
    # Explicit lengths stop at 64 kB a contour.
    dataset = context.new_object(uid.RTStructureSetStorage, "RTSTRUCT", 3, "contours", uid.ImplicitVRLittleEndian)
    references = [context.slice_reference(z) for z in range(len(context.frames))]
    series = item(SeriesInstanceUID=source.SeriesInstanceUID, ContourImageSequence=references)
    study = item(
        ReferencedSOPClassUID=DETACHED_STUDY,
        ReferencedSOPInstanceUID=source.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    frame_uid, numbered = source.FrameOfReferenceUID, list(enumerate(context.structures, 1))
    dataset.update(context.frame_of_reference())
    dataset.update(
        item(
            OperatorsName="",
            StructureSetLabel="zonehop",
            StructureSetDescription=context.comment[:1024],
            StructureSetDate=dataset.InstanceCreationDate,
            StructureSetTime=dataset.InstanceCreationTime,
            ReferencedFrameOfReferenceSequence=[item(FrameOfReferenceUID=frame_uid, RTReferencedStudySequence=[study])],
            StructureSetROISequence=[
                item(
                    ROINumber=n,
                    ReferencedFrameOfReferenceUID=frame_uid,
                    ROIName=one.name,
                    ROIGenerationAlgorithm=one.authorship,
                )
                for n, one in numbered
            ],
            ROIContourSequence=[
                item(
                    ReferencedROINumber=n,
                    ROIDisplayColor=rgb(one.key),
                    ContourSequence=_contours(one, context, references),
                )
                for n, one in numbered
            ],
            RTROIObservationsSequence=[_observation(n, one) for n, one in numbered],
        )
    )
    return dataset


def _contours(structure: Structure, context: Context, references: list[Dataset]) -> list[Dataset]:
    lps = Grid(context.grid.shape, LPS_TO_RAS @ context.grid.affine)
    return [
        _contour(lps.to_world(np.c_[line, np.full(len(line), z)]), references[z])
        for z in structure.slices
        for line in keyhole_outlines(structure.mask[..., z])
    ]


def _contour(points_mm: np.ndarray, reference: Dataset) -> Dataset:
    contour = item(
        ContourImageSequence=[reference], ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(points_mm)
    )
    # Given as numbers, each would become an object and be checked: a quarter of a second a study.
    text = "\\".join(f"{mm:.3f}" for mm in points_mm.ravel().tolist())
    data = (text + " " * (len(text) % 2)).encode()
    contour[CONTOUR_DATA] = RawDataElement(CONTOUR_DATA, "DS", len(data), data, 0, True, True)
    return contour


def _observation(number: int, structure: Structure) -> Dataset:
    return item(
        ObservationNumber=number,
        ReferencedROINumber=number,
        RTROIInterpretedType="" if structure.lesion else "ORGAN",
        ROIInterpreter="",
        RTROIIdentificationCodeSequence=coded(structure.code),
    )
