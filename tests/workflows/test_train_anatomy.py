import shutil

import openpyxl
import pytest
from support import RELEASED, report_of

from zonehop import segment
from zonehop.metrics.overlap import dice
from zonehop.networks.pshop import Cascade
from zonehop.studies.synthetic.phantom import make_phantom
from zonehop.workflows.training import anatomy, judges

pytestmark = pytest.mark.usefixtures("quick_presets")


@pytest.mark.parametrize(("preset", "least_dice"), [("default", 0.8), ("paper", 0.65)])
def test_a_trained_model_segments_an_unseen_phantom(preset, least_dice, zonehop, phantom_table, tmp_path):
    run = zonehop("train", "anatomy", phantom_table, "-o", tmp_path / "m.pt", "--preset", preset)
    assert run.status == 0
    assert "4 T2 scans from 2 sites, 3 of them with zone masks" in run.out
    assert "100%" in run.err
    unseen = make_phantom(9, (80, 80, 20), (1.5, 1.5, 3.0))
    result = segment(unseen.save(tmp_path, "unseen").t2, model=tmp_path / "m.pt")
    assert result.report["models"]["anatomy"]["preset"] == preset
    assert dice(result.gland.array > 0, unseen.zones.array > 0) > least_dice
    assert dice(result.zones.array == 2, unseen.zones.array == 2) > least_dice - 0.1


def test_gland_masks_alone_train_a_repeatable_gland_model(zonehop, phantom_table, tmp_path):
    table, folder = tmp_path / "glands.csv", phantom_table.parent
    table.write_text(
        "case,t2,gland\n" + "".join(f"{n},{folder}/p{n}_t2.nii.gz,{folder}/p{n}_zones.nii.gz\n" for n in (0, 1))
    )
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert zonehop("train", "anatomy", table, "-o", tmp_path / f"{name}.pt", "--seed", seed).status == 0
    a, b, c = ((tmp_path / f"{name}.pt").read_bytes() for name in "abc")
    assert a == b != c
    assert Cascade.load(tmp_path / "a.pt").settings.zones is None
    zonehop("segment", folder / "p2_t2.nii.gz", "--model", tmp_path / "a.pt", "-o", tmp_path)
    assert report_of(tmp_path / "p2_t2")["volumes_ml"]["pz"] is None
    assert [path.name for path in (tmp_path / "p2_t2").glob("*.nii.gz")] == ["gland.nii.gz"]


def test_enough_patients_give_a_model_judges_of_its_own(zonehop, phantom_table, tmp_path, monkeypatch):
    monkeypatch.setattr(anatomy, "MIN_PATIENTS", 4)
    for name, value in {"COPIES": 3, "PHANTOM_SEEDS": (), "MIN_OUTLINES": 4}.items():
        monkeypatch.setattr(judges, name, value)
    assert zonehop("train", "anatomy", phantom_table, "-o", tmp_path / "m.pt").status == 0
    assert all(len(weights) for weights in Cascade.load(tmp_path / "m.pt").judges.buffers())
    unseen = make_phantom(9, (80, 80, 20), (1.5, 1.5, 3.0))
    result = segment(unseen.t2, model=tmp_path / "m.pt")
    assert abs(result.report["expected_dice"]["gland"] - dice(result.gland.array > 0, unseen.zones.array > 0)) < 0.15


def test_training_will_not_replace_a_file_that_is_no_model(zonehop, phantom_table):
    run = zonehop("train", "anatomy", phantom_table, "-o", phantom_table)
    assert (run.status, "is not a model" in run.err) == (2, True)


def test_training_will_not_replace_a_workbook_and_keeps_an_earlier_model(zonehop, phantom_table, tmp_path):
    openpyxl.Workbook().save(tmp_path / "cases.xlsx")
    assert "is not a model" in zonehop("train", "anatomy", phantom_table, "-o", tmp_path / "cases.xlsx").err
    shutil.copy(RELEASED / "paper.pt", tmp_path / "m.pt")
    assert zonehop("train", "anatomy", phantom_table, "-o", tmp_path / "m.pt").status == 0
    assert [Cascade.load(tmp_path / name).preset for name in ("m.pt", "m.kept-1.pt")] == ["default", "paper"]
