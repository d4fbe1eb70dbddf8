"""What a case's report says: the content of report.json, as a typed value."""

from __future__ import annotations

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, computed_field

import zonehop
from zonehop.studies.file_names import SEQUENCES
from zonehop.studies.image_files import RESEARCH_USE
from zonehop.studies.labels import MaskKind

Status = Literal["ok", "check", "failed"]
Authorship = Literal["AUTOMATIC", "SEMIAUTOMATIC", "MANUAL"]  # DICOM's words


class Value(BaseModel):
    """An immutable part of a stored file. Reading one from JSON checks its types."""

    model_config = ConfigDict(frozen=True, defer_build=True, protected_namespaces=())

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return self.model_copy(update=changes)


class SeriesUsed(Value):
    """Where a sequence came from. `number` and `description` are a DICOM series'."""

    number: int | None = None
    description: str | None = None
    reason: str

    @property
    def has_reason(self) -> bool:
        """Whether `reason` says more than that the user named it."""
        return self.reason != "given"


class Volumes(Value):
    """Each structure's volume, in millilitres."""

    gland: float | None = None
    pz: float | None = None
    tz: float | None = None


class Diameters(Value):
    """Three lengths of the gland along the scan's axes, in millimetres."""

    transverse: float
    anteroposterior: float
    craniocaudal: float


class ExpectedDice(Value):
    """The Dice that an outline is expected to reach against a radiologist's."""

    gland: float
    pz: float | None = None


class AdcStatistics(Value):
    """The ADC within a mask, in 10⁻⁶ mm²/s: `p10` is its 10th percentile, and `deviation` its standard deviation."""

    median: int
    mean: int
    p10: int
    deviation: int


class AnatomyAdc(Value):
    """Each structure's ADC, where the map covers some of it."""

    gland: AdcStatistics | None = None
    pz: AdcStatistics | None = None
    tz: AdcStatistics | None = None


class Sector(Value):
    """A PI-RADS sector, such as "left mid PZpl", with its SNOMED CT code and the share of a lesion that is in it."""

    name: str
    code: str
    meaning: str
    share: float
    approximate: Literal[True] = True  # masks of two zones can do no better


class Lesion(Value):
    """One lesion's figures. `mean_adc` is in 10⁻⁶ mm²/s, and `probability` is a detector's highest output in it."""

    number: int
    volume_ml: float
    axial_diameter_mm: float
    zone: Literal["PZ", "TZ"] | None
    side: Literal["left", "right"]
    level: str
    mean_adc: int | None
    probability: float | None
    centre_ras_mm: tuple[float, float, float]
    adc: AdcStatistics | None = None
    sectors: tuple[Sector, ...] = ()  # the largest share first
    capsule_contact_mm: float | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def at_least_15_mm(self) -> bool:
        """Whether it has the size at which PI-RADS parts category 4 from 5."""
        return self.axial_diameter_mm >= 15

    @property
    def place(self) -> str:
        """Its main sector, or as much of one as is known."""
        return self.sectors[0].name if self.sectors else f"{self.side} {self.level} {self.zone or ''}".strip()


class AnatomyModel(Value):
    """What outlined the gland. `preset` is "given" or "edited" where a person did."""

    preset: str
    trained_on: str
    saw_this_scan: bool = False  # it records this T2 among its training scans


class LesionModel(Value):
    """What found the lesions. `synthetic` says that it learned from painted ones."""

    members: tuple[str, ...]
    trained_on: str
    caveat: str = ""
    synthetic: bool = False


class Models(Value):
    """The models behind a result."""

    anatomy: AnatomyModel | None = None
    lesions: LesionModel | None = None


class Report(Value):
    """A case's figures and their sources. `None` stands for what was not assessed."""

    format_version: Literal[1] = 1
    zonehop_version: str = zonehop.__version__
    notice: str = RESEARCH_USE
    case: str
    site: str | None = None
    status: Status = "ok"
    warnings: tuple[str, ...] = ()
    edited: tuple[MaskKind, ...] = ()  # the masks that a person changed in the output folder
    given: tuple[MaskKind, ...] = ()  # those that came with the input
    confidence: float | None = None
    expected_dice: ExpectedDice | None = None
    series: dict[str, SeriesUsed | None] = dict.fromkeys(SEQUENCES)
    left_out: tuple[str, ...] = ()  # what of the study was not used, and why
    diffusion_shift_mm: float | None = None  # how far ADC and DWI were moved to fit the T2
    volumes_ml: Volumes = Volumes()
    diameters_mm: Diameters | None = None  # of the box around the gland
    ellipsoid_volume_ml: float | None = None
    ellipsoid_diameters_mm: Diameters | None = None
    adc: AnatomyAdc | None = None
    psa: float | None = None
    psa_density: float | None = None
    lesions: tuple[Lesion, ...] | None = None
    lesion_score: float | None = None  # the patient's: a detector's highest score, which is no risk
    models: Models = Models()
    seconds: float = 0.0
    files: tuple[str, ...] = ()
    fingerprints: dict[str, str] = {}

    @classmethod
    def of_failure(cls, case: str, cause: str) -> Report:
        """The report of a case that has no result."""
        return cls(case=case, status="failed", warnings=(cause,))

    def doubting(self, *warnings: str) -> Report:
        """A copy with more warnings. Any warning turns `ok` into `check`."""
        status = "check" if warnings and self.status == "ok" else self.status
        return self.but(status=status, warnings=tuple(dict.fromkeys([*self.warnings, *warnings])))

    @property
    def label(self) -> str:
        """The notice, cut down to the 64 characters that any header has room for."""
        is_synthetic = self.models.lesions is not None and self.models.lesions.synthetic
        return RESEARCH_USE + "; trained on synthetic lesions, not validated" * is_synthetic

    def authorship(self, kind: MaskKind) -> Authorship:
        """Whether a mask is a model's, a model's that a person changed, or a person's own."""
        related = {kind} if kind == MaskKind.LESIONS else {MaskKind.GLAND, MaskKind.ZONES}
        if {kind, MaskKind.ZONES} & related & {*self.given} or (kind == MaskKind.LESIONS and not self.models.lesions):
            return "MANUAL"
        return "SEMIAUTOMATIC" if related & {*self.edited, *self.given} else "AUTOMATIC"
