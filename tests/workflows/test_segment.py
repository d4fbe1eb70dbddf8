import csv
import itertools
import shutil
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from support import load, oblique_affine, report_of, restored, save

from zonehop import segment
from zonehop.metrics.overlap import dice
from zonehop.studies.errors import InputError
from zonehop.studies.image_files import read_image_file
from zonehop.studies.volume import Volume


@pytest.fixture(scope="module")
def oblique(phantom, tmp_path_factory):
    scan = Volume(phantom.t2.array, oblique_affine(spacing=phantom.t2.grid.spacing_mm))
    return scan, segment(save(scan, tmp_path_factory.mktemp("oblique") / "scan.nii.gz")).zones


@pytest.mark.parametrize(("seed", "order"), list(enumerate(itertools.permutations(range(3)))))
def test_any_axis_order_gives_the_same_mask_in_space(seed, order, oblique, tmp_path):
    scan, zones = oblique
    flips = np.random.default_rng(seed).integers(0, 2, 3)
    result = segment(save(restored(scan, order, flips), tmp_path / "scan.nii.gz")).zones
    expected = restored(zones, order, flips)
    assert result.grid.matches(expected.grid)
    assert np.count_nonzero(result.array != expected.array) <= 1e-4 * np.count_nonzero(zones.array)


def test_the_demo_outlines_its_phantom_and_says_that_it_is_synthetic(zonehop, phantom, tmp_path):
    run = zonehop("demo", "-o", tmp_path)
    assert run.status == 0
    assert "synthetic" in run.out
    zones = load(tmp_path / "synthetic-phantom/zones.nii.gz")
    assert dice(zones > 0, phantom.zones.array > 0) > 0.85
    assert dice(zones == 1, phantom.zones.array == 1) > 0.6


def test_a_real_dicom_series_end_to_end(zonehop, data, tmp_path):
    series = data / "dicom/ProstateX-0003/03"
    assert zonehop("segment", series, "--psa", 8, "-o", tmp_path).status == 0
    reference = Volume.from_sitk(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(series))))
    zones = Volume.from_sitk(sitk.ReadImage(tmp_path / "03/zones.nii.gz"))
    assert zones.grid.matches(reference.grid)
    assert zones.array.dtype == np.uint8
    np.testing.assert_array_equal(load(tmp_path / "03/gland.nii.gz"), zones.array > 0)
    # The shipped model trained on this scan, so this checks geometry and labels, not accuracy.
    truth = read_image_file(data / "prostatex/0003_zones.nii.gz").resampled(zones.grid, nearest=True)
    assert dice(zones.array == 2, truth.array == 2) > 0.85
    report = report_of(tmp_path / "03")
    assert (report["status"], report["series"]["t2"]["number"], report["lesions"]) == ("ok", 3, None)
    assert report["volumes_ml"]["pz"] == pytest.approx((zones.array == 1).sum() * 0.5 * 0.5 * 3 / 1000, rel=1e-3)
    assert report["psa_density"] == pytest.approx(8 / report["volumes_ml"]["gland"], abs=1e-4)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nii", ".nrrd", ".mha"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [("missing", "does not exist"), ("empty", "is empty"), ("cut", "truncated"), ("2d", "2D")],
)
def test_a_bad_file_gets_one_sentence_and_no_mask(fault, cause, suffix, zonehop, phantom, tmp_path):
    path, image = tmp_path / f"scan{suffix}", phantom.t2.to_sitk()[:64, :64, :8]
    if fault != "missing":
        sitk.WriteImage(image[:, :, 0] if fault == "2d" else image, path)
        content = path.read_bytes()
        path.write_bytes(content[: {"empty": 0, "cut": len(content) // 2}.get(fault)])
    run = zonehop("segment", path, "-o", tmp_path / "out")
    assert run.status == 2
    [sentence] = run.err.splitlines()
    assert path.name in sentence
    assert cause in sentence
    assert not list(tmp_path.glob("out/**/*.nii.gz"))
    with pytest.raises(InputError, match=cause):
        segment(path)


def test_a_failed_case_stops_no_other_and_keeps_no_stale_mask(zonehop, phantom_case, tmp_path):
    table = tmp_path / "cases.csv"
    shutil.copy(phantom_case.t2, tmp_path / "scan.nii.gz")
    table.write_text(f"case,t2\nfirst,scan.nii.gz\n=1+1,{phantom_case.t2}\n")
    assert zonehop("segment", table, "-o", tmp_path / "out").status == 0
    (tmp_path / "scan.nii.gz").write_text("no longer a scan")
    assert zonehop("segment", table, "-o", tmp_path / "out").status == 1
    assert [path.name for path in (tmp_path / "out/first").glob("[!.]*")] == ["report.json"]
    rows = list(csv.DictReader((tmp_path / "out/summary.csv").read_text().splitlines()))
    assert [(row["case"], row["status"]) for row in rows] == [("first", "failed"), ("'=1+1", "ok")]


def test_an_input_is_never_replaced_by_a_result(zonehop, phantom_case, tmp_path):
    zonehop("segment", phantom_case.t2, "-o", tmp_path)
    corrected = shutil.copy(phantom_case.zones, tmp_path / "phantom_t2/zones.nii.gz")
    run = zonehop("segment", phantom_case.t2, "--zones", corrected, "-o", tmp_path)
    assert (run.status, "is an input" in run.err) == (2, True)
    assert corrected.read_bytes() == phantom_case.zones.read_bytes()


def test_help_imports_nothing_heavy():
    code = "import sys, zonehop.scripts.cli; print(*{'numpy', 'torch', 'monai'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""
