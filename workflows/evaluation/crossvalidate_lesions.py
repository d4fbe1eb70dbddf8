"""`zonehop crossvalidate lesions`: the second paper's experiment."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from zonehop import bundle
from zonehop.metrics.statistics import describe
from zonehop.reports.spreadsheets import csv_text
from zonehop.studies.case import Case
from zonehop.studies.files import write_atomically
from zonehop.studies.image_files import nifti_bytes
from zonehop.studies.members import ALL_MEMBERS, ENSEMBLES
from zonehop.transforms import Disjunction
from zonehop.transforms.metatensors import to_volumes
from zonehop.workflows.evaluation.compare import PAGE, compare
from zonehop.workflows.evaluation.mask_sets import find_masks
from zonehop.workflows.evaluation.pairing import pair_cases
from zonehop.workflows.evaluation.terminal import summary_lines
from zonehop.workflows.output.guarded import GuardedFolder
from zonehop.workflows.training.examples import LesionExamples


def crossvalidate_lesions(output_dir: Path, **options: Any) -> Iterator[str]:
    """Train all five members on shared folds; score and compare the ensembles. Yields lines to show."""
    config = bundle.parse("train_lesions", output_dir=output_dir / "models", ensemble="all", **options)
    trainer = config.get_parsed_content("trainer")
    folds = trainer.run()
    for fold in sorted(set(folds.values())):
        held_out = [case for case in trainer.cases.values() if folds.get(case.name) == fold]
        models = {"models": trainer.workspace.root, "fold": fold, "device": trainer.device}
        predict_held_out(tqdm(held_out, desc=f"Fold {fold}", unit="case"), trainer.examples, output_dir, **models)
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


def predict_held_out(cases: Iterable[Case], examples: LesionExamples, output_dir: Path, **models: Any) -> None:
    """Every member predicts each case once; the ensembles are disjunctions of those five maps.

    `models` are the keys of inference.yaml that choose the members' weights.
    """
    config = bundle.parse("inference", ensemble="all", **models)
    steps, restrict = config.get_parsed_content("lesion_steps"), config.get_parsed_content("restrict")
    for case in cases:
        if (truth := output_dir / "truth" / case.name / "lesions.nii.gz").exists():
            continue
        data = examples.read_held_out(case)
        assert data
        label, zones = data.pop("label"), data["zones"]
        predicted = restrict(steps.infer(data))
        for ensemble, members in ENSEMBLES.items():
            [probability] = to_volumes(
                Disjunction()(predicted["pred"][[ALL_MEMBERS.index(member) for member in members]])
            )
            path = _folder(output_dir, ensemble) / "predictions" / case.name / "lesion_probability.nii.gz"
            write_atomically(path, nifti_bytes(probability.pasted(label.grid)))
        write_atomically(truth.with_name("zones.nii.gz"), nifti_bytes(zones))
        write_atomically(truth, nifti_bytes(label))  # last, so that it marks the case as done
