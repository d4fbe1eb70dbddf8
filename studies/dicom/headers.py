"""From files to stacks: every frame's header is read, and frames that belong together are gathered."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pydicom
from pydicom import Dataset, uid

from zonehop.studies.dicom.attributes import contrast_of, functional_group, is_trace, number, numbers, rescale_of, text
from zonehop.studies.dicom.pixels import read_pixels
from zonehop.studies.dicom.privacy import Identity
from zonehop.studies.dicom.series import Contrast, Frame, Series
from zonehop.studies.errors import InputError

MR_IMAGES = (uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage)
OWN_MANUFACTURER = "zonehop"
SAME_DIRECTION = 2e-3


class _File(NamedTuple):
    series: Series  # without frames; shared by the files of one series
    instance: str
    frames: list[tuple[Contrast, Frame]]


def scan_series(files: Iterable[Path]) -> list[Series]:
    """The MR stacks among `files`. Anything else, and any second copy of a slice, is passed over."""
    found: dict[tuple[str, ...], list[_File]] = defaultdict(list)
    damaged: list[tuple[Path, str]] = []
    with warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote header values
        for path in sorted(files):
            if (header := _read_mr_header(path)) is None:
                continue
            key = tuple(text(header, keyword) for keyword in ("PatientID", "StudyInstanceUID", "SeriesInstanceUID"))
            try:
                frames = [_frame(path, header, index) for index in range(int(number(header, "NumberOfFrames") or 1))]
                series = found[key][0].series if key in found else _series(header)
                found[key].append(_File(series, text(header, "SOPInstanceUID") or str(path), frames))
            except Exception:
                damaged.append((path.parent, key[2]))
    stacks: list[Series] = []
    for key, own in _rejoined(found).items():
        folders = {file.frames[0][1].path.parent for file in own}
        broken = sum(series == key[2] or (not series and folder in folders) for folder, series in damaged)
        stacks += _stacks(replace(own[0].series, damaged_files=broken), own)
    return stacks


def read_header(path: Path) -> Dataset | None:
    """A DICOM file without its pixels, also one that lacks the preamble; `None` for any other file."""
    with contextlib.suppress(Exception), path.open("rb") as file:
        start = file.read(132)
        if start[128:] == b"DICM" or start[:2] in (b"\x08\x00", b"\x02\x00"):
            file.seek(0)
            return pydicom.dcmread(file, stop_before_pixels=True, force=True)
    return None


def _read_mr_header(path: Path) -> Dataset | None:
    if (header := read_header(path)) is None or text(header, "Manufacturer") == OWN_MANUFACTURER:
        return None
    # Anonymisers hash the class, and archives turn an ADC into a Secondary Capture, so the modality counts too.
    kind = text(header, "SOPClassUID") or text(header.file_meta, "MediaStorageSOPClassUID")
    return header if kind in MR_IMAGES or (text(header, "Modality") == "MR" and "BitsAllocated" in header) else None


def _series(header: Dataset) -> Series:
    identity, series_number = Identity.of(header), number(header, "SeriesNumber")
    return Series(
        study=(identity.patient_id, text(header, "StudyInstanceUID")),
        frame_of_reference=text(header, "FrameOfReferenceUID"),
        number=None if series_number is None else int(series_number),
        description=str(header.get("SeriesDescription") or header.get("ProtocolName") or ""),
        body_part=text(header, "BodyPartExamined").upper(),
        contrast=Contrast(),
        frames=(),
        identity=identity,
    )


def _frame(path: Path, header: Dataset, index: int) -> tuple[Contrast, Frame]:
    def geometry(group: str, keyword: str) -> tuple[float, ...]:
        return numbers(functional_group(header, index, group), keyword)

    contrast, instance = contrast_of(header, index), number(header, "InstanceNumber")
    time = re.match(
        r"(\d\d):?(\d\d):?(\d\d)", text(header, "AcquisitionTime") or text(header, "AcquisitionDateTime")[8:]
    )
    return (
        contrast,
        Frame(
            path=path,
            index=index,
            number=index + 1
            if "NumberOfFrames" in header and header.NumberOfFrames != 1
            else instance and int(instance),  # type: ignore[arg-type]
            position=geometry("PlanePositionSequence", "ImagePositionPatient"),
            orientation=geometry("PlaneOrientationSequence", "ImageOrientationPatient"),
            pixel_spacing_mm=geometry("PixelMeasuresSequence", "PixelSpacing")[::-1],
            size=(
                int(header.Columns),
                int(header.Rows),
                *[3] * (text(header, "PhotometricInterpretation")[:4] != "MONO"),
            ),
            rescale=rescale_of(header, index),
            seconds=3600.0 * int(time[1]) + 60 * int(time[2]) + int(time[3]) if time else None,
            is_trace=bool(contrast.b_value) and is_trace(header, index),
        ),
    )


def _rejoined(found: dict[tuple[str, ...], list[_File]]) -> dict[tuple[str, ...], list[_File]]:
    """Some anonymisers give every slice new UIDs. Lone slices of one visit and series number belong together."""
    joined: dict[tuple[str, ...], list[_File]] = {}
    first_keys: dict[object, tuple[str, ...]] = {}
    for key, files in found.items():
        series, (_, frame) = files[0].series, files[0].frames[0]
        visit = series.identity, series.frame_of_reference, series.number, series.description, frame.path.parent
        is_lone = len(files) == len(files[0].frames) == 1
        joined.setdefault(first_keys.setdefault(visit, key) if is_lone else key, []).extend(files)
    return joined


def _stacks(series: Series, files: list[_File]) -> Iterator[Series]:
    stacks: dict[object, list[Frame]] = defaultdict(list)
    contrasts: dict[object, tuple[Contrast, str | None]] = {}
    planes: list[tuple[float, ...]] = []
    for contrast, frame in (
        pair for file in {file.instance: file for file in files[::-1]}.values() for pair in file.frames
    ):
        fault, plane = _fault(contrast, frame), frame.orientation + frame.pixel_spacing_mm
        if not fault and plane not in planes:  # headers round each slice's directions a little differently
            plane = next((one for one in planes if np.allclose(one, plane, atol=SAME_DIRECTION)), plane)
            planes += [plane] * (plane not in planes)
        key: object = (fault, contrast.image_type) if fault else (contrast, plane, frame.size)
        stacks[key].append(frame)
        contrasts[key] = contrast, fault
    is_diffusion = any(contrast.b_value for contrast, _ in contrasts.values())
    for key, frames in stacks.items():
        contrast, fault = contrasts[key]
        if is_diffusion:  # its b = 0 images may say nothing of it
            contrast = replace(contrast, image_type=contrast.image_type | {"DIFFUSION"}, b_value=contrast.b_value or 0)
        frames = [frame for frame in frames[::-1] if frame.is_trace] or frames[::-1]
        yield replace(series, contrast=contrast, frames=tuple(_without_copies(frames)), fault=fault)


def _fault(contrast: Contrast, frame: Frame) -> str | None:
    if contrast.image_type & {"MOSAIC", "VFRAME"}:
        return "is a mosaic, with all of its slices in one image; export it as single slices"
    if len(frame.size) > 2:
        return "is in colour; export the grey images"
    lengths = {"ImagePositionPatient": (frame.position, 3), "ImageOrientationPatient": (frame.orientation, 6)}
    lengths["PixelSpacing"] = (tuple(mm for mm in frame.pixel_spacing_mm if mm > 0), 2)
    lacking = [keyword for keyword, (values, length) in lengths.items() if len(values) != length]
    return f"has no valid {lacking[0]}; export it with its geometry" if lacking else None


def _without_copies(frames: list[Frame]) -> Iterator[Frame]:
    """An archive may give a copy a new UID, and an anonymiser may make other images look alike, so pixels decide."""
    alike, seen = Counter((frame.number, frame.position) for frame in frames), set()
    for frame in frames:
        content = b""
        if alike[frame.number, frame.position] > 1:
            with contextlib.suppress(InputError):
                content = read_pixels(frame.path)[frame.index].tobytes()
        if (key := (frame.number, frame.position, hash(content))) not in seen:
            seen.add(key)
            yield frame
