"""`zonehop compare`: several methods' scores on the same cases."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from zonehop.metrics.statistics import RankTests, bootstrap_interval, describe, rank_tests
from zonehop.reports.pages import data_url, render
from zonehop.reports.plots import box_plots
from zonehop.reports.spreadsheets import csv_text
from zonehop.studies.errors import InputError
from zonehop.studies.naming import folder_name
from zonehop.studies.tables import read_table
from zonehop.workflows.evaluation.scores import CASES, COUNTS, SUMMARY
from zonehop.workflows.output.guarded import PAGE_MARKS, GuardedFolder

LABELS = {
    "dice": "Dice",
    "tolerant_dice": "DSCτ",
    "surface_dice": "Surface Dice",
    "hd95_mm": "HD95 (mm)",
    "average_hausdorff_mm": "Average HD (mm)",
    "false_positive": "False-positive patients",
}
MARKS = {
    "comparison.csv": ("structure", "metric", "method", "notice"),
    "tests.csv": ("structure", "metric", "statistic", "notice"),
    "comparison.html": PAGE_MARKS,
}

Scores = dict[tuple[str, str], dict[str, float]]  # (structure, case) → metric → value


@dataclass(frozen=True)
class Column:
    """One metric of one structure, for every method."""

    metric: str
    values: np.ndarray  # (cases, methods)
    cells: list[dict[str, Any]]
    tests: RankTests

    @classmethod
    def of(cls, metric: str, values: np.ndarray) -> Column:
        """Summarise and test (cases, methods) scores."""
        cells = [describe(own) | dict(zip(("low", "high"), bootstrap_interval(own), strict=True)) for own in values.T]
        return cls(metric, values, cells, rank_tests(values))

    @property
    def label(self) -> str:
        """The metric's name on the page."""
        return LABELS[self.metric]

    @property
    def n(self) -> int:
        """How many cases every method has a score for."""
        return len(self.values)


def compare(results: Sequence[Path], output_dir: Path) -> list[str]:
    """Write the tables, the plots and the page. Returns notes on the cases that were left out."""
    tables = [path / CASES if path.is_dir() else path for path in results]
    if len(tables) < 2 or len({table.resolve() for table in tables}) < len(tables):
        raise InputError("A comparison needs two or more different results of `zonehop evaluate`.")
    (folder := GuardedFolder(output_dir)).require_free(MARKS)
    _require_one_tolerance(tables)
    methods = dict(zip(_method_names(tables), map(_read_scores, tables), strict=True))
    shared = [key for key in next(iter(methods.values())) if all(key in scores for scores in methods.values())]
    if not shared:
        raise InputError(f"{tables[0]} and the other results share no case; evaluate them on the same cases.")
    notes = [
        f"{method}: {len(scores) - len(shared)} of its rows are left out, since another method lacks them."
        for method, scores in methods.items()
        if len(scores) > len(shared)
    ]
    sections = [_section(structure, methods, shared, folder) for structure in dict(shared)]
    page = render("comparison.html", methods=list(methods), sections=sections, notes=notes)
    folder.write({**_tables(list(methods), sections), "comparison.html": page})
    return notes


def _method_names(tables: list[Path]) -> list[str]:
    """The part of each path that tells it from the others."""
    paths = [table.resolve().parent if table.name == CASES else table.resolve().with_suffix("") for table in tables]
    if len({path.name for path in paths}) == len(paths):
        return [path.name for path in paths]
    return [path.relative_to(os.path.commonpath(paths)).as_posix() for path in paths]


def _require_one_tolerance(tables: list[Path]) -> None:
    summaries = [path for table in tables if table.name == CASES and (path := table.with_name(SUMMARY)).exists()]
    for setting in ("tolerance_mm", "surface_tolerance_mm"):
        used = {json.loads(path.read_bytes()).get(setting): path for path in summaries}
        if len(used) > 1:
            raise InputError(f"{' and '.join(map(str, used.values()))} differ in {setting}; evaluate with one value.")


def _read_scores(table: Path) -> Scores:
    scores: Scores = {}
    for record in read_table(table, {f"`{name}`": name for name in ("case", "structure", "dice")}).rows:
        line, row = record.line, {name: cell for name, cell in record.cells.items() if cell and not record.overflows}
        try:
            values = {name: float(row[name].replace(",", ".")) for name in (*LABELS, *COUNTS) if name in row}
            key = row["structure"], row["case"]
        except (ValueError, KeyError):
            raise InputError(f"{table}, line {line} is not a row of scores; run `zonehop evaluate` again.") from None
        if scores.setdefault(key, values) is not values:
            raise InputError(f"{table}, line {line} repeats a case and structure; keep one row for each.")
    return scores


def _section(
    structure: str, methods: Mapping[str, Scores], shared: list[tuple[str, str]], folder: GuardedFolder
) -> dict[str, Any]:
    def complete(metric: str) -> np.ndarray:
        values = np.array(
            [[s[key].get(metric, np.nan) for s in methods.values()] for key in shared if key[0] == structure]
        )
        return values[~np.isnan(values).any(axis=1)]

    columns = [Column.of(metric, values) for metric in LABELS if len(values := complete(metric))]
    distributions = {
        count.replace("_", " "): [np.bincount(own, minlength=values.max() + 1).tolist() for own in values.T]
        for count in COUNTS[1:]
        if len(values := complete(count).astype(int))
    }
    plot = None
    if plotted := {column.label: column.values for column in columns if column.metric in ("dice", "tolerant_dice")}:
        image = box_plots(structure, list(methods), plotted)
        folder.write({folder_name(f"boxplot_{structure}.png"): image})
        plot = data_url(image, "image/png")
    return {"structure": structure, "columns": columns, "distributions": distributions, "plot": plot}


def _tables(methods: list[str], sections: list[dict[str, Any]]) -> dict[str, str]:
    means, tests = [], []
    for section in sections:
        for column in section["columns"]:
            key, result = {"structure": section["structure"], "metric": column.metric}, column.tests
            means += [key | {"method": method} | cell for method, cell in zip(methods, column.cells, strict=True)]
            tests.append(key | {"test": result.test, "n": column.n, "statistic": result.statistic, "p": result.p})
            tests += [
                key
                | {
                    "test": "Conover",
                    "n": column.n,
                    "p": p,
                    "p_holm": holm,
                    "method": methods[a],
                    "against": methods[b],
                }
                for (a, b), (p, holm) in result.pairs.items()
            ]
    return {"comparison.csv": csv_text(means), "tests.csv": csv_text(tests)}
