"""The lesion detectors beside their references."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from benchmarks.bench import Bench
from benchmarks.references import NNUNET_PREDICT, stock_and_own_masks
from benchmarks.tables import Table
from benchmarks.timing import ZONEHOP, gaps_between, run_process, timed
from zonehop import bundle
from zonehop.metrics.overlap import dice
from zonehop.networks.nnunet.presets import PRESETS
from zonehop.studies.discovery import find_cases
from zonehop.studies.files import write_atomically
from zonehop.studies.members import ENSEMBLES
from zonehop.studies.study import read_study
from zonehop.studies.synthetic.phantom import make_phantom
from zonehop.transforms.metatensors import to_volumes
from zonehop.workflows.lesion_sources import Candidates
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


def picai_agreement(bench: Bench) -> Table:
    """The detector alone, from scans in memory to candidates. The reference reads the DICOM files with ITK."""
    from benchmarks.picai_reference import Reference, reference_candidates

    reference, candidates = Reference(models := stand_ins(bench)), Candidates(True, threshold=0, min_volume_ml=0)
    detectors = {
        bfloat16: bundle.load_steps("picai_steps", models=models, bfloat16=bfloat16) for bfloat16 in (False, True)
    }
    yield "study", "precision", "largest difference", "highest", "candidates, ours / theirs", "Dice", "times as fast"
    for case in (case for case in bench.cases if case.adc):
        folders = (str(source) for source in (case.t2, case.adc, case.dwi))
        images = [sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder)) for folder in folders]
        (seconds, expected), scans = timed(reference, images), read_study(case).scans
        more_seconds, theirs = timed(reference_candidates, expected)
        for bfloat16, steps in detectors.items():
            own_seconds, data = timed(steps, scans)
            [found] = to_volumes(data["pred"])
            more_own_seconds, ours = timed(candidates.detections, found)
            yield (
                case.name,
                "bfloat16" if bfloat16 else "float32",
                f"{np.abs(found.array - expected.array).max():.4f}",
                f"{expected.array.max():.2f}",
                f"{len(np.unique(ours)) - 1} / {len(np.unique(theirs)) - 1}",
                f"{dice(ours > 0, theirs > 0):.3f}",
                f"{(seconds + more_seconds) / (own_seconds + more_own_seconds):.1f}",
            )


def picai_study(bench: Bench) -> Table:
    """Whole studies, from DICOM to every output. The first pays for the start-up, and is not counted."""
    options = ("--lesion-models", stand_ins(bench), "--device", "cpu", "--rtstruct", "-o", bench.scratch / "picai")
    _, gigabytes = run_process(*ZONEHOP, "segment", *sorted(bench.data.glob("dicom/ProstateX-*")), *options)
    seconds = gaps_between((bench.scratch / "picai").glob("*/report.json"))
    yield "studies", "median seconds", "slowest", "peak GB"
    yield len(seconds), f"{np.median(seconds):.1f}", f"{seconds.max():.1f}", f"{gigabytes:.1f}"


def stand_ins(bench: Bench) -> Path:
    from benchmarks.picai_reference import write_stand_ins

    return folder if (folder := bench.cache / "picai").exists() else write_stand_ins(folder)


def own_nnunet(bench: Bench) -> Table:
    """A folder that nnU-Net's own commands planned and trained for one epoch, on phantoms."""
    root = bench.cache / "stock-nnunet"
    environment = os.environ | {f"nnUNet_{name}": str(root / name) for name in ("raw", "preprocessed", "results")}

    def stock(command: str, *arguments: object) -> None:
        run_process(NNUNET_PREDICT.with_name(command), *arguments, env=environment | {"nnUNet_n_proc_DA": "1"})

    dataset = root / "raw" / "Dataset001_Phantoms"
    cases = [make_phantom(seed, (20, 20, 12), (3.0, 3.0, 4.0)).save(root / "phantoms", f"p{seed}") for seed in range(6)]
    for case in cases:
        is_test = case is cases[-1]
        files = {
            f"images{'Ts' if is_test else 'Tr'}/{case.name}_{n:04d}": case.sources()[role]
            for n, role in enumerate(("adc", "t2", "dwi"))
        }
        for name, path in (files | ({} if is_test else {f"labelsTr/{case.name}": case.lesions})).items():
            write_atomically(dataset / f"{name}.nii.gz", Path(str(path)).read_bytes())
    description = {
        "channel_names": {0: "ADC", 1: "T2W", 2: "HBV"},
        "labels": {"background": 0, "PZ cancer": 1, "TZ cancer": 2},
    }
    write_atomically(dataset / "dataset.json", json.dumps(description | {"numTraining": 5, "file_ending": ".nii.gz"}))
    if not (root / "preprocessed").exists():
        stock("nnUNetv2_plan_and_preprocess", "-d", 1, "-c", "3d_fullres", "-np", 1, "-npfp", 1)
    model = ("-tr", "nnUNetTrainer_1epoch", "-device", "cpu")
    if not any(root.glob("results/*/*/*/checkpoint_final.pth")):
        stock("nnUNetv2_train", 1, "3d_fullres", 0, *model)
    options = ("-d", 1, "-c", "3d_fullres", "-f", 0, "--save_probabilities", "-npp", 0, "-nps", 0)
    stock("nnUNetv2_predict", "-i", dataset / "imagesTs", "-o", root / "predicted", *options, *model)
    expected = 1 - np.load(root / "predicted" / f"{cases[-1].name}.npz")["probabilities"][0].T
    yield "precision", "largest difference in the gland", "highest probability"
    for bfloat16 in (False, True):
        pipeline = load_pipeline(lesion_models=root / "results", bfloat16=bfloat16, register=False)
        result = pipeline(cases[-1].with_masks(["zones"]))
        difference = np.abs(np.asarray(result.lesion_probability) - expected)[result.gland.array > 0].max()
        yield "bfloat16" if bfloat16 else "float32", f"{difference:.4f}", f"{expected.max():.2f}"


TABLES = {
    "starter": starter,
    "full-size": full_size,
    "picai-agreement": picai_agreement,
    "picai-study": picai_study,
    "own-nnunet": own_nnunet,
}
