"""A cohort at a glance: the rows of summary.csv and lesions.csv, and index.html."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from zonehop.reports.pages import render
from zonehop.reports.report import Report

DOUBTFUL_FIRST = ("failed", "check", "ok")
LESION_COLUMNS = ("case", "number", "zone", "side", "level", "volume_ml")  # the first ones; the rest follow


def summary_row(report: Report) -> dict[str, Any]:
    """A case's row of summary.csv."""
    return {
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
        "notice": report.notice,
    }


def lesion_rows(report: Report) -> Iterator[dict[str, Any]]:
    """A case's rows of lesions.csv."""
    for lesion in report.lesions or ():
        figures = lesion.model_dump()
        centre = dict(zip(("centre_r_mm", "centre_a_mm", "centre_s_mm"), figures.pop("centre_ras_mm"), strict=True))
        yield {"case": report.case, **figures, **centre, "notice": report.notice}


def index_page(reports: Sequence[Report]) -> str:
    """index.html, with the failed and the doubtful cases first."""
    ranked = sorted(reports, key=lambda report: (DOUBTFUL_FIRST.index(report.status), report.confidence or 1))
    return render("index.html", reports=ranked, notice=max((report.notice for report in reports), key=len))
