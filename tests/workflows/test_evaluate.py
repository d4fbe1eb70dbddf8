import csv
import json
import shutil

import monai.bundle
import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from support import RELEASED, report_of, restored, rows_of, save

from zonehop import bundle
from zonehop.networks.pshop import Cascade
from zonehop.studies.discovery import find_cases
from zonehop.studies.volume import Volume
from zonehop.workflows.evaluation import training_cases
from zonehop.workflows.fingerprints import digest_source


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
    hd95 = figures["hd95_mm"]
    assert (hd95["missed"], hd95["mean_found"]) == pytest.approx(
        (1, float(rows["hit", "lesions"]["hd95_mm"])), rel=1e-5
    )
    assert [(r["case"], r["outcome"], r["match"], r["label"]) for r in rows_of(tmp_path / "out/lesions.csv")] == [
        ("alarm", "false positive", "", ""),
        ("hit", "found", "1", "3"),
        ("hit", "hit", "1", ""),
        ("hit", "false positive", "", ""),
        ("miss", "missed", "", "1"),
    ]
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


@pytest.fixture
def maps(tmp_path):
    for name, (start, value) in {"hit": (10, 0.9), "miss": (30, 0.3), "alarm": (30, 0.6), "clear": (0, 0)}.items():
        save(lesions(start, value=value, dtype=np.float32), tmp_path / f"maps/{name}.nii.gz")
    return tmp_path / "maps"


