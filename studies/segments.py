"""Masks made of named segments, as 3D Slicer, DICOM SEG and RTSTRUCT store them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from zonehop.studies.errors import InputError
from zonehop.studies.labels import MaskKind, Zone, structure_named
from zonehop.studies.morphology import nearest_zones
from zonehop.studies.volume import Volume, bounding_box

# Each structure's SNOMED codes, current and retired. The last two of a lesion's are its category's.
CODES = {
    "lesion": {"52988006", "M-01100", "4147007", "M-03000", "108369006", "M-8FFFF", "49755003", "M-01000"},
    "other": {"17621005", "G-A460"},
    "pz": {"279706003", "T-D05E4"},
    "tz": {"399384005", "T-D0823"},
    "inner": {"717025007", "R-FFFD4", "279694009", "71553001"},
    "gland": {"41216001", "T-9200B", "T-92000"},
}
ANATOMY = {"gland", "pz", "tz", "inner"}


@dataclass(frozen=True)
class Segment:
    """What a file says that one of its segments is."""

    label: str
    codes: tuple[str, ...] = ()  # of its type, then of its category

    @property
    def structure(self) -> str | None:
        """One of `CODES`' keys, by its codes and then its label; `None` if neither tells."""
        coded = next((name for code in self.codes for name, codes in CODES.items() if code in codes), None)
        # Tools often code every part of the gland as "prostate", so a label says more than that code.
        return (structure_named(self.label) or coded) if coded in ("gland", None) else coded


def kinds_among(segments: Sequence[Segment]) -> list[MaskKind]:
    """The kinds of mask that these segments make up."""
    structures = {segment.structure for segment in segments}
    has_zones = ("pz" in structures and len(structures & ANATOMY) > 1) or {"tz", "gland"} <= structures
    held = {MaskKind.GLAND: has_zones or "gland" in structures, MaskKind.ZONES: has_zones}
    return [kind for kind in MaskKind if held.get(kind, "lesion" in structures)]


def assemble(kind: MaskKind, segments: Sequence[Segment], masks: Sequence[Volume], source: object) -> Volume:
    """One kind of mask from boolean segments on one grid. The TZ takes in the central zone and the anterior stroma."""
    structures = [segment.structure for segment in segments]
    if structures == [None] and kind != MaskKind.ZONES:  # a lone segment is whatever it was given as
        structures = ["gland" if kind == MaskKind.GLAND else "lesion"]
    if None in structures:
        raise InputError(
            f"{source} has the segment “{segments[structures.index(None)].label}”, which could be anything; "
            "name it prostate, PZ, TZ or lesion, or remove it."
        )
    if not masks or (kind != MaskKind.LESIONS and len(masks) > 1 and kind not in kinds_among(segments)):
        raise InputError(f"{source} has no segments for the {kind}; name or code them as prostate, PZ, TZ or lesion.")

    def union(*wanted: str) -> np.ndarray:
        chosen = (mask.array for mask, structure in zip(masks, structures, strict=True) if structure in wanted)
        return np.logical_or.reduce([np.zeros_like(masks[0].array), *chosen])

    affine, lesions = masks[0].affine, union("lesion")
    if kind == MaskKind.LESIONS:
        return Volume(lesions.view(np.uint8), affine)
    is_drawn_whole = kind == MaskKind.GLAND and "gland" in structures
    gland = _with_painted_over(union("gland") if is_drawn_whole else union(*ANATOMY), lesions)
    if kind == MaskKind.GLAND:
        return Volume(gland.view(np.uint8), affine)
    tz, pz = union("tz", "inner"), union("pz")
    if "gland" in structures and not {"pz", "tz"} <= set(structures):  # the missing zone is the rest of the gland
        tz, pz = (union(*ANATOMY) & ~pz, pz) if "pz" in structures else (tz, union("gland") & ~tz)
    zones = Volume(np.select([pz, tz], [Zone.PZ, Zone.TZ]).astype(np.uint8), affine)
    return Volume(nearest_zones(zones, gland), affine) if (gland & ~(pz | tz)).any() else zones


def _with_painted_over(anatomy: np.ndarray, lesions: np.ndarray) -> np.ndarray:
    """Where segments cannot overlap, painting a lesion cuts a hole in the gland."""
    if not lesions.any() or (anatomy & lesions).any():
        return anatomy
    gland, box = anatomy.copy(), bounding_box(anatomy | lesions)
    gland[box] = ndimage.binary_propagation(anatomy[box], mask=(anatomy | lesions)[box])
    return gland
