"""What the three DICOM objects share: the source images, the structures and their codes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import highdicom
import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

import zonehop
from zonehop.reports.report import Authorship, Lesion, Report
from zonehop.studies.dicom.headers import Frame, Series
from zonehop.studies.dicom.stacking import stack
from zonehop.studies.labels import MaskKind, Zone
from zonehop.studies.volume import Volume

# These must be present, if only empty, and anonymisers tend to remove them.
BLANK_IF_MISSING = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate"),
    *("StudyTime", "ReferringPhysicianName", "PositionReferenceIndicator"),
)
ZONES = {
    Zone.PZ: ("Peripheral zone", codes.SCT.PeripheralZoneOfTheProstate),
    Zone.TZ: ("Transition zone", codes.SCT.TransitionZoneOfTheProstate),
}


def item(**values: Any) -> Dataset:
    """A data set with these attributes, by keyword."""
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


@dataclass(frozen=True, eq=False)
class Structure:
    """The gland, a zone or a lesion: one segment of the SEG, one group of the SR and one region of the RTSTRUCT."""

    name: str
    code: Code
    colour: str  # a key of the viewer's colours
    mask: np.ndarray
    volume_ml: float
    authorship: Authorship
    lesion: Lesion | None = None
    tracking_uid: str = field(default_factory=highdicom.UID)


@dataclass(frozen=True)
class Context:
    """One result's structures, and the source images that they refer to."""

    frames: list[Frame]  # one for each slice of the masks
    images: Sequence[Dataset]  # one for each file, without pixels
    structures: list[Structure]
    affine: np.ndarray
    report: Report

    @classmethod
    def of(cls, t2: Series, gland: Volume, zones: Volume | None, lesions: Volume | None, report: Report) -> Context:
        """Read the T2's headers, and list the structures."""
        frames, _ = stack(t2)
        images = [pydicom.dcmread(path, stop_before_pixels=True) for path in dict.fromkeys(f.path for f in frames)]
        images[0].decode()  # its text is copied into files of another character set
        for image in images:
            image.update(item(**{keyword: "" for keyword in BLANK_IF_MISSING if keyword not in image}))
        return cls(frames, images, list(_structures(gland, zones, lesions, report)), gland.affine, report)

    def new_series(self, offset: int, kind: str) -> dict[str, Any]:
        """The arguments that every highdicom object takes."""
        return {
            "series_instance_uid": highdicom.UID(),
            "series_number": 9000 + offset,
            "sop_instance_uid": highdicom.UID(),
            "instance_number": 1,
            "manufacturer": "zonehop",
            "manufacturer_model_name": "zonehop",
            "software_versions": zonehop.__version__,
            "device_serial_number": "0",
            "series_description": f"zonehop {kind}{' (CHECK)' * bool(self.report.warnings)}, research use only",
            "specific_character_set": "ISO_IR 192",
        }

    @property
    def comment(self) -> str:
        """The notice and the warnings."""
        return " ".join([f"{self.report.notice.rstrip('.')}.", *self.report.warnings])


def _structures(gland: Volume, zones: Volume | None, lesions: Volume | None, report: Report) -> Iterator[Structure]:
    volumes_ml, by = report.volumes_ml.model_dump(), report.authorship
    yield Structure("Prostate", codes.SCT.Prostate, "gland", gland.array > 0, volumes_ml["gland"], by(MaskKind.GLAND))
    for zone, (name, code) in ZONES.items():
        if zones and volumes_ml[key := zone.name.lower()]:
            yield Structure(name, code, key, zones.array == zone, volumes_ml[key], by(MaskKind.ZONES))
    for one in report.lesions or ():
        assert lesions
        mask = lesions.array == one.number
        yield Structure(
            f"Lesion {one.number}", codes.SCT.Lesion, "lesions", mask, one.volume_ml, by(MaskKind.LESIONS), one
        )
