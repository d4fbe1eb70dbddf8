"""The DICOM objects of one result, as file contents."""

from __future__ import annotations

import io
import warnings
from typing import Any

from zonehop.reports.dicom.context import Context
from zonehop.reports.dicom.measurement_report import measurement_report
from zonehop.reports.dicom.segmentation import segmentation
from zonehop.reports.dicom.structure_set import structure_set
from zonehop.reports.report import Report
from zonehop.studies.dicom.headers import Series
from zonehop.studies.volume import Volume


def dicom_files(
    t2: Series, gland: Volume, zones: Volume | None, lesions: Volume | None, report: Report, rtstruct: bool
) -> dict[str, bytes]:
    """The content of seg.dcm, sr.dcm and, with `rtstruct`, rtstruct.dcm. The masks are on the T2's grid."""
    with warnings.catch_warnings(action="ignore"):  # highdicom's warnings quote the patient's name
        context = Context.of(t2, gland, zones, lesions, report)
        masks = segmentation(context)
        datasets: dict[str, Any] = {"seg.dcm": masks, "sr.dcm": measurement_report(context, masks)}
        if rtstruct:
            datasets["rtstruct.dcm"] = structure_set(context)
        contents = {name: io.BytesIO() for name in datasets}
        for name, dataset in datasets.items():
            dataset.save_as(contents[name], enforce_file_format=True)
    return {name: content.getvalue() for name, content in contents.items()}
