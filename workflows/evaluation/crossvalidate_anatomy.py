"""`zonehop crossvalidate anatomy`: train on all folds but one, segment that one, and score every case."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from zonehop import bundle
from zonehop.metrics.statistics import describe
from zonehop.networks.pshop.complexity import count_operations, count_parameters
from zonehop.reports.spreadsheets import csv_text
from zonehop.studies.case import Case
from zonehop.studies.errors import InputError
from zonehop.studies.folds import assign_folds
from zonehop.workflows.cohort import Cohort
from zonehop.workflows.evaluation.groups import LABELLER, Row
from zonehop.workflows.evaluation.mask_sets import CaseMasks, find_masks
from zonehop.workflows.evaluation.pairing import pair_cases
from zonehop.workflows.evaluation.scores import MARKS
from zonehop.workflows.fingerprints import digest, digest_case
from zonehop.workflows.output.guarded import GuardedFolder
from zonehop.workflows.parallel import Workers
from zonehop.workflows.resuming import claim
from zonehop.workflows.segment import load_pipeline
from zonehop.workflows.training.anatomy import NO_MASKS, training_config, training_items

TABLE = "table.csv"


@dataclass
class AnatomyCrossValidation:
    """A resumable cross-validation of one anatomy preset, by seeded folds or by site."""

    cases: list[Case]
    output_dir: Path
    preset: str = "default"
    folds: int = 5
    by_site: bool = False
    seed: int = 0
    steps: int | None = None
    workers: Workers = field(default_factory=Workers)
    overrides: Mapping[str, Any] = field(default_factory=dict)  # of the training config

    def run(self, only: Sequence[int] = ()) -> dict[str, Any]:
        """Finish the folds that are missing, of all or of `only`, and score those."""
        self.cases = [item["label"] for item in training_items(self.cases)]
        if not self.cases:
            raise InputError(NO_MASKS)
        folds, self.output_dir = self._assign(), self.output_dir.absolute()
        if strays := set(only) - set(folds.values()):
            raise InputError(f"There is no fold {min(strays)}; they count from 0 to {max(folds.values())}.")
        GuardedFolder(self.output_dir).require_free({**MARKS, TABLE: ("preset", "structure", "notice")})
        settings = asdict(self._config().get_parsed_content("settings"))
        cases = digest([digest_case(case) for case in self.cases])
        claim(self.output_dir, {"cases": cases, "folds": folds, "seed": self.seed, "settings": settings})
        chosen = sorted(set(only or folds.values()))
        list(self.workers.map(partial(self._run_fold, folds=folds), chosen))
        return self._score([case for case in self.cases if folds[case.name] in chosen], folds)

    def _assign(self) -> dict[str, int]:
        if not self.by_site:
            return assign_folds(
                self.cases,
                self.folds,
                self.seed,
                lambda c: (c.columns.get(LABELLER, ""), bool(c.zones), c.site),
            )
        sites = sorted({case.site for case in self.cases})
        if len(sites) < 2 or len({(c.patient, c.site) for c in self.cases}) > len({c.patient for c in self.cases}):
            raise InputError("--by-site needs a `site` column with two or more sites, and each patient at one.")
        return {case.name: sites.index(case.site) for case in self.cases}

    def _config(self, **overrides: Any) -> Any:
        return training_config(self.preset, **{"steps": self.steps, "seed": self.seed, **self.overrides, **overrides})

    def _model(self, fold: int) -> Path:
        return self.output_dir / f"fold_{fold}" / "model.pt"

    def _run_fold(self, fold: int, folds: dict[str, int]) -> None:
        model = self._model(fold)
        if not model.exists():
            print(f"Fold {fold}: training.")
            others = [case for case in self.cases if folds[case.name] != fold]
            self._config(cases=others, model=model).get_parsed_content("train::trainer").run()
        if not model.with_name("predictions").joinpath("summary.csv").exists():
            held_out = [case.with_masks(()) for case in self.cases if folds[case.name] == fold]
            Cohort(held_out, load_pipeline(model=model), model.with_name("predictions")).run()

    def _score(self, cases: list[Case], folds: dict[str, int]) -> dict[str, Any]:
        folders = {self._model(folds[case.name]).with_name("predictions") for case in cases}
        predicted = [masks for folder in sorted(folders) for masks in find_masks(folder)]
        truth = [
            replace(
                CaseMasks.of(case), columns={"site": "", LABELLER: "", **case.columns, "fold": str(folds[case.name])}
            )
            for case in cases
        ]
        pairing = pair_cases(predicted, truth, kind="zones")
        config = bundle.parse("evaluate", pairing=pairing, output_dir=self.output_dir, by="fold")
        scores = config.get_parsed_content("evaluator").score()
        size = scores.summary["complexity"] = self._complexity(cases[0], self._model(folds[cases[0].name]))
        table = scores.summary["table"] = [{"preset": self.preset} | line | size for line in _paper_table(scores.rows)]
        GuardedFolder(self.output_dir).write({TABLE: csv_text(table)})
        scores.save(self.output_dir)
        return scores.summary

    def _complexity(self, case: Case, model: Path) -> dict[str, Any]:
        steps = bundle.load_steps("anatomy", model=model)
        scan = steps.preprocessing({"image": case.t2})["image"][None]
        return {
            "parameters": count_parameters(steps.network),
            "operations": count_operations(steps.network, scan),
        }


def _paper_table(rows: Sequence[Row]) -> Iterator[dict[str, Any]]:
    """The PSHop paper's tables 2 to 6: the mean and deviation of the folds' means."""
    for labeller, structure in sorted({(row[LABELLER], row["structure"]) for row in rows}):
        own = [row for row in rows if (row[LABELLER], row["structure"]) == (labeller, structure)]
        folds = sorted({row["fold"] for row in own})
        line = {LABELLER: labeller, "structure": structure, "cases": len(own), "folds": len(folds)}
        for metric in ("dice", "average_hausdorff_voxels"):
            means = describe(np.array([np.mean([r[metric] for r in own if r["fold"] == fold]) for fold in folds]))
            line |= {metric: means["mean"], f"{metric}_sd": means["sd"]}
        yield line


def table_lines(summary: dict[str, Any]) -> Iterator[str]:
    """The paper's table, for a terminal."""
    for line in summary["table"]:
        spread = "" if line["dice_sd"] is None else f" ± {line['dice_sd']:.3f} over {line['folds']} folds"
        labeller = f" (masks by {line[LABELLER]})" if line[LABELLER] else ""
        yield f"{line['structure']}{labeller}: Dice {line['dice']:.3f}{spread}, n = {line['cases']}"
    yield "{parameters:,} parameters; {operations:,} operations on the first scan.".format(**summary["complexity"])
