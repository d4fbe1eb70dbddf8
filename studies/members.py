"""The second paper's models: what each sees, and which of them make up each ensemble."""

from __future__ import annotations

from dataclasses import dataclass

from zonehop.studies.errors import InputError
from zonehop.studies.labels import Zone

LESION_MARGIN_MM = 5.0  # of real cancers' volume, 69% lies in the zones and 94% within this of them


@dataclass(frozen=True)
class Member:
    """One nnU-Net of the second paper: what it sees, and what it marks."""

    name: str  # as in the paper
    dataset: str  # its nnU-Net data set, and so its folder
    channels: tuple[str, ...]
    zones: tuple[Zone, ...]  # its input is zero outside these; none means the whole scan
    target: str = "lesion"


TZ_T2 = Member("TZ (T2)", "Dataset901_TZ_T2", ("t2",), (Zone.TZ,))
PZ_ADC_DWI = Member("PZ (ADC, DWI)", "Dataset902_PZ_ADC_DWI", ("adc", "dwi"), (Zone.PZ,))
TZ_ALL = Member("TZ (All)", "Dataset903_TZ_All", ("t2", "adc", "dwi"), (Zone.TZ,))
PZ_ALL = Member("PZ (All)", "Dataset904_PZ_All", ("t2", "adc", "dwi"), (Zone.PZ,))
BASELINE = Member("prostate (All, Zones)", "Dataset905_Prostate", ("t2", "adc", "dwi", "zones"), (Zone.PZ, Zone.TZ))

ENSEMBLES = {
    "baseline": (BASELINE,),
    "1": (TZ_T2, PZ_ADC_DWI),
    "2": (TZ_ALL, PZ_ALL),
    "3": (TZ_ALL, PZ_ALL, BASELINE),
    "4": (PZ_ALL, BASELINE),
}
ALL_MEMBERS = (TZ_T2, PZ_ADC_DWI, TZ_ALL, PZ_ALL, BASELINE)
SM4TZPZS = (
    Member("SM4TZPZS PZ", "Dataset911_PZ", ("t2",), (), target="pz"),
    Member("SM4TZPZS TZ", "Dataset912_TZ", ("t2",), (), target="tz"),
)


def members_of(ensemble: str | int) -> tuple[Member, ...]:
    """The members of ensemble 1 to 4, of `baseline`, or `all` five."""
    if ensemble == "all":
        return ALL_MEMBERS
    if str(ensemble) not in ENSEMBLES:
        raise InputError(f"There is no ensemble {ensemble}; choose 1, 2, 3, 4 or baseline.")
    return ENSEMBLES[str(ensemble)]
