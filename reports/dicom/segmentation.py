"""seg.dcm: a segment for the gland, each zone and each lesion."""

from __future__ import annotations

from collections.abc import Iterable

import highdicom
import numpy as np
from highdicom.seg import SegmentDescription
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.tag import Tag
from pydicom.valuerep import format_number_as_ds

import zonehop
from zonehop.reports.dicom.context import Context, Structure, coded, item, reference_to
from zonehop.reports.viewer import rgb

# What tells the frames apart, and the functional group that holds each.
DIMENSIONS = {
    "ReferencedSegmentNumber": "SegmentIdentificationSequence",
    "ImagePositionPatient": "PlanePositionSequence",
}
ONE_BIT = {"SamplesPerPixel": 1, "BitsAllocated": 1, "BitsStored": 1, "HighBit": 0, "PixelRepresentation": 0}


def segmentation(context: Context) -> Dataset:
    """A binary SEG on the source's own frames.

    highdicom's `Segmentation` refuses a source that is several multi-frame files, or has its geometry in each frame.
    """
    numbered, source = list(enumerate(context.structures, 1)), context.source
    planes = [(n, one, z) for n, one in numbered for z in one.slices]
    pixels = np.packbits([one.mask[..., z].T for _, one, z in planes], bitorder="little")
    lowest = min(z for _, _, z in planes)
    images = [reference_to(image) for image in context.images.values()]
    dataset = context.new_object(uid.SegmentationStorage, "SEG", 1, "masks")
    dataset.update(context.frame_of_reference())
    dataset.update(_dimensions(context))
    dataset.update(
        item(
            ImageType=["DERIVED", "PRIMARY"],
            ImageComments=context.comment,
            ContentLabel="ZONEHOP",
            ContentDescription=context.report.label[:64],
            ContentCreatorName="",
            SegmentationType="BINARY",
            SegmentsOverlap="YES" if len(numbered) > 1 else "NO",
            SegmentSequence=[_describe(number, one, context) for number, one in numbered],
            ReferencedSeriesSequence=[
                item(SeriesInstanceUID=source.SeriesInstanceUID, ReferencedInstanceSequence=images)
            ],
            SharedFunctionalGroupsSequence=[_shared_groups(context)],
            PerFrameFunctionalGroupsSequence=[_frame_groups(number, z, lowest, context) for number, _, z in planes],
            LossyImageCompression=source.get("LossyImageCompression") or "00",
            PhotometricInterpretation="MONOCHROME2",
            Columns=context.grid.shape[0],
            Rows=context.grid.shape[1],
            NumberOfFrames=len(planes),
            PixelData=pixels.tobytes(),
            **ONE_BIT,
        )
    )
    dataset["PixelData"].VR = "OB"
    return dataset


def _dimensions(context: Context) -> Dataset:
    organization = {"DimensionOrganizationUID": context.uid_of("dimensions")}
    return item(
        DimensionOrganizationSequence=[item(**organization)],
        DimensionIndexSequence=[
            item(DimensionIndexPointer=Tag(attribute), FunctionalGroupPointer=Tag(group), **organization)
            for attribute, group in DIMENSIONS.items()
        ],
    )


def _shared_groups(context: Context) -> Dataset:
    frame, step_mm = context.frames[0], _decimals([context.grid.spacing_mm[2]])
    return item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=_decimals(frame.orientation))],
        PixelMeasuresSequence=[
            item(
                PixelSpacing=_decimals(frame.pixel_spacing_mm[::-1]),
                SliceThickness=step_mm,
                SpacingBetweenSlices=step_mm,
            )
        ],
    )


def _frame_groups(segment: int, z: int, lowest: int, context: Context) -> Dataset:
    purpose = coded(codes.DCM.SourceImageForImageProcessingOperation)
    source = context.slice_reference(z, PurposeOfReferenceCodeSequence=purpose, SpatialLocationsPreserved="YES")
    derivation = item(DerivationCodeSequence=coded(codes.DCM.SegmentationImageDerivation), SourceImageSequence=[source])
    return item(
        DerivationImageSequence=[derivation],
        FrameContentSequence=[item(DimensionIndexValues=[segment, z - lowest + 1])],
        PlanePositionSequence=[item(ImagePositionPatient=_decimals(context.frames[z].position))],
        SegmentIdentificationSequence=[item(ReferencedSegmentNumber=segment)],
    )


def _decimals(values: Iterable[float]) -> list[str]:
    return [format_number_as_ds(float(value)) for value in values]


def _describe(number: int, structure: Structure, context: Context) -> SegmentDescription:
    lesion, anatomy = structure.lesion, context.report.models.anatomy
    name = "zonehop (lesions)" if lesion or not anatomy else f"zonehop ({anatomy.preset})"
    algorithm = highdicom.AlgorithmIdentificationSequence(name, codes.DCM.ArtificialIntelligence, zonehop.__version__)
    return SegmentDescription(
        segment_number=number,
        segment_label=structure.name,
        segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure
        if lesion
        else codes.SCT.AnatomicalStructure,
        segmented_property_type=structure.code,
        algorithm_type=structure.authorship,
        algorithm_identification=None if structure.authorship == "MANUAL" else algorithm,
        tracking_id=structure.name,
        tracking_uid=context.uid_of(structure.digest),
        display_color=highdicom.color.CIELabColor.from_rgb(*rgb(structure.key)),
    )
