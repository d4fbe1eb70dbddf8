"""Files that release 0.1.0 made (commit cbd6425) open, and give what they gave then."""

import json
import shutil
import zipfile

import pytest
import torch
from support import RELEASED, load, rows_of

from zonehop import InputError, segment
from zonehop.metrics.overlap import dice
from zonehop.networks.pshop import PRESETS, Cascade
from zonehop.networks.pshop.trees import bytes_to_tensor, tensor_to_bytes
from zonehop.workflows.training.refining import Refinery

SCAN = RELEASED / "scans/pat1/image.nii.gz"


def assert_same_mask(mask, name):
    """Other processors round otherwise, which can move single voxels."""
    expected = load(RELEASED / f"expected/{name}.nii.gz")
    assert min(dice(mask.array == label, expected == label) for label in (1, 2)) > 0.99


@pytest.mark.parametrize("preset", ["default", "paper", "unet2d"])
def test_anatomy_models_before_and_after_saving_again(preset, tmp_path):
    Cascade.load(RELEASED / f"{preset}.pt").save(tmp_path / "again.pt")
    for model in (RELEASED / f"{preset}.pt", tmp_path / "again.pt"):
        assert_same_mask(segment(SCAN, model=model).zones, preset)


def test_a_refined_label_model():
    refinery = Refinery(RELEASED / "default.pt", RELEASED / "label")
    assert refinery.last_round()["roles"]["p1"] == "validate"
    assert_same_mask(segment(SCAN, model=refinery.model).zones, "label")


@pytest.mark.parametrize("numpy_module", [b"numpy._core", b"numpy.core"])
def test_a_lesion_model_folder_written_under_either_numpy(numpy_module, tmp_path):
    [original] = RELEASED.glob("lesion-models/*/*/*/*.pth")
    copy = shutil.copytree(RELEASED / "lesion-models", tmp_path / "lesion-models")
    with zipfile.ZipFile(original) as old, zipfile.ZipFile(tmp_path / original.relative_to(RELEASED), "w") as new:
        for name in old.namelist():
            assert b"numpy._core" in old.read(name) or not name.endswith(".pkl")
            new.writestr(name, old.read(name).replace(b"numpy._core", numpy_module))
    files = {role: RELEASED / f"diffusion/{role}.nii.gz" for role in ("adc", "dwi")}
    result = segment(SCAN, **files, zones=RELEASED / "truth/pat1_zones.nii.gz", lesion_models=copy, ensemble="baseline")
    assert dice(result.lesions.array > 0, load(RELEASED / "expected/lesions.nii.gz") > 0) > 0.95
    assert result.report["notice"] == "research use only"


def test_an_output_folder_is_summarised_and_scored(zonehop, phantom_table, tmp_path):
    output = shutil.copytree(RELEASED / "output", tmp_path / "out")
    assert zonehop("segment", phantom_table.with_name("p0_t2.nii.gz"), "-o", output).status == 0
    _, *rows = rows_of(output / "summary.csv")
    for row, before in zip(rows, rows_of(RELEASED / "output/summary.csv"), strict=True):
        assert before.items() <= row.items()
    assert zonehop("evaluate", output, RELEASED / "output", "-o", tmp_path / "scores").status == 0
    assert [row["dice"] for row in rows_of(tmp_path / "scores/cases.csv")] == ["1"] * 9


def test_scores_are_compared_with_todays(zonehop, tmp_path):
    zonehop("evaluate", RELEASED / "truth", RELEASED / "truth", "-o", tmp_path / "perfect")
    assert zonehop("compare", RELEASED / "scores", tmp_path / "perfect", "-o", tmp_path).status == 0
    means = {(r["structure"], r["metric"], r["method"]): r["mean"] for r in rows_of(tmp_path / "comparison.csv")}
    before = json.loads((RELEASED / "scores/summary.json").read_text())["structures"]["pz"]["dice"]["mean"]
    assert float(means["pz", "dice", "scores"]) == pytest.approx(before, abs=1e-5)


def test_a_cross_validation_resumes(zonehop, tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "default", Cascade.load(RELEASED / "default.pt").settings)
    (tmp_path / "fold_0").mkdir()
    shutil.copy(RELEASED / "job.json", tmp_path)
    shutil.copy(RELEASED / "default.pt", tmp_path / "fold_0/model.pt")
    run = zonehop("crossvalidate", "anatomy", RELEASED / "cases.csv", "-o", tmp_path, "--folds", 2, "--fold", 0)
    assert (run.status, "training" in run.out) == (0, False)


@pytest.mark.parametrize(
    ("is_saved_again", "old", "new"),
    [(False, '"default"', '"mine"'), (True, 'ing": "default', 'ing": "mine'), (True, "profiles-1", "mine")],
)
def test_an_unknown_preset_preprocessing_or_feature_set_is_an_error(is_saved_again, old, new, tmp_path):
    state = (
        Cascade.load(RELEASED / "default.pt").state_dict() if is_saved_again else torch.load(RELEASED / "default.pt")
    )
    header = tensor_to_bytes(state["_extra_state"]).decode().replace(old, new)
    torch.save({**state, "_extra_state": bytes_to_tensor(header.encode())}, tmp_path / "model.pt")
    with pytest.raises(InputError, match="'mine'"):
        Cascade.load(tmp_path / "model.pt")
