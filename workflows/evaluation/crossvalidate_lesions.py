"""`zonehop crossvalidate lesions`: the second paper's experiment."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from zonehop import bundle
from zonehop.studies.files import write_atomically
from zonehop.studies.image_files import nifti_bytes
from zonehop.studies.members import ALL_MEMBERS, ENSEMBLES
from zonehop.transforms import Disjunction
from zonehop.transforms.metatensors import to_volumes
from zonehop.workflows.evaluation.compare import compare
from zonehop.workflows.evaluation.scores import summary_lines
from zonehop.workflows.training.members import MemberTrainer


def crossvalidate_lesions(output_dir: Path, **options: Any) -> Iterator[str]:
    """Train all five members on shared folds; score and compare the ensembles. Yields lines to show."""
    config = bundle.parse("train_lesions", output_dir=output_dir / "models", ensemble="all", **options)
    trainer = config.get_parsed_content("trainer")
    folds = trainer.run()
    for fold in sorted(set(folds.values())):
        _predict_fold(trainer, [name for name in folds if folds[name] == fold], fold, output_dir)
    for ensemble in ENSEMBLES:
        folder = _folder(output_dir, ensemble)
        config = bundle.parse(
            "evaluate", predicted=folder / "predictions", truth=output_dir / "truth", output_dir=folder
        )
        yield from (f"{folder.name}: {line}" for line in summary_lines(config.get_parsed_content("evaluator").run()))
    yield from compare([_folder(output_dir, ensemble) for ensemble in ENSEMBLES], output_dir)
    yield f"Wrote {output_dir / 'comparison.html'}."


def _folder(output_dir: Path, ensemble: str) -> Path:
    return output_dir / (f"ensemble_{ensemble}" if ensemble.isdigit() else ensemble)


def _predict_fold(trainer: MemberTrainer, names: list[str], fold: int, output_dir: Path) -> None:
    """Every member predicts each case once; the ensembles are disjunctions of those five maps."""
    config = bundle.parse("inference", models=trainer.workspace.root, ensemble="all", fold=fold, device=trainer.device)
    steps, restrict = config.get_parsed_content("lesion_steps"), config.get_parsed_content("restrict")
    for case in tqdm([case for case in trainer.cases.values() if case.name in names], desc=f"Fold {fold}", unit="case"):
        if (truth := output_dir / "truth" / case.name / "lesions.nii.gz").exists():
            continue
        data = trainer.examples.read_held_out(case)  # type: ignore[attr-defined]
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
