"""Masks stored as a DICOM SEG or an RTSTRUCT."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydicom import Dataset

from zonehop.studies.dicom.attributes import text
from zonehop.studies.dicom.contours import fill_contours
from zonehop.studies.dicom.headers import read_header
from zonehop.studies.errors import InputError
from zonehop.studies.files import visible_files
from zonehop.studies.segments import Segment
from zonehop.studies.volume import LPS_TO_RAS, Grid, Volume, refuse_oversize


def find_segmentation(path: Path) -> Path | None:
    """`path` if it is a DICOM SEG or an RTSTRUCT; or that folder's one SEG, or else its one RTSTRUCT."""
    modalities = {file: text(header, "Modality") for file in visible_files(path) if (header := read_header(file))}
    for modality in ("SEG", "RTSTRUCT"):
        if len(found := [file for file in modalities if modalities[file] == modality]) > 1:
            raise InputError(f"{path} holds {len(found)} DICOM {modality} files; give one.")
        if found:
            return found[0]
    return None


def dicom_segments(path: Path) -> list[Segment]:
    """What a SEG or an RTSTRUCT says of each of its segments."""
    with _reading(path) as header:
        if header.Modality == "SEG":
            sequences = "SegmentedPropertyTypeCodeSequence", "SegmentedPropertyCategoryCodeSequence"
            return [Segment(one.SegmentLabel, _codes(one, *sequences)) for one in _numbered(header)]
        names = {region.ROINumber: region.get("ROIName") or "" for region in header.StructureSetROISequence}
        seen = {one.ReferencedROINumber: one for one in header.get("RTROIObservationsSequence", ())}
        return [
            Segment(names[number], _codes(seen.get(number, Dataset()), "RTROIIdentificationCodeSequence"))
            for number in (region.ReferencedROINumber for region in _outlined(header))
        ]


def read_dicom_masks(path: Path, grid: Grid | None) -> list[Volume]:
    """A boolean mask for each of `dicom_segments`. Contours are filled on `grid`, if they lie in its slices."""
    with _reading(path) as header:
        if header.Modality != "SEG":
            return fill_contours(_outlined(header), grid, path)
        import highdicom  # slow to import, and MONAI Label's environment cannot have it

        segmentation, numbers = (
            highdicom.seg.segread(path, lazy_frame_retrieval=True),
            [one.SegmentNumber for one in _numbered(header)],
        )
        geometry = segmentation.get_volume_geometry()
        assert geometry is not None
        refuse_oversize((*geometry.shape, len(numbers)), path, voxel_bytes=1)
        channels = segmentation.get_volume(segment_numbers=numbers).array.T > 0.5
        return [Volume(channel, LPS_TO_RAS @ geometry.affine[:, [2, 1, 0, 3]]) for channel in channels]


@contextmanager
def _reading(path: Path) -> Iterator[Dataset]:
    try:
        with warnings.catch_warnings(action="ignore"):
            header = read_header(path)
            assert header is not None
            yield header
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} is a damaged DICOM SEG or RTSTRUCT; export it again.") from error


def _numbered(header: Dataset) -> list[Dataset]:
    return [segment for segment in header.SegmentSequence if segment.SegmentNumber]  # 0 is a label map's background


def _outlined(header: Dataset) -> list[Dataset]:
    """Points, such as an isocentre, and empty regions mark no voxel."""
    return [
        region
        for region in header.ROIContourSequence
        if any(contour.ContourGeometricType.startswith("CLOSED") for contour in region.get("ContourSequence", ()))
    ]


def _codes(item: Dataset, *sequences: str) -> tuple[str, ...]:
    return tuple(code.get("CodeValue", "") for name in sequences for code in item.get(name) or ())
