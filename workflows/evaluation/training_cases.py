"""Telling whether a result comes from a model that was trained on that very scan."""

from __future__ import annotations

import json
from functools import cache

from zonehop import bundle
from zonehop.reports.report import Report

# For each model that was ever shipped: what its reports say it was trained on, and the fingerprints of those T2s.
SHIPPED = bundle.ROOT / "models" / "training_cases.json"


@cache
def shipped_training_cases() -> dict[str, list[str]]:
    """The content of `SHIPPED`."""
    return json.loads(SHIPPED.read_bytes())


def is_training_case(report: Report) -> bool:
    """Whether the anatomy model behind a report learned from its T2. A converted copy of the files goes unnoticed."""
    if not (model := report.models.anatomy):
        return False
    # A refined model's description starts with that of the model that it came from.
    return model.saw_this_scan or any(
        model.trained_on.startswith(trained_on) and report.fingerprints.get("t2") in scans
        for trained_on, scans in shipped_training_cases().items()
    )
