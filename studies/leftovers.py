"""What an input holds beside its cases. A patient whose files cannot be read must not vanish from a batch."""

from __future__ import annotations

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import pydicom

from zonehop.studies.case import Case
from zonehop.studies.dicom.headers import OWN_MANUFACTURER
from zonehop.studies.diffusion import b_values_beside
from zonehop.studies.file_names import SEQUENCES, FileName
from zonehop.studies.image_files import image_suffix
from zonehop.studies.listing import Listing

ARCHIVES = re.compile(r".*\.(7z|rar|tar|tgz|gz|bz2|xz)", re.IGNORECASE)
DICOM_SUFFIXES = (".dcm", ".ima")
ABOUT_SCANS = {"SEG", "SR", "RTSTRUCT", "PR", "KO", "DOC", ""}  # DICOM objects that are no scan themselves


def lost_places(listing: Listing, cases: list[Case], unused: Iterable[Path]) -> dict[Path, str]:
    """The places that hold no case but seem to hold a scan, each with the reason. `unused` files belong to no case."""
    unused = set(unused)
    occupied = {case.location for case in cases if case.location}
    occupied |= {location.parent for file, location in listing.locations.items() if file not in unused}
    occupied |= {parent for place in list(occupied) for parent in place.parents}
    found: dict[Path, Counter[str]] = defaultdict(Counter)
    for file in sorted(unused):
        location = listing.locations[file]
        # The widest folder around the file that holds nothing of any case.
        folder = next((p for p in reversed(location.parents) if p not in occupied and _is_below(p, listing)), None)
        if (folder or not cases or _stands_alone(file)) and (what := _what_is(file)):
            found[folder or (location if cases else listing.root)][what] += 1
    return listing.lost | {
        place: f"{place} holds no scan that can be read: {'; '.join(f'{what} ({n})' for what, n in counts.items())}."
        for place, counts in found.items()
    }


def _is_below(folder: Path, listing: Listing) -> bool:
    return listing.root in folder.parents


def _stands_alone(file: Path) -> bool:
    """Whether one file can be a whole patient, unlike a stray among a study's slices."""
    return bool(ARCHIVES.fullmatch(file.name) or image_suffix(file))


def _what_is(file: Path) -> str | None:
    """Why a file may be a scan that could not be used, or `None` if it is plainly something else."""
    if image_suffix(file):
        role = FileName.of(file).role
        b_values = " with several b-values" * bool(b_values_beside(file))
        return f"an image named as {role.upper()}{b_values} without its T2" if role in SEQUENCES else None
    try:
        if not file.stat().st_size:
            return "empty files"
        if ARCHIVES.fullmatch(file.name):
            return "archives or gzipped files; unpack them first"
        if not (pydicom.misc.is_dicom(file) or file.suffix.lower() in DICOM_SUFFIXES):
            return None
    except OSError as error:
        return f"files that cannot be opened, {error.strerror}"
    with contextlib.suppress(Exception):
        header = pydicom.dcmread(file, specific_tags=["Modality", "Manufacturer"], stop_before_pixels=True)
        if header.get("Manufacturer") == OWN_MANUFACTURER:
            return None
        if (modality := header.get("Modality", "")) != "MR" and (modality or file.name == "DICOMDIR"):
            return None if modality in ABOUT_SCANS else f"DICOM files of the modality {modality[:8]}, not MR"
    return "damaged DICOM files"
