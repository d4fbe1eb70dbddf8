import csv
import json
import shutil

import monai.bundle
import numpy as np
import pytest
from support import restored, save

from zonehop import bundle
from zonehop.studies.volume import Volume


def scores(folder):
    rows = csv.DictReader((folder / "cases.csv").read_text().splitlines())
    return {(row["case"], row["structure"]): row for row in rows}, json.loads((folder / "summary.json").read_text())


def lesions(*starts, value=1, dtype=np.uint8):
    array = np.zeros((60, 20, 8), dtype)
    for start in starts:
        array[start : start + 4, 4:8, 2:4] = value
    return Volume(array, np.diag([1.0, 1, 3, 1]))


@pytest.fixture
def lesion_folders(tmp_path):
    truths = {
        "hit": lesions(10, value=3),
        "miss": lesions(10),
        "clear": lesions(),
        "alarm": lesions(),
        "only": lesions(),
    }
    for name, truth in truths.items():
        save(truth, tmp_path / f"truth/{name}.nii.gz")
    for name, starts in {"hit": (12, 40), "miss": (), "clear": (), "alarm": (30,), "extra": ()}.items():
        save(lesions(*starts), tmp_path / f"predicted/{name}.nii.gz")
    return tmp_path / "predicted", tmp_path / "truth"


def test_lesion_folders(zonehop, lesion_folders, tmp_path):
    run = zonehop("evaluate", *lesion_folders, "-o", tmp_path / "out")
    assert run.status == 0
    assert "taken as lesions" in run.out
    assert "--kind" in run.out
    rows, summary = scores(tmp_path / "out")
    assert (
        float(rows["hit", "lesions"]["dice"]),
        float(rows["hit", "lesions"]["tolerant_dice"]),
    ) == pytest.approx((1 / 3, 0.5))
    assert rows["clear", "lesions"]["dice"] == ""
    figures = summary["structures"]["lesions"]
    assert (figures["dice"]["mean"], figures["dice"]["n"]) == pytest.approx((1 / 6, 2))
    assert (figures["false_positive"]["mean"], figures["false_positive"]["n"]) == (0.5, 2)
    assert figures["spurious_lesions"]["patients_by_count"] == {"0": 2, "1": 2}
    assert float(rows["miss", "lesions"]["hd95_mm"]) == pytest.approx(np.linalg.norm([60, 20, 24]), rel=1e-5)
    assert summary["unpaired"] == {"predicted": ["extra"], "truth": ["only"]}
    assert summary["detection"] is None


def test_the_bundle_config_gives_the_same_table(zonehop, lesion_folders, tmp_path):
    zonehop("evaluate", *lesion_folders, "-o", tmp_path / "cli", "--tolerance-mm", 1)
    predicted, truth = map(str, lesion_folders)
    config = str(bundle.ROOT / "configs/evaluate.yaml")
    monai.bundle.run(
        config_file=config, predicted=predicted, truth=truth, output_dir=str(tmp_path / "b"), tolerance_mm=1
    )
    assert scores(tmp_path / "b") == scores(tmp_path / "cli")


def test_probability_maps_give_auroc_and_average_precision(zonehop, lesion_folders, tmp_path):
    for name, (start, value) in {
        "hit": (10, 0.9),
        "miss": (30, 0.3),
        "alarm": (30, 0.6),
        "clear": (0, 0),
    }.items():
        save(lesions(start, value=value, dtype=np.float32), tmp_path / f"maps/{name}.nii.gz")
    zonehop("evaluate", tmp_path / "maps", lesion_folders[1], "-o", tmp_path / "out")
    assert scores(tmp_path / "out")[1]["detection"] == {
        "patient_auroc": 0.75,
        "lesion_average_precision": 0.5,
        "n": 4,
    }


def test_masks_on_other_grids_are_compared_in_space(zonehop, tmp_path):
    predicted = save(restored(lesions(10, 40), (2, 0, 1), (1, 1, 0)), tmp_path / "a.nii.gz")
    cropped = save(lesions(10).crop(np.s_[5:20, 0:20, 0:8]), tmp_path / "b.nii.gz")
    zonehop("evaluate", predicted, cropped, "-o", tmp_path / "out")
    assert float(scores(tmp_path / "out")[0]["b", "lesions"]["dice"]) == pytest.approx(2 / 3)
    far = save(Volume(lesions(10).array, lesions().affine + np.eye(4, k=3) * 500), tmp_path / "far.nii.gz")
    run = zonehop("evaluate", far, cropped, "-o", tmp_path / "none")
    assert (run.status, "share no space" in run.err) == (2, True)


