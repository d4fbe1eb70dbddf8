"""An evaluation's files: cases.csv, lesions.csv and summary.json."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from zonehop.metrics.agreement import FEWEST_CASES, agreement
from zonehop.metrics.curves import Findings
from zonehop.metrics.detection import Match
from zonehop.metrics.lesions import LesionCounts
from zonehop.metrics.measures import measure_detection
from zonehop.metrics.statistics import describe, interval, resample_means
from zonehop.reports.spreadsheets import csv_text
from zonehop.studies.image_files import RESEARCH_USE
from zonehop.workflows.evaluation.groups import LABELLER, PATIENT, Row, by_column, grouped, heading_of
from zonehop.workflows.output.guarded import GuardedFolder

FORMAT_VERSION = 1
CASES, LESIONS, SUMMARY = "cases.csv", "lesions.csv", "summary.json"
MARKS = {CASES: ("case", "structure", "tolerant_dice", "notice"), SUMMARY: ("format_version", "notice", "structures")}
LESION_COLUMNS = ("case", *Match._fields)
COUNTS = tuple(f"{count}_lesions" for count in LesionCounts._fields)
DISTANCES = ("hd95_mm", "assd_mm", "average_hausdorff_mm", "average_hausdorff_voxels")
VOLUMES = ("predicted_volume_ml", "true_volume_ml")


@dataclass(frozen=True)
class Scores:
    """The content of an evaluation's three files."""

    rows: Sequence[Row]
    lesions: Sequence[Row]
    summary: dict[str, Any]

    @classmethod
    def of(cls, rows: Sequence[Row], lesions: Sequence[Row], by: Sequence[str], detection: Row | None) -> Scores:
        """Summarise the rows, also by some of their columns. `detection` is `None` without probabilities."""
        summary: dict[str, Any] = {"structures": summarise(rows), "detection": None, "by": list(by)}
        if any(heading_of(row) != row["structure"] for row in rows):
            summary["apart"] = summarise(rows, heading_of)
        if len(labellers := by_column(rows, LABELLER)) > 1:
            summary[f"by_{LABELLER}"] = {who: summarise(own) for who, own in labellers.items()}
        if detection is not None:
            summary["detection"] = _summarise_detection(rows, lesions) | dict(detection)
        for column in by:
            groups = by_column(rows, column).items()
            summary.setdefault(f"by_{column}", {value: summarise(own, heading_of) for value, own in groups})
            if detection is not None:
                summary["detection"][f"by_{column}"] = {
                    value: _summarise_detection(own, lesions) for value, own in groups if _lesion_cases(own)
                }
        return cls(rows, lesions, summary)

    def save(self, output_dir: Path) -> None:
        """Write the files, if anything was scored."""
        if not self.rows:
            return
        content = {"format_version": FORMAT_VERSION, "notice": RESEARCH_USE, **self.summary}
        files: dict[str, str | None] = {CASES: csv_text(self.rows)}
        folder = GuardedFolder(output_dir)
        if _lesion_cases(self.rows):
            # Every digit counts: rounding would tie confidences that the curves tell apart.
            exact = ({**row, "confidence": str(np.float32(row["confidence"]))} for row in self.lesions)
            files[LESIONS] = csv_text(exact, LESION_COLUMNS)
        elif folder.is_ours(LESIONS) and "outcome" in (output_dir / LESIONS).read_text("utf-8-sig").partition("\n")[0]:
            files[LESIONS] = None  # an earlier evaluation's, and not that of `segment`
        folder.write(files | {SUMMARY: json.dumps(_without_nan(content), indent=2) + "\n"})


def require_free(output_dir: Path, with_lesions: bool) -> None:
    """Raise `InputError` if saving the scores would replace other files."""
    GuardedFolder(output_dir).require_free({**MARKS, **({LESIONS: LESION_COLUMNS} if with_lesions else {})})


def summarise(rows: Sequence[Row], heading: Callable[[Row], str] = itemgetter("structure")) -> dict[str, Any]:
    """Each structure's metrics over the cases."""
    return {name: _summarise_structure(own) for name, own in grouped(rows, heading).items()}


def _summarise_structure(rows: Sequence[Row]) -> dict[str, Any]:
    table = {name: np.array([row[name] for row in rows]) for name, one in rows[0].items() if isinstance(one, float)}
    metrics: dict[str, Any] = {}
    for name, values in table.items():
        defined = ~np.isnan(values)
        if defined.any() or name in ("dice", "tolerant_dice"):
            metrics[name] = describe(values)
        if not defined.any():
            continue
        if name == "dice":
            patients = np.array([row[PATIENT] for row in rows])[defined].tolist()
            metrics[name] |= interval(resample_means(values[defined, None], patients))
        elif name in COUNTS:
            metrics[name]["patients_by_count"] = dict(sorted(Counter(values[defined].astype(int).tolist()).items()))
        elif name in DISTANCES and "dice" in table:
            metrics[name] |= of_those_found(values[defined], table["dice"][defined])
    if has_volumes_to_agree(rows):
        metrics.get("volume_error_ml", {}).update(agreement(*(table[name] for name in VOLUMES)))
    return metrics


def of_those_found(distances: np.ndarray, dice: np.ndarray) -> dict[str, Any]:
    """How many cases share no voxel with their truth, and the mean and median distance of the others."""
    found = describe(distances[dice > 0])
    return {"missed": int((dice == 0).sum()), "mean_found": found["mean"], "median_found": found["median"]}


def has_volumes_to_agree(rows: Sequence[Row]) -> bool:
    """Whether these are enough rows of the gland or a zone, with both volumes."""
    is_anatomy = not rows[0]["structure"].startswith("lesions")
    return is_anatomy and len(rows) >= FEWEST_CASES and all(name in row for row in rows for name in VOLUMES)


def findings_of(cases: Sequence[Row], lesions: Sequence[Row]) -> Findings:
    """The lesions of these rows' cases."""
    by_case = grouped(lesions, itemgetter("case"))
    return Findings([[(one["outcome"], one["confidence"]) for one in by_case.get(row["case"], ())] for row in cases])


def _lesion_cases(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row["structure"] == "lesions"]


def _summarise_detection(rows: Sequence[Row], lesions: Sequence[Row]) -> dict[str, Any]:
    findings = findings_of(cases := _lesion_cases(rows), lesions)
    cells = {one.metric: one.cells[0] for one in measure_detection([findings], [row[PATIENT] for row in cases])}
    return {
        **findings.figures(),
        "n": len(cases),
        "true_lesions": int(findings.true_lesions.sum()),
        "intervals": {metric: {"low": cell["low"], "high": cell["high"]} for metric, cell in cells.items()},
        "undefined_because": findings.why_undefined(),
    }


def _without_nan(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_nan(part) for key, part in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
