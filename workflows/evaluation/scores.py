"""An evaluation's files: cases.csv and summary.json."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zonehop.metrics.lesions import LesionCounts
from zonehop.metrics.statistics import describe
from zonehop.reports.spreadsheets import csv_text
from zonehop.studies.image_files import RESEARCH_USE
from zonehop.workflows.output.guarded import GuardedFolder

FORMAT_VERSION = 1
CASES, SUMMARY = "cases.csv", "summary.json"
MARKS = {CASES: ("case", "structure", "tolerant_dice", "notice"), SUMMARY: ("format_version", "notice", "structures")}
COUNTS = tuple(f"{count}_lesions" for count in LesionCounts._fields)

Rows = Sequence[Mapping[str, Any]]


def summarise(rows: Rows) -> dict[str, dict[str, Any]]:
    """Each structure's metrics over the cases. Lesion counts also give how many patients had each number."""
    summary: dict[str, dict[str, Any]] = {}
    for structure in dict.fromkeys(row["structure"] for row in rows):
        own = [row for row in rows if row["structure"] == structure]
        metrics = summary[structure] = {}
        for metric in (name for name, value in own[0].items() if isinstance(value, float)):
            values = np.array([row[metric] for row in own])
            if (defined := values[~np.isnan(values)]).size or metric in ("dice", "tolerant_dice"):
                metrics[metric] = describe(values)
            if defined.size and metric in COUNTS:
                metrics[metric]["patients_by_count"] = dict(sorted(Counter(defined.astype(int).tolist()).items()))
    return summary


def save_scores(output_dir: Path, rows: Rows, summary: Mapping[str, Any]) -> None:
    """Write cases.csv and summary.json."""
    (folder := GuardedFolder(output_dir)).require_free(MARKS)
    content = {"format_version": FORMAT_VERSION, "notice": RESEARCH_USE, **summary}
    folder.write({CASES: csv_text(rows), SUMMARY: json.dumps(_without_nan(content), indent=2) + "\n"})


def _without_nan(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_nan(part) for key, part in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value


def summary_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    """The summary, for a terminal."""
    yield from summary["assumptions"]
    for side, names in summary["unpaired"].items():
        if names:
            yield f"Unpaired {side} cases ({len(names)}): {', '.join(names[:10])}{', …' * (len(names) > 10)}"
    shown = {
        "dice": "Dice",
        "tolerant_dice": "tolerant Dice",
        "hd95_mm": "HD95 (mm)",
        "false_positive": "false-positive patients",
    }
    for structure, metrics in summary["structures"].items():
        figures = (
            f"{label} {metrics[name]['mean']:.3f} (n = {metrics[name]['n']})"
            for name, label in shown.items()
            if metrics.get(name, {}).get("n")
        )
        yield f"{structure}: {', '.join(figures)}"
    if detection := summary["detection"]:
        yield "patient AUROC {patient_auroc:.3f}, lesion AP {lesion_average_precision:.3f} (n = {n})".format(
            **detection
        )
