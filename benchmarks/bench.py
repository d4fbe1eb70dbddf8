"""What every benchmark is given: the data, the cached cross-validations, and a scratch folder."""

from __future__ import annotations

import csv
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from zonehop.studies.case import Case
from zonehop.studies.discovery import find_cases
from zonehop.workflows.evaluation.crossvalidate_anatomy import LABELLER, AnatomyCrossValidation
from zonehop.workflows.evaluation.scores import CASES
from zonehop.workflows.output.case_folder import REPORT

PSHOPS = ("default", "paper")
# Narrow networks at half the resolution, with as many steps as 2 cores take in `default`'s training time.
BASELINES: dict[str, dict[str, Any]] = {
    "vnet": {
        "steps": 570,
        "options": {"spatial_dims": 3, "width": 4, "dropout": 0.0},
        "settings::batch": 1,
        "settings::slab": 16,
        "settings::learning_rate": 0.03,
    },
    "unet2d": {"steps": 1000, "options": {"spatial_dims": 2, "features": [16, 16, 32, 64, 128, 16]}},
}
REDUCED = {"coarsening": 2, "settings::learning_rate": 0.005}


@dataclass(frozen=True)
class CrossValidation:
    folder: Path
    rows: list[dict[str, str]]

    def dice(self, structure: str = "gland", **columns: str) -> dict[str, float]:
        """By case, where the other columns match. Without any, of the masks that people drew."""
        wanted = {"structure": structure, LABELLER: "human", **columns}.items()
        return {row["case"]: float(row["dice"]) for row in self.rows if wanted <= row.items()}

    def fold_of(self, case: str) -> Path:
        """The folder of the model that never saw this case."""
        return self.folder / f"fold_{next(row['fold'] for row in self.rows if row['case'] == case)}"

    def report(self, case: str) -> dict[str, Any]:
        return json.loads((self.fold_of(case) / "predictions" / case / REPORT).read_bytes())


@dataclass(frozen=True)
class Bench:
    data: Path
    cache: Path
    scratch: Path

    @cached_property
    def cases(self) -> list[Case]:
        return [case for case in find_cases(self.data / "cases.csv") if case.has_anatomy]

    @property
    def drawn_by_people(self) -> list[Case]:
        return [case for case in self.cases if case.columns[LABELLER] == "human"]

    def crossvalidated(self, preset: str = "default", by_site: bool = False) -> CrossValidation:
        folder = self.cache / (preset + "-by-site" * by_site)
        options = REDUCED | BASELINES[preset] if preset in BASELINES else {}
        if not (folder / CASES).exists():
            AnatomyCrossValidation(self.cases, folder, preset, by_site=by_site, overrides=options).run()
        return CrossValidation(folder, list(csv.DictReader((folder / CASES).read_text("utf-8-sig").splitlines())))