def test_detection_is_scored_by_group_and_compared(zonehop, lesion_folders, maps, tmp_path, program):
    lines = [
        f"{name},truth/{name}.nii.gz,{site},MRN{site}"
        for name, site in zip(("hit", "clear", "miss", "alarm"), "AABB", strict=True)
    ]
    (table := tmp_path / "cases.csv").write_text("\n".join(["case,lesions,Centre,patient", *lines]))
    zonehop("evaluate", maps, table, "-o", tmp_path / "a", "--by", "Centre")
    detection = scores(tmp_path / "a")[1]["detection"]
    assert {"patient_auroc": 0.75, "lesion_average_precision": 0.5, "n": 4}.items() <= detection.items()
    assert [group["patient_auroc"] for group in detection["by_centre"].values()] == [1, 0]
    assert "MRN" not in (tmp_path / "a/cases.csv").read_text()
    run = zonehop("evaluate", maps, table, "-o", tmp_path / "none", "--by", "age")
    assert (run.status, "--by age" in run.err) == (2, True)

    zonehop("evaluate", lesion_folders[0], table, "-o", tmp_path / "b")
    names = ("--name", "<i>maps", "--name", "_masks", "--by", "centre")
    run = zonehop("compare", tmp_path / "a", tmp_path / "b", "-o", out := tmp_path / "out", *names)
    assert (
        "Patient AUROC, detection: <i>maps is not shown to be better than _masks; it leads _masks by 0.250" in run.out
    )
    assert next(iter(rows_of(out / "comparison.csv")))["mean"] == "0.75"
    assert {row["group"] for row in rows_of(out / "groups.csv")} == {"A", "B"}
    assert {path.stem for path in out.glob("*.svg")} == {"roc", "froc", "precision_recall", "boxplot_lesions"}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(offline=True, viewport={"width": 360, "height": 700})
        page.goto((out / "comparison.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert all(words in page.inner_text("body") for words in ("<i>maps", "within 5 mm", "Lower is better"))


def test_picai_evals_names_in_one_folder_where_everyone_has_a_lesion(zonehop, tmp_path):
    for name in ("10001_1000001", "10002_1000002"):
        save(lesions(12, value=0.8, dtype=np.float32), tmp_path / f"both/{name}_detection_map.nii.gz")
        save(lesions(10), tmp_path / f"both/{name}_label.nii.gz")
    run = zonehop("evaluate", tmp_path / "both", tmp_path / "both", "-o", tmp_path / "out")
    assert ("lesions: Dice 0.500 (n = 2)" in run.out, "every case has a lesion" in run.out) == (True, True)
    assert "nan" not in run.out
    assert zonehop("compare", tmp_path / "out", "-o", tmp_path / "page").out.startswith("Lesion AP, detection: 1.000")


def test_biopsies_decide_the_truth_as_in_training(zonehop, tmp_path):
    biopsies = {"confirmed": lesions(10, value=3), "benign": lesions(10), "elsewhere": lesions(25, value=3)}
    for name, mask in biopsies.items():
        save(mask, tmp_path / f"{name}.nii.gz")
        save(lesions(10), tmp_path / f"predicted/{name}_lesions.nii.gz")
    save(lesions(10, 45), tmp_path / "drawn.nii.gz")
    lines = [f"{name},drawn.nii.gz,{name}.nii.gz" for name in biopsies]
    (tmp_path / "table.csv").write_text("\n".join(["case,lesions,biopsies", *lines]))
    run = zonehop("evaluate", tmp_path / "predicted", tmp_path / "table.csv", "-o", tmp_path)
    rows, summary = scores(tmp_path)
    assert (rows["confirmed", "lesions"]["dice"], rows["benign", "lesions"]["false_positive"]) == ("1", "1")
    assert (list(summary["left_out"]), len(rows), "elsewhere is left out" in run.out) == (["elsewhere"], 2, True)


def test_model_labelled_masks_and_training_cases_are_kept_apart(zonehop, tmp_path, monkeypatch):
    cases = {"image": "human", "image-2": "human", "image-3": "model"}
    lines = [f"{name},{RELEASED / 'output' / name / 'gland.nii.gz'},{who}" for name, who in cases.items()]
    (table := tmp_path / "table.csv").write_text("\n".join(["case,gland,anatomy_by", *lines]))
    seen = {"54 T2 scans": [report_of(RELEASED / "output/image")["fingerprints"]["t2"]]}
    seen["Another model"] = [report_of(RELEASED / "output/image-2")["fingerprints"]["t2"]]
    monkeypatch.setattr(training_cases, "shipped_training_cases", lambda: seen)
    run = zonehop("evaluate", RELEASED / "output", table, "-o", tmp_path / "a")
    for heading in ("gland", "gland (masks by model)", "gland (training cases)"):
        assert f"\n{heading}: Dice 1.000 (n = 1)" in run.out
    assert ("not its accuracy" in run.out, "n = 3" in run.out) == (True, False)
    assert "a was trained on 1 of these cases" in zonehop("compare", tmp_path / "a", "-o", tmp_path / "out").out
    dice = [(row["cases"], row["n"]) for row in rows_of(tmp_path / "out/comparison.csv") if row["metric"] == "dice"]
    assert dice == [("", "1"), ("masks by model", "1"), ("training cases", "1")]


def test_the_shipped_models_training_cases_are_known(data):
    known = training_cases.shipped_training_cases()[Cascade.load(bundle.ROOT / "models/model.pt").trained_on]
    assert set(known) == {digest_source(case.t2) for case in find_cases(data / "cases.csv") if case.has_anatomy}


def test_volumes_are_held_against_the_truth(zonehop, tmp_path):
    zonehop("evaluate", RELEASED / "truth", RELEASED / "truth", "-o", tmp_path / "a")
    assert scores(tmp_path / "a")[1]["structures"]["pz"]["volume_error_ml"]["icc"] == 1
    for n in (1, 2, 3):
        save(lesions(*range(0, 4 * n + 4, 4)), tmp_path / f"predicted/p{n}_gland.nii.gz")
        save(lesions(*range(0, 4 * n, 4)), tmp_path / f"truth/p{n}_gland.nii.gz")
    zonehop("evaluate", tmp_path / "predicted", tmp_path / "truth", "-o", tmp_path / "a")
    zonehop("compare", tmp_path / "a", "-o", tmp_path / "out")
    [row] = rows_of(tmp_path / "out/volumes.csv")
    assert (float(row["bias"]), float(row["icc"])) == pytest.approx((0.096, 2 / 3), abs=1e-5)
    assert (tmp_path / "out/bland_altman_gland.svg").exists()


def test_no_real_lesion_is_lost_by_zone(zonehop, data, tmp_path):
    masks = data / "lesion-masks"
    shutil.copy(masks / "expert/10202_1000206.nii.gz", truth := tmp_path / "truth.nii.gz")
    zonehop(
        "evaluate", truth, truth, "--zones", masks / "zones/10202_1000206.nii.gz", "--kind", "lesions", "-o", tmp_path
    )
    whole, *by_zone = (int(row["true_lesions"]) for row in scores(tmp_path)[0].values())
    assert whole == sum(by_zone) > 0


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


def test_explain_draws_each_pshop_stage(zonehop, tmp_path):
    scan = RELEASED / "scans/pat1/image.nii.gz"
    assert zonehop("explain", scan, "-o", tmp_path, "--model", RELEASED / "default.pt").status == 0
    assert [path.name for path in tmp_path.glob("*.png")] == ["pshop_locate.png"]
    run = zonehop("explain", scan, "-o", tmp_path, "--model", RELEASED / "unet2d.pt")
    assert (run.status, "no PSHop stage" in run.err) == (2, True)


@pytest.mark.parametrize("kind", ["zones", "lesions"])
def test_a_scan_is_never_scored_as_a_mask(kind, zonehop, small_phantom, tmp_path):
    scan = save(Volume(small_phantom.t2.array.clip(0).astype(np.int16), small_phantom.t2.affine), tmp_path / "a.nii.gz")
    mask = save(getattr(small_phantom, kind), tmp_path / "b.nii.gz")
    for pair in ((scan, mask), (mask, scan)):
        run = zonehop("evaluate", *pair, "--kind", kind, "-o", tmp_path / "out")
        assert (run.status, "not a mask" in run.err) == (2, True)
