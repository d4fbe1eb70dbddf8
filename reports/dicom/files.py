"""The DICOM objects of one result, as file contents."""

from __future__ import annotations

import io
import warnings

from pydicom import Dataset, Sequence
from pydicom.charset import convert_encodings, default_encoding

from zonehop.reports.dicom.context import Context
from zonehop.reports.dicom.measurement_report import measurement_report
from zonehop.reports.dicom.secondary_capture import secondary_captures
from zonehop.reports.dicom.segmentation import segmentation
from zonehop.reports.dicom.structure_set import structure_set
from zonehop.reports.key_images import KEY_IMAGE_NAMES, key_images
from zonehop.reports.report import Report
from zonehop.reports.viewer import Viewer
from zonehop.studies.dicom.series import Series
from zonehop.studies.volume import Volume


def dicom_files(
    t2: Series,
    gland: Volume,
    zones: Volume | None,
    lesions: Volume | None,
    report: Report,
    viewer: Viewer,
    rtstruct: bool,
) -> dict[str, bytes]:
    """The content of seg.dcm, sr.dcm, the key images and, with `rtstruct`, rtstruct.dcm."""
    with warnings.catch_warnings(action="ignore"):  # highdicom's warnings quote the patient's name
        context = Context.of(t2, gland, zones, lesions, report)
        masks = segmentation(context)
        datasets = {"seg.dcm": masks, "sr.dcm": measurement_report(context, masks)}
        datasets |= zip(KEY_IMAGE_NAMES, secondary_captures(context, key_images(viewer, report)), strict=False)
        if rtstruct:
            datasets["rtstruct.dcm"] = structure_set(context)
        return {name: _encoded(dataset) for name, dataset in datasets.items()}


def _encoded(dataset: Dataset) -> bytes:
    _mark_as_encoded(dataset, dataset.file_meta.TransferSyntaxUID.is_implicit_VR)
    content = io.BytesIO()
    dataset.save_as(content, enforce_file_format=True)
    return content.getvalue()


def _mark_as_encoded(dataset: Dataset, is_implicit: bool) -> None:
    """Else pydicom converts every value anew at each level of nesting, which takes most of its time."""
    character_set = dataset.get("SpecificCharacterSet")
    dataset.set_original_encoding(
        is_implicit, True, convert_encodings(character_set) if character_set else default_encoding
    )
    for element in dataset.values():
        if isinstance(element.value, Sequence):
            for child in element.value:
                _mark_as_encoded(child, is_implicit)
