"""What DICOM headers say, read without the pixels: frames, grouped into series."""

from __future__ import annotations

import re
import struct
import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset, uid
from pydicom.multival import MultiValue

from zonehop.studies.dicom.privacy import Identity

MR_IMAGES = (uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage)
SIEMENS_B, GE_B, PHILIPS_B = 0x0019100C, 0x00431039, 0x20011003
GE_B_OFFSET = 1_000_000_000


@dataclass(frozen=True)
class Frame:
    """One slice. Positions and directions are in DICOM's LPS millimetres."""

    path: Path
    index: int  # within a multi-frame file
    number: int | None  # as viewers count it: a file's InstanceNumber, or a frame's place from 1
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_spacing_mm: tuple[float, ...]  # along x, then y
    size: tuple[int, int]
    rescale: tuple[float, float]  # slope, intercept
    b_value: float | None
    seconds: float | None  # since midnight, when it was acquired


@dataclass(frozen=True)
class Series:
    """One DICOM series, as far as its headers tell."""

    study: tuple[str, str] = field(repr=False)  # the patient's ID and the study's UID
    number: int | None
    description: str = field(repr=False)  # as typed, so it may name the patient
    body_part: str  # BodyPartExamined in upper case, or ""
    image_type: frozenset[str]
    technique: frozenset[str]  # the scanning sequence and its options
    echo_ms: float | None
    repetition_ms: float | None
    frames: tuple[Frame, ...] = field(repr=False)
    identity: Identity = field(repr=False)
    damaged_files: int  # MR files beside it that could not be read, and may be its own

    @property
    def label(self) -> str:
        """Its description, as outputs may hold it."""
        return self.identity.shown(self.description)

    def __str__(self) -> str:
        return f"Series {self.number}"


def scan_series(files: Iterable[Path]) -> list[Series]:
    """The MR series among `files`. Anything else, and any second copy of a slice, is passed over."""
    headers: dict[tuple[str, ...], Dataset] = {}
    frames: dict[tuple[str, ...], dict[Any, Frame]] = defaultdict(dict)
    damaged: list[tuple[Path, str | None]] = []
    with warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote header values
        for path in sorted(files):
            if (header := _read_mr_header(path)) is None:
                continue
            try:
                key = (str(header.get("PatientID", "")), str(header.StudyInstanceUID), str(header.SeriesInstanceUID))
                own = [_frame(path, header, index) for index in range(int(header.get("NumberOfFrames") or 1))]
                image = (header.get("InstanceNumber") or header.SOPInstanceUID, str(header.get("ImageType")))
            except Exception:
                damaged.append((path.parent, header.get("SeriesInstanceUID")))
                continue
            headers.setdefault(key, header)
            for frame in own:
                frames[key].setdefault((*image, frame.index, frame.position, frame.b_value, frame.seconds), frame)
        return [_series(key, header, tuple(frames[key].values()), damaged) for key, header in headers.items()]


def _read_mr_header(path: Path) -> Dataset | None:
    try:
        header = pydicom.dcmread(path, stop_before_pixels=True)
        kind = header.get("SOPClassUID") or header.file_meta.MediaStorageSOPClassUID
    except Exception:
        return None
    return header if kind in MR_IMAGES else None


def _series(
    key: tuple[str, ...], header: Dataset, frames: tuple[Frame, ...], damaged: list[tuple[Path, str | None]]
) -> Series:
    folders = {frame.path.parent for frame in frames}
    echo, timing = (
        functional_group(header, 0, name) for name in ("MREchoSequence", "MRTimingAndRelatedParametersSequence")
    )
    return Series(
        study=(key[0], key[1]),
        number=_whole(header.get("SeriesNumber")),
        description=str(header.get("SeriesDescription") or header.get("ProtocolName") or ""),
        body_part=str(header.get("BodyPartExamined") or "").upper(),
        image_type=_words(header, "ImageType", "AcquisitionContrast"),
        technique=_words(header, "ScanningSequence", "ScanOptions", "MRAcquisitionType", "EchoPulseSequence"),
        echo_ms=_first_number(echo.get("EffectiveEchoTime") or echo.get("EchoTime")),
        repetition_ms=_first_number(timing.get("RepetitionTime")),
        frames=frames,
        identity=Identity.of(header),
        damaged_files=sum(series == key[2] or (not series and folder in folders) for folder, series in damaged),
    )


def _words(header: Dataset, *keywords: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", " ".join(str(header.get(keyword) or "") for keyword in keywords).upper()))


def _frame(path: Path, header: Dataset, index: int) -> Frame:
    def group(name: str) -> Any:
        return functional_group(header, index, name)

    rescale = group("PixelValueTransformationSequence")
    frame = Frame(
        path=path,
        index=index,
        number=index + 1 if "PerFrameFunctionalGroupsSequence" in header else _whole(header.get("InstanceNumber")),
        position=tuple(map(float, group("PlanePositionSequence").ImagePositionPatient)),
        orientation=tuple(map(float, group("PlaneOrientationSequence").ImageOrientationPatient)),
        pixel_spacing_mm=tuple(map(float, group("PixelMeasuresSequence").PixelSpacing))[::-1],
        size=(int(header.Columns), int(header.Rows)),
        rescale=(float(rescale.get("RescaleSlope") or 1), float(rescale.get("RescaleIntercept") or 0)),
        b_value=_b_value(header, group("MRDiffusionSequence")),
        seconds=_seconds(header),
    )
    if (len(frame.position), len(frame.orientation)) != (3, 6) or not min(frame.pixel_spacing_mm) > 0:
        raise ValueError("The frame has no valid geometry.")
    return frame


def functional_group(header: Dataset, index: int, name: str) -> Dataset:
    """Where a frame's attributes are: in its own group, the shared one, or (classic files) the header."""
    for groups, item in (("PerFrameFunctionalGroupsSequence", index), ("SharedFunctionalGroupsSequence", 0)):
        if (items := header.get(groups)) and (found := items[item].get(name)):
            return found[0]
    return header


def _b_value(header: Dataset, diffusion: Dataset) -> float | None:
    if (standard := diffusion.get("DiffusionBValue")) is not None:
        return float(standard)
    # Each vendor means something else by the others' private tags.
    vendor = str(header.get("Manufacturer", "")).upper()
    for tag, maker in ((SIEMENS_B, "SIEMENS"), (GE_B, "GE"), (PHILIPS_B, "PHILIPS")):
        if vendor.startswith(maker) and tag in header:
            value = header[tag].value
            if tag == PHILIPS_B and isinstance(value, bytes):
                return float(struct.unpack("<f", value)[0])
            return None if (number := _first_number(value)) is None else number % GE_B_OFFSET
    return None


def _whole(value: Any) -> int | None:
    return None if (number := _first_number(value)) is None else int(number)


def _first_number(value: Any) -> float | None:
    """Of a number, a list of them, or the raw text that a private tag becomes in an anonymised file."""
    value = value[0] if isinstance(value, MultiValue | list) and value else value
    found = re.match(
        r"\s*[-+]?[\d.]+(e[-+]?\d+)?", value.decode("latin-1") if isinstance(value, bytes) else str(value), re.I
    )
    return float(found[0]) if found else None


def _seconds(header: Dataset) -> float | None:
    time = str(header.get("AcquisitionTime") or str(header.get("AcquisitionDateTime") or "")[8:])
    found = re.match(r"(\d\d):?(\d\d):?(\d\d)", time)
    return 3600.0 * int(found[1]) + 60 * int(found[2]) + int(found[3]) if found else None
