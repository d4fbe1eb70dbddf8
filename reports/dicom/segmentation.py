"""seg.dcm: a segment for the gland, each zone and each lesion."""

from __future__ import annotations

import highdicom
import numpy as np
from highdicom.seg import Segmentation, SegmentDescription
from pydicom.sr.codedict import codes

import zonehop
from zonehop.reports.dicom.context import Context, Structure
from zonehop.reports.viewer import rgb


def segmentation(context: Context) -> Segmentation:
    """A binary SEG on the source's own frames."""
    # highdicom wants the planes in the order of the source files, or of a multi-frame file's frames.
    multi_frame = len(context.images) == 1
    order = [frame.index for frame in context.frames] if multi_frame else range(len(context.frames))
    planes = int(context.images[0].NumberOfFrames) if multi_frame else len(order)
    pixels = np.zeros((len(context.structures), planes, *context.frames[0].size[::-1]), bool)
    for segment, structure in zip(pixels, context.structures, strict=True):
        segment[list(order)] = structure.mask.T
    dataset = Segmentation(
        source_images=context.images,
        pixel_array=np.moveaxis(pixels, 0, -1),
        segmentation_type="BINARY",
        segment_descriptions=[_describe(number, one, context) for number, one in enumerate(context.structures, 1)],
        content_label="ZONEHOP",
        content_description=context.report.label[:64],
        **context.new_series(1, "masks"),
    )
    dataset.ImageComments = context.comment
    return dataset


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
        tracking_uid=structure.tracking_uid,
        display_color=highdicom.color.CIELabColor.from_rgb(*rgb(structure.colour)),
    )
