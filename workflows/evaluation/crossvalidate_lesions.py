"""`zonehop crossvalidate lesions`: the second paper's experiment."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zonehop import bundle
from zonehop.metrics.statistics import describe
from zonehop.reports.spreadsheets import csv_text
from zonehop.studies.files import write_atomically
from zonehop.studies.image_files import nifti_bytes
from zonehop.studies.members import ENSEMBLES
from zonehop.workflows.evaluation.compare import PAGE, compare
from zonehop.workflows.evaluation.mask_sets import find_masks
from zonehop.workflows.evaluation.pairing import pair_cases
from zonehop.workflows.evaluation.terminal import summary_lines
from zonehop.workflows.output.guarded import GuardedFolder
from zonehop.workflows.training.held_out import HeldOut, by_their_folds


def crossvalidate_lesions(output_dir: Path, **options: Any) -> Iterator[str]:
    """Train all five members on shared folds; score and compare the ensembles. Yields lines to show."""
    config = bundle.parse("train_lesions", output_dir=output_dir / "models", ensemble="all", **options)
    trainer = config.get_parsed_content("trainer")
    folds = trainer.run()
    missing = {name: fold for name, fold in folds.items() if not _truth_file(output_dir, name).exists()}
    for held_out in by_their_folds(trainer, missing):
        _save(held_out, output_dir)
    columns = {case.name: {**case.columns, "fold": str(folds.get(case.name))} for case in trainer.cases.values()}
    truth = [replace(masks, columns=columns[masks.name]) for masks in find_masks(output_dir / "truth")]
    folders, rates = [_folder(output_dir, ensemble) for ensemble in ENSEMBLES], []
    for folder in folders:
        pairing = pair_cases(find_masks(folder / "predictions"), truth, kind="lesions")
        config = bundle.parse("evaluate", pairing=pairing, output_dir=folder, by="fold")
        summary = config.get_parsed_content("evaluator").run()
        yield from (f"{folder.name}: {line}" for line in summary_lines(summary | {"by": []}))
        rates.append({"method": folder.name} | _false_positive_rates(summary))
    GuardedFolder(output_dir).write({"false_positives.csv": csv_text(rates)})
    yield from compare(folders, output_dir, by=["fold"])
    yield f"Wrote {output_dir / PAGE}."


def _false_positive_rates(summary: dict[str, Any]) -> dict[str, Any]:
    """The paper's table of false-positive patients: each fold's rate, their mean, and the rate over all patients."""
    none = {"mean": math.nan, "n": 0}
    by_fold = {fold: own["lesions"].get("false_positive", none) for fold, own in summary["by_fold"].items()}
    rates, overall = (
        [one["mean"] for one in by_fold.values()],
        summary["structures"]["lesions"].get("false_positive", none),
    )
    spread = describe(np.array(rates))
    return {
        **{f"fold_{fold}": rate for fold, rate in zip(by_fold, rates, strict=True)},
        "mean_of_folds": spread["mean"],
        "sd_of_folds": spread["sd"],
        "all_patients": overall["mean"],
        "n": overall["n"],
    }


def _folder(output_dir: Path, ensemble: str) -> Path:
    return output_dir / (f"ensemble_{ensemble}" if ensemble.isdigit() else ensemble)


def _truth_file(output_dir: Path, case: str) -> Path:
    return output_dir / "truth" / case / "lesions.nii.gz"


def _save(held_out: HeldOut, output_dir: Path) -> None:
    name = held_out.case.name
    for ensemble, probability in held_out.probabilities.items():
        path = _folder(output_dir, ensemble) / "predictions" / name / "lesion_probability.nii.gz"
        write_atomically(path, nifti_bytes(probability.pasted(held_out.truth.grid)))
    truth = _truth_file(output_dir, name)
    write_atomically(truth.with_name("zones.nii.gz"), nifti_bytes(held_out.zones))
    write_atomically(truth, nifti_bytes(held_out.truth))  # last, so that it marks the case as done
