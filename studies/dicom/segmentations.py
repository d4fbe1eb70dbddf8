"""Masks stored as DICOM SEG."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset

from zonehop.studies.errors import InputError
from zonehop.studies.files import visible_files
from zonehop.studies.labels import MaskKind, Zone, structure_named
from zonehop.studies.volume import LPS_TO_RAS, Volume, refuse_oversize

# Each structure's SNOMED codes, current and retired.
CODES = {
    "lesion": {"52988006", "M-01100"},
    "normal": {"17621005", "G-A460"},
    "pz": {"279706003", "T-D05E4"},
    "tz": {"399384005", "T-D0823"},
    "gland": {"41216001", "T-9200B", "T-92000"},
}


def find_segmentation(path: Path) -> Path | None:
    """`path` if it is a DICOM SEG, or the one SEG in that folder."""
    found = [file for file in visible_files(path) if _is_segmentation(file)]
    if len(found) > 1:
        raise InputError(f"{path} holds {len(found)} DICOM SEG files; give one.")
    return found[0] if found else None


def _is_segmentation(path: Path) -> bool:
    try:
        return pydicom.dcmread(path, specific_tags=["Modality"], stop_before_pixels=True).Modality == "SEG"
    except Exception:
        return False


def kinds_in(path: Path) -> list[MaskKind]:
    """The kinds of mask that a SEG's segments make up."""
    structures = set(_structures(pydicom.dcmread(path, stop_before_pixels=True)).values())
    held = {
        MaskKind.GLAND: "gland" in structures,
        MaskKind.ZONES: len(structures & {"gland", "pz", "tz"}) > 1,
        MaskKind.LESIONS: "lesion" in structures,
    }
    return [kind for kind in MaskKind if held[kind]]


def read_segmentation(path: Path, kind: MaskKind) -> Volume:
    """The segments that make up one kind of mask. A zone that is missing is the rest of the gland."""
    try:
        with warnings.catch_warnings(action="ignore"):
            masks, affine = _read_structures(path)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} is a damaged DICOM SEG; export it again.") from error
    if kind == MaskKind.ZONES and len(masks.keys() & {"gland", "pz", "tz"}) > 1:
        pz, tz = (masks[a] if a in masks else masks["gland"] & ~masks[b] for a, b in (("pz", "tz"), ("tz", "pz")))
        return Volume(np.select([pz, tz], [Zone.PZ, Zone.TZ]).astype(np.uint8), affine)
    if kind == MaskKind.GLAND and ("gland" in masks or {"pz", "tz"} <= masks.keys()):
        return Volume((masks["gland"] if "gland" in masks else masks["pz"] | masks["tz"]).view(np.uint8), affine)
    if kind == MaskKind.LESIONS and ("lesion" in masks or "unnamed" not in masks):
        return Volume(masks.get("lesion", np.zeros_like(next(iter(masks.values())))).view(np.uint8), affine)
    if kind != MaskKind.ZONES and list(masks) == ["unnamed"]:
        return Volume(masks["unnamed"].view(np.uint8), affine)
    raise InputError(f"{path} has no segments for the {kind}; name or code them as prostate, PZ, TZ or lesion.")


def _structures(header: Dataset) -> dict[int, str]:
    def structure(segment: Dataset) -> str:
        code = segment.SegmentedPropertyTypeCodeSequence[0].get("CodeValue")
        by_name = list(filter(None, [structure_named(segment.SegmentLabel)]))
        by_code = [name for name, codes in CODES.items() if code in codes]
        # Tools often code every part of the gland as "prostate", so a name says more than that code.
        return next(iter([*by_name, *by_code] if by_code == ["gland"] else [*by_code, *by_name]), "unnamed")

    return {
        int(segment.SegmentNumber): structure(segment) for segment in header.SegmentSequence if segment.SegmentNumber
    }


def _read_structures(path: Path) -> tuple[dict[str, np.ndarray], np.ndarray]:
    import highdicom  # slow to import, and MONAI Label's environment cannot have it

    segmentation = highdicom.seg.segread(path, lazy_frame_retrieval=True)
    structures, geometry = _structures(segmentation), segmentation.get_volume_geometry()
    assert geometry is not None
    refuse_oversize((*geometry.shape, len(structures)), path)
    channels = segmentation.get_volume(segment_numbers=list(structures)).array.T > 0.5
    masks: dict[str, np.ndarray] = {}
    for structure, channel in zip(structures.values(), channels, strict=True):
        masks[structure] = masks.get(structure, False) | channel
    return masks, LPS_TO_RAS @ geometry.affine[:, [2, 1, 0, 3]]
