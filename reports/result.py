"""A case's result, and the files that show it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from pydicom.datadict import tag_for_keyword

from zonehop.reports.key_images import KEY_IMAGE_NAMES, thumbnail
from zonehop.reports.packing import packed
from zonehop.reports.pages import render
from zonehop.reports.report import Report
from zonehop.reports.viewer import COLOURS, Viewer
from zonehop.studies.dicom.series import Series
from zonehop.studies.image_files import nifti_bytes
from zonehop.studies.study import Study
from zonehop.studies.volume import Volume
from zonehop.transforms.threads import at_once

VOLUMES = ("gland", "zones", "lesions", "lesion_probability", "aligned")
DICOM_NAMES = ("seg.dcm", "sr.dcm", "rtstruct.dcm", *KEY_IMAGE_NAMES)
FILE_NAMES = ("report.html", "thumbnail.jpg", *DICOM_NAMES, *(f"{v}.nii.gz" for v in VOLUMES))


@dataclass(frozen=True)
class Result:
    """Masks on exactly the T2's grid, indexed (x, y, z), and what was measured on them.

    Attributes:
        findings: the report, as a typed value.
        study: the sequences that were read.
        gland: 1 inside the gland.
        zones: 1 = PZ and 2 = TZ, unless the model finds the gland alone.
        lesions: each lesion's number, if lesions were assessed.
        lesion_probability: a detector's output, from 0 to 1.
        aligned: T2, ADC and DWI as one 4D volume, if asked for.
    """

    findings: Report
    study: Study
    gland: Volume
    zones: Volume | None = None
    lesions: Volume | None = None
    lesion_probability: Volume | None = None
    aligned: Volume | None = None

    @property
    def report(self) -> dict[str, Any]:
        """The content of report.json."""
        return self.findings.model_dump(mode="json")


def result_files(result: Result, rtstruct: bool) -> tuple[Report, dict[str, bytes | str]]:
    """The content of each of `FILE_NAMES` that the result has; and its report, which says if one had to be left out."""
    report, volumes = result.findings, {name: volume for name in VOLUMES if (volume := getattr(result, name))}
    viewer, files = at_once(
        lambda: Viewer.of(result.study, result.gland, result.zones, result.lesions),
        lambda: {f"{name}.nii.gz": nifti_bytes(volume, report.label) for name, volume in volumes.items()},
    )
    if isinstance(t2 := result.study.sources["t2"], Series):
        from zonehop.reports.dicom import dicom_files  # highdicom is slow to import, and only DICOM input needs it

        try:
            files |= dicom_files(t2, result.gland, result.zones, result.lesions, report, viewer, rtstruct)
        except (ValueError, AttributeError, KeyError, TypeError) as error:
            # The masks are sound, and worth keeping. The library's own message may quote the patient's headers.
            attributes = ", ".join(dict.fromkeys(filter(tag_for_keyword, re.findall(r"\w+", str(error)))))
            cause = f"the T2's headers do not allow it ({attributes or type(error).__name__})"
            report = report.doubting(f"No DICOM results were written, since {cause}.")
    elif rtstruct:
        report = report.doubting("No RTSTRUCT was written, since it must refer to DICOM images; give the DICOM series.")
    return report, files | {"thumbnail.jpg": thumbnail(viewer, report), "report.html": _page(report, viewer)}


def _page(report: Report, viewer: Viewer) -> str:
    numbers = [0, *(lesion.number for lesion in report.lesions or ())]  # 0 is the gland
    key_voxels = {number: viewer.key_voxel(number) for number in numbers}
    return render(
        "report.html",
        report=report,
        notice=report.notice,
        viewer=viewer,
        colours=COLOURS,
        key_voxels=key_voxels,
        study=packed(viewer) | {"keyVoxels": key_voxels},
    )
