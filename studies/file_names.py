"""What an image file's name says it is. Finding scans and finding masks both read this one vocabulary."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from zonehop.studies.image_files import image_stem

SEQUENCES = ("t2", "adc", "dwi")
PROBABILITY, UNNAMED_MASK, OTHER = "lesion_probability", "mask", "other"
# The last word of a name says what the file is, as in PI-CAI and Prostate158.
ROLES = {
    "t2": r"t2w?",
    "adc": r"adc",
    "dwi": r"dwi|hbv",
    "aligned": r"aligned",  # all three in one file
    "gland": r"gland",
    "zones": r"zones",
    "lesions": r"lesions",
    PROBABILITY: rf"{PROBABILITY}|detection_map",
    UNNAMED_MASK: r"mask|labels?|d?seg|segmentation|pred|gt",
    OTHER: r"cor|sag|biopsies|empty|reader\d|kept-\d+(\..*)?",
}
_ENDING = re.compile(
    rf"(?P<case>.*?)(?:^|[_.-])(?:{'|'.join(f'(?P<{role}>{words})' for role, words in ROLES.items())})", re.I | re.S
)
_NAMES_NOBODY = re.compile(r"ima?g(e|ing)?|scan|mri?|vol(ume)?|data|input", re.IGNORECASE)


class FileName(NamedTuple):
    """`p1_adc.nii.gz` is of the case `p1`, in the role `adc`. Either may be empty."""

    case: str
    role: str

    @classmethod
    def of(cls, path: Path) -> FileName:
        """Read an image file's name."""
        stem = image_stem(path)
        if ending := _ENDING.fullmatch(stem):
            return cls(ending["case"], ending.lastgroup or "")
        return cls("" if _NAMES_NOBODY.fullmatch(stem) else stem, "")
