"""A cohort at a glance: the rows of summary.csv and lesions.csv, and index.html."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from zonehop.reports.pages import render
from zonehop.reports.report import AdcStatistics, Diameters, ExpectedDice, Report, Value, Volumes

DOUBTFUL_FIRST = ("failed", "check", "ok")
LESION_COLUMNS = ("case", "number", "zone", "side", "level", "volume_ml")  # the first ones; the rest follow


def summary_row(report: Report) -> dict[str, Any]:
    """A case's row of summary.csv."""
    row = {
        "case": report.case,
        "status": report.status,
        "confidence": report.confidence,
        **{f"{structure}_ml": volume for structure, volume in report.volumes_ml},
        "psa_density": report.psa_density,
        "lesions": "not assessed" if report.lesions is None else len(report.lesions),
        "seconds": report.seconds,
        "warnings": " ".join(report.warnings),
        "psa": report.psa,
        "site": report.site,
        "edited": " ".join(report.edited),
        "given": " ".join(report.given),
        **_cells("expected_dice_{}", ExpectedDice, report.expected_dice),
        "lesion_score": report.lesion_score,
        "ellipsoid_volume_ml": report.ellipsoid_volume_ml,
        **_cells("ellipsoid_{}_mm", Diameters, report.ellipsoid_diameters_mm),
    }
    for structure in Volumes.model_fields:
        row |= _cells(f"{structure}_adc_{{}}", AdcStatistics, getattr(report.adc, structure, None))
    return row | {
        "diffusion_shift_mm": report.diffusion_shift_mm,
        "left_out": " ".join(report.left_out),
        "notice": report.notice,
    }


def lesion_rows(report: Report) -> Iterator[dict[str, Any]]:
    """A case's rows of lesions.csv."""
    for lesion in report.lesions or ():
        figures = lesion.model_dump(exclude={"adc", "sectors"})
        centre = dict(zip(("centre_r_mm", "centre_a_mm", "centre_s_mm"), figures.pop("centre_ras_mm"), strict=True))
        yield {
            "case": report.case,
            **figures,
            **centre,
            **_cells("adc_{}", AdcStatistics, lesion.adc),
            "approximate_sectors": "; ".join(sector.name for sector in lesion.sectors),
            "sector_codes": "; ".join(f"SCT:{sector.code}" for sector in lesion.sectors),
            "notice": report.notice,
        }


def index_page(reports: Sequence[Report]) -> str:
    """index.html: the failed and the doubtful cases first, and within each status the least trusted outline."""
    counts: Counter[str] = Counter(report.status for report in reports)
    return render(
        "index.html",
        reports=sorted(reports, key=_review_order),
        counts={status: counts[status] for status in reversed(DOUBTFUL_FIRST)},
        notice=max((report.notice for report in reports), key=len),
    )


def _review_order(report: Report) -> tuple[int, float]:
    trust = report.expected_dice.gland if report.expected_dice else report.confidence
    return DOUBTFUL_FIRST.index(report.status), 1 if trust is None else trust


def _cells(heading: str, kind: type[Value], value: Value | None) -> dict[str, Any]:
    """A cell for each field, so that every row has the same columns."""
    return {heading.format(field): getattr(value, field, None) for field in kind.model_fields}
