"""rtstruct.dcm: the same structures as contours, for planning systems."""

from __future__ import annotations

import numpy as np
from highdicom.base import SOPClass
from pydicom import Dataset, uid

from zonehop.reports.dicom.context import BLANK_IF_MISSING, Context, Structure, item
from zonehop.reports.outlines import outlines
from zonehop.reports.viewer import rgb
from zonehop.studies.volume import LPS_TO_RAS, Grid

DETACHED_STUDY = "1.2.840.10008.3.1.2.3.1"


def structure_set(context: Context) -> Dataset:
    """An RT Structure Set, with each structure's outline on each source slice."""
    source = context.images[0]
    dataset = SOPClass(
        study_instance_uid=source.StudyInstanceUID,
        sop_class_uid=uid.RTStructureSetStorage,
        modality="RTSTRUCT",
        transfer_syntax_uid=uid.ImplicitVRLittleEndian,  # explicit lengths stop at 64 kB a contour
        **context.new_series(3, "contours"),
    )
    dataset.copy_patient_and_study_information(source)
    references = _slice_references(context)
    series = item(SeriesInstanceUID=source.SeriesInstanceUID, ContourImageSequence=references)
    study = item(
        ReferencedSOPClassUID=DETACHED_STUDY,
        ReferencedSOPInstanceUID=source.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    frame_uid, numbered = source.FrameOfReferenceUID, list(enumerate(context.structures, 1))
    dataset.update(item(**{keyword: source[keyword].value for keyword in (*BLANK_IF_MISSING, "FrameOfReferenceUID")}))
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
                    ROIDisplayColor=rgb(one.colour),
                    ContourSequence=_contours(one, context, references),
                )
                for n, one in numbered
            ],
            RTROIObservationsSequence=[_observation(n, one) for n, one in numbered],
        )
    )
    return dataset


def _slice_references(context: Context) -> list[Dataset]:
    images = dict(zip(dict.fromkeys(frame.path for frame in context.frames), context.images, strict=True))
    return [
        item(
            ReferencedSOPClassUID=images[frame.path].SOPClassUID,
            ReferencedSOPInstanceUID=images[frame.path].SOPInstanceUID,
            **({"ReferencedFrameNumber": frame.index + 1} if len(images) == 1 else {}),
        )
        for frame in context.frames
    ]


def _contours(structure: Structure, context: Context, references: list[Dataset]) -> list[Dataset]:
    lps = Grid(structure.mask.shape, LPS_TO_RAS @ context.affine)
    return [
        item(
            ContourImageSequence=[reference],
            ContourGeometricType="CLOSED_PLANAR",
            NumberOfContourPoints=len(line),
            ContourData=[f"{mm:.3f}" for mm in lps.to_world(np.c_[line, np.full(len(line), z)]).ravel()],
        )
        for z, reference in enumerate(references)
        for line in outlines(structure.mask[..., z])
    ]


def _observation(number: int, structure: Structure) -> Dataset:
    code = structure.code
    return item(
        ObservationNumber=number,
        ReferencedROINumber=number,
        RTROIInterpretedType="" if structure.lesion else "ORGAN",
        ROIInterpreter="",
        RTROIIdentificationCodeSequence=[
            item(CodeValue=code.value, CodingSchemeDesignator=code.scheme_designator, CodeMeaning=code.meaning)
        ],
    )
