"""Ensemble 4 beside `nnUNetv2_predict`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.references import stock_and_own_masks
from benchmarks.tables import Table
from benchmarks.timing import ZONEHOP, run_process
from zonehop import bundle
from zonehop.metrics.overlap import dice
from zonehop.networks.nnunet.presets import PRESETS
from zonehop.studies.discovery import find_cases
from zonehop.studies.members import ENSEMBLES
from zonehop.studies.study import read_study
from zonehop.workflows.segment import load_pipeline

STUDY = "dicom/ProstateX-0005"


def starter(bench: Bench) -> Table:
    yield from _beside_stock(
        bundle.ROOT / "models/starter", sorted(bench.data.glob("dicom/ProstateX-*")), bench.scratch
    )


def full_size(bench: Bench) -> Table:
    """The `paper` preset's network, as planned for this study. One training step gives it weights to time."""
    [case] = [case for case in bench.cases if case.name.endswith(STUDY[-4:])]
    preset = replace(PRESETS["paper"], folds=1, epochs=1, iterations=1, batch=1)
    config = bundle.parse("train_lesions", cases=[case], output_dir=bench.scratch / "models", device="cpu")
    config["trainer::preset"] = preset
    config.get_parsed_content("trainer").run()
    yield from _beside_stock(bench.scratch / "models", [bench.data / STUDY], bench.scratch)


def _beside_stock(models: Path, studies: list[Path], scratch: Path) -> Table:
    """Ours is cold and whole, from DICOM to every output. The stock runs start from masked, resampled files."""
    options = ("--lesion-models", models, "--device", "cpu", "-o", scratch / "ours")
    ours, _ = run_process(*ZONEHOP, "segment", *studies, *options)
    inputs = []
    for case in find_cases(studies):
        study = read_study(case)
        inputs.append({**study.scans, "zones": load_pipeline().anatomy(study).zones})
    runs = list(stock_and_own_masks(models, ENSEMBLES["4"], inputs, scratch))
    stock = sum(seconds for seconds, _, _ in runs)
    agreement = ", ".join(f"{dice(a, b):.3f}" for _, a, b in runs)
    yield "studies", "seconds", "`nnUNetv2_predict`", "times as fast", "Dice between each member's two masks"
    yield len(studies), f"{ours:.1f}", f"{stock:.1f}", f"{stock / ours:.1f}", agreement


TABLES = {"starter": starter, "full-size": full_size}
