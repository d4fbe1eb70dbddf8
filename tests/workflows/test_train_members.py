"""Planning, training and predicting with real nnU-Net, on phantoms."""

import csv
import json
import shutil
from dataclasses import replace

import monai.bundle
import numpy as np
import pytest
import torch
from support import load, save

from benchmarks.references import stock_and_own_masks
from zonehop import bundle, segment
from zonehop.metrics.overlap import dice
from zonehop.networks.nnunet import trainer
from zonehop.networks.nnunet.presets import PRESETS
from zonehop.studies.members import BASELINE, PZ_ALL, SM4TZPZS
from zonehop.studies.morphology import distances_mm
from zonehop.studies.synthetic.phantom import make_phantom
from zonehop.studies.volume import Volume
from zonehop.workflows.training import validation
from zonehop.workflows.training.examples import LesionExamples

TINY = replace(
    PRESETS["small"], spacing_mm=2.5, epochs=3, iterations=30, learning_rate=0.01, max_features=16, max_patch=16
)


def small_phantom(seed, lesions=2):
    return make_phantom(seed, (48, 48, 20), (1.5, 1.5, 3.0), lesions)


@pytest.fixture(autouse=True)
def tiny_preset(monkeypatch):
    monkeypatch.setitem(PRESETS, "small", TINY)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Six phantoms, the last two without lesions."""
    folder, columns = tmp_path_factory.mktemp("lesions"), ("t2", "adc", "dwi", "zones", "lesions")
    for n in range(6):
        small_phantom(n, lesions=2 * (n < 4)).save(folder, f"p{n}")
    rows = [["case", *columns], *([f"p{n}", *(f"p{n}_{column}.nii.gz" for column in columns)] for n in range(6))]
    (folder / "cases.csv").write_text("\n".join(map(",".join, rows)))
    return folder / "cases.csv"


def test_training_resumes_finds_unseen_lesions_and_agrees_with_nnunet(zonehop, table, tmp_path, monkeypatch):
    steps, models = [], tmp_path / "models"
    command = ("train", "lesions", table, "-o", models, "--preset", "small", "--folds", 2)
    train_step = trainer.nnUNetTrainer.train_step

    def counted(self, batch):
        steps.append(None)
        if len(steps) == 41:
            raise KeyboardInterrupt
        return train_step(self, batch)

    monkeypatch.setattr(trainer.nnUNetTrainer, "train_step", counted)
    killed = zonehop(*command)
    assert (killed.status, "Training will take about" in killed.err) == (130, True)
    resumed = zonehop(*command)
    assert (resumed.status, "Validation of ensemble 4 on 6 studies kept aside" in resumed.out) == (0, True)
    assert len(steps) == 4 * 90 + 11  # only the broken epoch was repeated
    assert sorted(path.name for path in models.glob("Dataset*")) == [PZ_ALL.dataset, BASELINE.dataset]
    splits = [json.loads(path.read_text()) for path in models.glob("work/preprocessed/*/splits_final.json")]
    assert splits[0] == splits[1]
    assert [sum(name < "case00004" for name in fold["val"]) for fold in splits[0]] == [2, 2]

    unseen = small_phantom(99)
    case = unseen.save(tmp_path, "unseen")
    result = segment(case.t2, adc=case.adc, dwi=case.dwi, zones=case.zones, lesion_models=models)
    assert all(result.lesions.array[unseen.lesions.array == number].any() for number in (1, 2))
    assert dice(result.lesions.array > 0, unseen.lesions.array > 0) > 0.5
    assert "Validation of ensemble 4" in result.report["models"]["lesions"]["trained_on"]
    seen = result.lesion_probability.array > 0
    assert distances_mm(seen, unseen.zones.array > 0, unseen.t2.grid.spacing_mm).max() == pytest.approx(5, abs=0.5)

    data = {name: getattr(unseen, name) for name in ("t2", "adc", "dwi", "zones")}
    [(_, stock, own)] = stock_and_own_masks(models, (BASELINE,), [data], tmp_path, "-npp", "0", "-nps", "0")
    assert dice(stock, own) >= 0.98


def test_cross_validation_from_the_starter_compares_every_ensemble(zonehop, table, tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "small", replace(TINY, epochs=1, iterations=1, learning_rate=1e-4))
    run = zonehop(
        "crossvalidate", "lesions", table, "-o", tmp_path, "--preset", "small", "--init", "starter", "--folds", 2
    )
    assert run.status == 0
    rows = list(csv.DictReader((tmp_path / "comparison.csv").read_text().splitlines()))
    scores = {row["method"]: row for row in rows if (row["structure"], row["metric"]) == ("lesions", "dice")}
    assert list(scores) == ["baseline", *(f"ensemble_{n}" for n in (1, 2, 3, 4))]
    assert (scores["ensemble_4"]["n"], float(scores["ensemble_4"]["mean"]) > 0.4) == ("4", True)

    def caveat_after_validating():
        options = ("--preset", "small", "--init", "starter", "--folds", 2, "--ensemble", "baseline")
        assert "Validation of ensemble" in zonehop("train", "lesions", table, "-o", tmp_path / "copy", *options).out
        return bundle.load_steps("lesion_network", models=tmp_path / "copy", ensemble="baseline").caveat

    assert "not validated" in bundle.load_steps("lesion_network", models=tmp_path / "models").caveat
    shutil.copytree(tmp_path / "models", tmp_path / "copy")
    assert "not validated" in caveat_after_validating()  # six patients are too few
    shutil.copytree(tmp_path / "models", tmp_path / "copy", dirs_exist_ok=True)
    monkeypatch.setattr(validation, "LEAST_PATIENTS", 6)
    monkeypatch.setattr(validation, "LEAST_WITH_LESIONS", 4)
    assert caveat_after_validating() == ""


def test_training_takes_no_more_cores_than_slurm_grants(monkeypatch):
    monkeypatch.setattr(trainer.loky, "cpu_count", lambda: 128)
    monkeypatch.delenv("nnUNet_n_proc_DA", raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    assert [trainer.augmenters(torch.device(name)) for name in ("cuda", "cpu")] == [3, 0]


def test_sm4tzpzs_trains_and_gives_zones(zonehop, table, tmp_path):
    configs = [str(bundle.ROOT / f"configs/train_{name}.yaml") for name in ("lesions", "sm4tzpzs")]
    monai.bundle.run(config_file=configs, dataset_dir=str(table), output_dir=str(tmp_path), preset="small", epochs=5)
    # The command line takes it for the same job, and finds it done.
    assert zonehop("train", "zones", table, "-o", tmp_path, "--preset", "small", "--epochs", 5).status == 0
    assert sorted(path.name for path in tmp_path.glob("Dataset*")) == [member.dataset for member in SM4TZPZS]
    unseen = small_phantom(99)
    result = segment(unseen.save(tmp_path, "unseen").t2, zone_models=tmp_path)
    assert result.report["models"]["anatomy"]["preset"] == "SM4TZPZS"
    assert dice(result.zones.array == 2, unseen.zones.array == 2) > 0.5


def test_biopsies_decide_the_truth(phantom, phantom_case, tmp_path):
    def truth(biopsies):
        case = replace(
            phantom_case, biopsies=save(Volume(biopsies.astype(np.uint8), phantom.t2.affine), tmp_path / "b.nii.gz")
        )
        return LesionExamples([case]).read(case)

    lesions = load(phantom_case.lesions)
    np.testing.assert_array_equal(truth(np.array([0, 3, 1])[lesions])["label"].array, lesions == 1)
    assert not truth(np.array([0, 2, 1])[lesions])["label"].array.any()
    elsewhere = np.zeros_like(lesions)
    elsewhere[0, 0, 0] = 3
    assert truth(elsewhere) is None
