import csv
from collections import Counter

import pytest
import torch
from support import rows_of

from zonehop.networks.pshop import Cascade
from zonehop.networks.pshop.complexity import count_parameters
from zonehop.studies.case import Case
from zonehop.studies.folds import assign_folds
from zonehop.workflows.training.anatomy import training_config

pytestmark = pytest.mark.usefixtures("quick_presets")


@pytest.mark.parametrize("seed", range(3))
def test_folds_keep_patients_whole_and_spread_sites(seed):
    cases = [Case(name=f"c{n}", columns={"patient": f"p{n // 2}", "site": "AB"[n < 20]}) for n in range(50)]
    folds = assign_folds(cases, 5, seed, lambda case: case.site)
    assert (
        folds
        == assign_folds(cases, 5, seed, lambda case: case.site)
        != assign_folds(cases, 5, 9, lambda case: case.site)
    )
    assert all(folds[f"c{n}"] == folds[f"c{n + 1}"] for n in range(0, 50, 2))
    assert set(Counter((case.site, folds[case.name]) for case in cases).values()) == {4, 6}


def test_cross_validation_resumes_and_refuses_another_job(zonehop, phantom_table, tmp_path):
    command = ("crossvalidate", "anatomy", phantom_table, "-o", tmp_path, "--folds", 2)
    assert zonehop(*command, "--fold", 0).status == 0
    run = zonehop(*command)
    assert (run.status, "Fold 0" in run.out, "Fold 1: training" in run.out) == (0, False, True)
    assert Cascade.load(tmp_path / "fold_0/model.pt").trained_on.startswith("2 T2 scans")
    rows = [
        row for row in csv.DictReader((tmp_path / "cases.csv").read_text().splitlines()) if row["structure"] == "gland"
    ]
    assert sorted(row["fold"] for row in rows) == ["0", "0", "1", "1"]
    table = next(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert float(table["dice"]) == pytest.approx(sum(float(row["dice"]) for row in rows) / 4, abs=1e-5)
    assert float(table["dice"]) > 0.8
    run = zonehop(*command, "--seed", 1)
    assert (run.status, "seed" in run.err) == (2, True)


def test_vnet_has_the_papers_size():
    with torch.device("meta"):
        network = Cascade(training_config("vnet").get_parsed_content("settings"))
    assert count_parameters(network) / 2 == pytest.approx(45_603_934, rel=1e-3)


@pytest.mark.parametrize(
    ("preset", "overrides"),
    [
        ("unet2d", {"steps": 60, "options": {"spatial_dims": 2, "features": [8, 8, 8, 16, 16, 8]}}),
        ("vnet", {"steps": 1, "options": {"spatial_dims": 3, "width": 4}}),
    ],
)
def test_baselines_train_save_and_segment(preset, overrides, phantom_table, tmp_path, monkeypatch):
    from support import load, quick_settings

    from zonehop import segment
    from zonehop.metrics.overlap import dice
    from zonehop.networks.pshop import settings

    monkeypatch.setattr(settings, "PAPER", quick_settings("paper"))
    config = training_config(preset, dataset_dir=phantom_table, model=tmp_path / "m.pt", **overrides)
    config["settings::learning_rate"] = 0.02
    trained = config.get_parsed_content("train::trainer").run()
    window = torch.rand(1, 32, 32, 16)
    assert torch.equal(Cascade.load(tmp_path / "m.pt").stage("zones")(window), trained.stage("zones")(window))
    if preset == "unet2d":
        gland = segment(phantom_table.with_name("p0_t2.nii.gz"), model=tmp_path / "m.pt").gland.array
        assert dice(gland > 0, load(phantom_table.with_name("p0_zones.nii.gz")) > 0) > 0.5


def test_by_site_leaves_out_one_whole_site(zonehop, phantom_table, tmp_path):
    assert zonehop("crossvalidate", "anatomy", phantom_table, "-o", tmp_path, "--by-site", "--fold", 1).status == 0
    assert {(row["case"], row["site"]) for row in rows_of(tmp_path / "cases.csv")} == {("p1", "B"), ("p3", "B")}
    assert Cascade.load(tmp_path / "fold_1/model.pt").trained_on.startswith("2 T2 scans from 1 site,")
    zonehop("segment", phantom_table, "--model", tmp_path / "fold_1/model.pt", "-o", tmp_path / "all")
    zonehop("evaluate", tmp_path / "all", phantom_table, "-o", tmp_path / "scores")
    assert {row["case"] for row in rows_of(tmp_path / "scores/cases.csv") if row["training_case"]} == {"p0", "p2"}
