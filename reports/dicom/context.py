"""What the DICOM objects share: the source images, the structures and their codes."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import highdicom
import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

import zonehop
from zonehop.reports.report import Authorship, Lesion, Report
from zonehop.studies.dicom.series import Frame, Series
from zonehop.studies.dicom.stacking import stack
from zonehop.studies.labels import MaskKind, Zone
from zonehop.studies.volume import Grid, Volume

IDENTIFIERS = ["SOPClassUID", "SOPInstanceUID"]
FIRST_SERIES_NUMBER = 9000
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


def coded(code: Code) -> list[Dataset]:
    """A code, as the value of a code sequence."""
    return [item(CodeValue=code.value, CodingSchemeDesignator=code.scheme_designator, CodeMeaning=code.meaning)]


def reference_to(instance: Dataset, **values: Any) -> Dataset:
    """An item that points to a whole DICOM object."""
    return item(ReferencedSOPClassUID=instance.SOPClassUID, ReferencedSOPInstanceUID=instance.SOPInstanceUID, **values)


@dataclass(frozen=True, eq=False)
class Structure:
    """The gland, a zone or a lesion: one segment of the SEG, one group of the SR and one region of the RTSTRUCT."""

    name: str
    code: Code
    key: str  # "gland", "pz", "tz" or "lesions"
    mask: np.ndarray
    volume_ml: float
    authorship: Authorship
    lesion: Lesion | None = None

    @cached_property
    def digest(self) -> str:
        """Of what it is and which voxels it holds."""
        voxels = hashlib.sha256(np.packbits(self.mask[..., self.slices].T).tobytes()).hexdigest()
        return f"{self.name} {self.authorship} {self.slices} {voxels}"

    @cached_property
    def slices(self) -> list[int]:
        """The slices that hold some of it."""
        return np.flatnonzero(self.mask.any(axis=(0, 1))).tolist()


@dataclass(frozen=True)
class Context:
    """One result's structures, and the source images that they refer to."""

    frames: list[Frame]  # one for each slice of the masks
    images: dict[Path, Dataset]  # the frames' files, without pixels
    structures: list[Structure]
    grid: Grid
    report: Report

    @classmethod
    def of(cls, t2: Series, gland: Volume, zones: Volume | None, lesions: Volume | None, report: Report) -> Context:
        """Read the T2's headers, and list the structures."""
        frames, _ = stack(t2)
        first, *others = dict.fromkeys(frame.path for frame in frames)
        images = {first: _read_header(first)} | {path: _read_header(path, IDENTIFIERS) for path in others}
        return cls(frames, images, list(_structures(gland, zones, lesions, report)), gland.grid, report)

    @property
    def source(self) -> Dataset:
        """The header that says whose study this is."""
        return self.images[self.frames[0].path]

    def slice_reference(self, z: int, **values: Any) -> Dataset:
        """An item that points to the image, or the frame of one, that a slice of the masks lies on."""
        frame = self.frames[z]
        if (image := self.images[frame.path]).SOPClassUID != uid.MRImageStorage:
            values["ReferencedFrameNumber"] = frame.index + 1
        return reference_to(image, **values)

    def frame_of_reference(self) -> Dataset:
        """The attributes that put an object in the source's space."""
        indicator = self.source.get("PositionReferenceIndicator", "")
        return item(FrameOfReferenceUID=self.source.FrameOfReferenceUID, PositionReferenceIndicator=indicator)

    def uid_of(self, *parts: object) -> uid.UID:
        """A UID that the same source series and `parts` always give, so that a result sent again is no duplicate."""
        return uid.generate_uid(entropy_srcs=[repr((self.source.SeriesInstanceUID, zonehop.__version__, *parts))])

    def new_object(
        self,
        sop_class: str,
        modality: str,
        series: int,
        kind: str,
        syntax: str = uid.ExplicitVRLittleEndian,
        shows: object = None,
    ) -> Dataset:
        """An object of the source's patient and study, in the series that `kind` describes.

        It is a new instance whenever a mask, a warning or whatever else it `shows` has changed.
        """
        series_uid = self.uid_of(kind, self.report.models.model_dump_json())
        dataset = highdicom.base.SOPClass(
            study_instance_uid=self.source.StudyInstanceUID,
            series_instance_uid=series_uid,
            series_number=FIRST_SERIES_NUMBER + series,
            sop_instance_uid=self.uid_of(series_uid, [one.digest for one in self.structures], self.comment, shows),
            sop_class_uid=sop_class,
            instance_number=1,
            modality=modality,
            transfer_syntax_uid=syntax,
            manufacturer="zonehop",
            manufacturer_model_name="zonehop",
            software_versions=zonehop.__version__,
            device_serial_number="0",
            series_description=f"zonehop {kind}{' (CHECK)' * bool(self.report.warnings)}, research use only",
            specific_character_set="ISO_IR 192",
        )
        dataset.copy_patient_and_study_information(self.source)
        return dataset

    @property
    def comment(self) -> str:
        """The notice and the warnings."""
        return " ".join([f"{self.report.notice.rstrip('.')}.", *self.report.warnings])


def _read_header(path: Path, keywords: list[Any] | None = None) -> Dataset:
    header = pydicom.dcmread(path, stop_before_pixels=True, force=True, specific_tags=keywords)
    header.pop("PerFrameFunctionalGroupsSequence", None)  # large, and `Frame` has what matters of it
    header.decode()  # its text is copied into files of another character set
    header.SOPClassUID = header.get("SOPClassUID") or header.file_meta.MediaStorageSOPClassUID
    return header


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
