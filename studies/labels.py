"""The values that masks hold."""

import re
from enum import IntEnum, StrEnum

LESION_THRESHOLD = 0.5  # a voxel above this probability is lesion
# What people call each structure, in a segment's label or in dataset.json. The first match holds.
LABEL_NAMES = {
    "other": r"(?<![a-z])(normal|benign|no[nt]?[ _-]?(cancer|tumou?r|lesion)|background|ptv)",
    "lesion": r"lesion|tumou?r|cancer|carcinom|neoplas|abnormal|pi-?rads|isup|gleason"
    r"|(?<![a-z])((cs)?pca|mass|gtv|dil)(?![a-z])",
    "pz": r"(?<![a-z])pz|peripheral",
    "tz": r"(?<![a-z])(tz|cg)|transition|central[ _]?gland",
    "inner": r"(?<![a-z])(cz|afm?s)(?![a-z])|central|stroma|fibromusc|prostatic urethra",  # part of what we call TZ
    "gland": r"prostat|gland|(?<![a-z])wg(?![a-z])",
}
NEIGHBOURS = (
    r"urethra|bladder|rect(um|al)|seminal|vesic|neurovasc|fem(ur|oral)|bowel|sigmoid|penile|body|external|couch"
    r"|(?<![a-z])(sv|nvb)s?(?![a-z])"
)


def structure_named(label: str) -> str | None:
    """Which of `LABEL_NAMES` a label means, if any. A neighbouring organ is "other"."""
    names = *LABEL_NAMES.items(), ("other", NEIGHBOURS)
    return next((name for name, words in names if re.search(words, label, re.IGNORECASE)), None)


class Zone(IntEnum):
    """Zone values, as in Decathlon, NCI-ISBI and PI-CAI."""

    OUTSIDE = 0
    PZ = 1
    TZ = 2


class ZoneOrder(StrEnum):
    """What 1 and 2 mean in someone's zone masks. Prostate158 and MONAI's own prostate bundle put TZ first."""

    PZ_TZ = "pz-tz"
    TZ_PZ = "tz-pz"


def zone_values(order: str | None) -> tuple[int, int] | None:
    """The stored values of PZ and TZ, or `None` where nobody has said."""
    return None if order is None else (1, 2) if ZoneOrder(order) == ZoneOrder.PZ_TZ else (2, 1)


class MaskKind(StrEnum):
    """What a mask shows. Its value is its column in a case table, and its file's name in a result."""

    GLAND = "gland"
    ZONES = "zones"
    LESIONS = "lesions"
