"""One patient's files."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from zonehop.studies.dicom.headers import scan_series
from zonehop.studies.dicom.privacy import Identity
from zonehop.studies.dicom.series import Series
from zonehop.studies.file_names import SEQUENCES
from zonehop.studies.image_files import image_suffix
from zonehop.studies.labels import MaskKind
from zonehop.studies.listing import Scratch
from zonehop.studies.sources import MaskSource, Source, files_of

MASKS = ("gland", "zones", "lesions", "biopsies", "lesion_probability")


@dataclass(frozen=True, kw_only=True)
class Case:
    """One study to segment or to learn from: where its sequences and masks are, and what is known of it."""

    name: str
    t2: Source | None = None
    adc: Source | None = None
    dwi: Source | None = None
    gland: MaskSource | None = None
    zones: MaskSource | None = None
    lesions: MaskSource | None = None
    biopsies: MaskSource | None = None
    lesion_probability: MaskSource | None = None  # another tool's map
    zone_values: tuple[int, int] | None = None  # of PZ and TZ in `zones`, where someone has said
    corrections: Mapping[MaskKind, Path] = field(default_factory=dict)  # masks edited in its output folder
    psa: float | None = None  # ng/ml
    columns: Mapping[str, str] = field(default_factory=dict)  # its rows of the case table and the clinical sheet
    is_row: bool = False  # a case table names it, so its name is the user's own choice
    origin: str = ""  # the input that it was found in, and its place there
    location: Path | None = None  # its T2 or its study, as the user knows the path
    is_private: bool = False  # it was found among identified DICOM files, so its path may name a patient
    study: tuple[Series, ...] = ()  # every series of its DICOM study
    reasons: Mapping[str, str] = field(default_factory=dict)  # why each sequence was chosen among those
    left_out: tuple[str, ...] = ()  # its diffusion series that cannot be used, and why
    faults: Mapping[str, str] = field(default_factory=dict)  # by role, those of them that would have been chosen
    doubts: tuple[str, ...] = ()  # warnings for its report
    problem: str | None = None  # why it cannot be used
    scratch: Scratch | None = field(default=None, compare=False)  # keeps its unpacked files in being

    @property
    def has_anatomy(self) -> bool:
        """Whether it has a gland mask or a zone mask."""
        return bool(self.gland or self.zones)

    @property
    def site(self) -> str:
        """The `site` that a table gives it, or ""."""
        return self.columns.get("site", "")

    @property
    def patient(self) -> str:
        """What its patient's other scans share with it, so that they stay on one side of every split."""
        pi_cai = re.fullmatch(r"(\d{5})_\d{7}", self.name)
        return self.columns.get("patient") or (pi_cai[1] if pi_cai else self.name)

    def identity(self) -> Identity | None:
        """What its DICOM headers say of the patient, or `None` if it has none."""
        if self.study:
            return self.study[0].identity
        if isinstance(self.t2, Path) and not image_suffix(self.t2):
            with contextlib.suppress(OSError):
                return next((one.identity for file in files_of(self.t2) for one in scan_series([file])), None)
        return None

    def sources(self) -> dict[str, Source]:
        """Its sequences and masks, by role."""
        return {role: source for role in (*SEQUENCES, *MASKS) if (source := getattr(self, role))}

    def with_masks(self, kept: Collection[str]) -> Case:
        """The same case with only these of its masks."""
        dropped: dict[str, Any] = {role: None for role in MASKS if role not in kept}
        return replace(self, **dropped)

    def doubting(self, *doubts: str) -> Case:
        """The same case with more warnings."""
        return replace(self, doubts=(*self.doubts, *doubts))

    def without_paths(self, text: str) -> str:
        """A message fit for the outputs: paths often name the patient, so each gives way to its role."""
        labels = {str(self.location): "The input"} if self.location else {}
        for role, source in self.sources().items():
            label = f"the {role.upper()}" if role in SEQUENCES else f"the {role} mask"
            with contextlib.suppress(OSError):
                labels |= dict.fromkeys(map(str, files_of(source)), f"A file of {label}")
            if isinstance(path := getattr(source, "path", source), Path):
                labels[str(path)] = label.replace("the", "The", 1)
        for path in sorted(labels, key=len, reverse=True):
            # A system error may name something further down, up to its colon.
            text = re.sub(rf"{re.escape(path)}([/\\][^:\n]*(?=:))?", labels[path], text)
        return text

    def for_terminal(self, text: str) -> str:
        """A message for the user's own screen, which keeps its paths unless they are an identified patient's."""
        identity = self.identity()
        return self.without_paths(text) if self.is_private or (identity and not identity.is_removed) else text
