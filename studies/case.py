"""One patient's files, and the name that their results go by."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from zonehop.studies.dicom.headers import Series, scan_series
from zonehop.studies.dicom.privacy import redact
from zonehop.studies.image_files import image_suffix
from zonehop.studies.sources import Source, files_of

SEQUENCES = ("t2", "adc", "dwi")
MASKS = ("gland", "zones", "lesions", "biopsies")
MAX_NAME_BYTES = 120
# Names that Windows refuses, and the cohort's own files.
RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|summary\.csv|index\.html", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    t2: Source | None = None
    adc: Source | None = None
    dwi: Source | None = None
    gland: Path | None = None
    zones: Path | None = None
    lesions: Path | None = None
    biopsies: Path | None = None
    zone_values: tuple[int, int] | None = None  # of PZ and TZ in `zones`, where someone has said
    psa: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # its row of the case table
    base_name: str = ""  # its name before a number was added to keep it distinct
    origin: str = ""  # tells it from another input of the same name
    study: tuple[Series, ...] = ()  # every series of its DICOM study
    reasons: Mapping[str, str] = field(default_factory=dict)  # why each sequence was chosen among those
    personal: tuple[str, ...] = field(default=(), repr=False)  # names in the DICOM files found with it
    problem: str | None = None  # why it cannot be used

    @property
    def has_anatomy(self) -> bool:
        return bool(self.gland or self.zones)

    @property
    def site(self) -> str:
        return self.columns.get("site", "")

    @property
    def patient(self) -> str:
        """Cases of one patient stay on one side of every split."""
        pi_cai = re.fullmatch(r"(\d{5})_\d{7}", self.name)
        return self.columns.get("patient") or (pi_cai[1] if pi_cai else self.name)

    def files(self) -> list[Path]:
        return [path for source in self.sources().values() for path in files_of(source)]

    def without_names(self, text: str) -> str:
        """Paths and descriptions can hold the name or birth date that the case's DICOM headers give."""
        text = redact(text, self.personal)
        sources = [getattr(self, role) for role in SEQUENCES]
        loose = [
            file
            for source in sources
            if isinstance(source, Path) and not image_suffix(source)
            for file in files_of(source)
        ]
        known = [*self.study, *(source for source in sources if isinstance(source, Series)), *scan_series(loose)]
        return redact(text, dict.fromkeys(term for series in known for term in series.personal))

    def sources(self) -> dict[str, Source]:
        return {role: source for role in (*SEQUENCES, *MASKS) if (source := getattr(self, role))}


def folder_name(name: str) -> str:
    """`name` as one plain folder name on any system, so that it cannot steer an output path."""
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", name).encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore")
    name = name.strip(". ") or "case"
    return f"_{name}" if RESERVED.fullmatch(name) else name


def numbered(name: str) -> Iterator[str]:
    """`name`, then `name-2`, `name-3` and so on."""
    yield name
    yield from (f"{name}-{repeat}" for repeat in itertools.count(2))


def with_distinct_names(cases: Iterable[Case]) -> list[Case]:
    """Give each case a folder name of its own, also where the file system ignores letter case."""
    cases = [replace(case, name=folder_name(case.name)) for case in cases]
    wanted, taken = {case.name.casefold() for case in cases}, set[str]()
    for position, case in enumerate(cases):
        reserved = taken | wanted if case.name.casefold() in taken else taken
        name = next(name for name in numbered(case.name) if name.casefold() not in reserved)
        taken.add(name.casefold())
        cases[position] = replace(case, name=name, base_name=case.name)
    return cases