def test_the_output_of_segment_pairs_with_truth_and_a_failed_case_scores_zero(zonehop, phantom_case, tmp_path):
    for name in ("good", "bad"):
        (tmp_path / "scans").mkdir(exist_ok=True)
        (tmp_path / f"scans/{name}_t2.nii.gz").write_bytes(phantom_case.t2.read_bytes() if name == "good" else b"?")
        shutil.copy(phantom_case.zones, tmp_path / f"scans/{name}_zones.nii.gz")
    zonehop("segment", tmp_path / "scans", "-o", tmp_path / "masks")
    assert zonehop("evaluate", tmp_path / "masks", tmp_path / "scans", "-o", tmp_path / "out").status == 0
    rows, _ = scores(tmp_path / "out")
    assert [float(rows["bad", structure]["dice"]) for structure in ("gland", "pz", "tz")] == [0, 0, 0]
    assert float(rows["good", "gland"]["dice"]) > 0.8


def test_reversed_zone_values_are_never_taken_silently(zonehop, phantom, phantom_case, tmp_path):
    reverse = save(Volume(np.uint8([0, 2, 1])[phantom.zones.array], phantom.zones.affine), tmp_path / "r.nii.gz")
    run = zonehop("evaluate", phantom_case.zones, reverse, "-o", tmp_path / "out")
    assert (run.status, "--zone-order tz-pz" in run.err) == (2, True)
    zonehop("evaluate", phantom_case.zones, reverse, "-o", tmp_path / "out", "--zone-order", "tz-pz")
    assert {row["dice"] for row in scores(tmp_path / "out")[0].values()} == {"1"}


def test_lesions_by_zone(zonehop, phantom, phantom_case, tmp_path):
    first_only = save(Volume((phantom.lesions.array == 1).view("u1"), phantom.zones.affine), tmp_path / "p.nii.gz")
    zonehop("evaluate", first_only, phantom_case.lesions, "--zones", phantom_case.zones, "-o", tmp_path)
    rows, _ = scores(tmp_path)
    assert (rows["phantom", "lesions_pz"]["dice"], rows["phantom", "lesions_tz"]["missed_lesions"]) == (
        "1",
        "1",
    )


def test_a_case_table_in_the_output_folder_is_kept(zonehop, lesion_folders, tmp_path):
    (tmp_path / "cases.csv").write_text("case,t2\n")
    assert zonehop("evaluate", *lesion_folders, "-o", tmp_path).status == 2
    assert (tmp_path / "cases.csv").read_text() == "case,t2\n"


def test_compare_uses_the_shared_cases_and_keeps_names_as_text(zonehop, tmp_path):
    names = ["a", "=b", "c&amp;$x_$"]
    for shift, name in enumerate(names):
        (tmp_path / name).mkdir()
        rows = [f"p{n},lesions,{n / 20 + shift / 10},{n / 20 + 0.3},{shift}" for n in range(8 + shift)]
        (tmp_path / name / "cases.csv").write_text(
            "\n".join(["case,structure,dice,tolerant_dice,missed_lesions", *rows])
        )
    run = zonehop("compare", *(tmp_path / name for name in names), "-o", tmp_path / "out")
    assert (run.status, "2 of its rows are left out" in run.out) == (0, True)
    means = list(csv.DictReader((tmp_path / "out/comparison.csv").read_text().splitlines()))
    assert [(m["method"], m["mean"], m["n"]) for m in means[:2]] == [
        ("a", "0.175", "8"),
        ("'=b", "0.275", "8"),
    ]
    friedman = next(csv.DictReader((tmp_path / "out/tests.csv").read_text().splitlines()))
    assert (friedman["test"], friedman["statistic"]) == ("Friedman", "16")
    assert "c&amp;amp;" in (tmp_path / "out/comparison.html").read_text()
