"""Bad scans never come out `ok`, and harmless differences change nothing."""

import re
from dataclasses import replace

import nibabel
import numpy as np
import pydicom
import pytest
from scipy import ndimage
from support import RELEASED

from benchmarks.robustness import Scan
from benchmarks.spoiled import SPOILS
from zonehop import segment
from zonehop.metrics.overlap import dice
from zonehop.networks.pshop.likeness import Turn
from zonehop.reports.checks import check_anatomy
from zonehop.studies.errors import InputError
from zonehop.studies.image_files import read_image_file
from zonehop.studies.sources import read_scan
from zonehop.studies.volume import Grid, Volume


def doubts(path, **options):
    try:
        report = segment(path, **options).report
    except InputError as error:
        return str(error)
    assert (report["status"] == "ok") == (not report["warnings"])
    return " ".join(report["warnings"])


@pytest.fixture(scope="module")
def study(data):
    """The patient without masks, whom no model trained on."""
    return data / "dicom/ProstateX-0006"


@pytest.fixture(scope="module")
def upright(study):
    t2 = read_scan(study / "04")
    return segment(t2.resampled(t2.grid.upright(), nearest=True))


@pytest.fixture(scope="module")
def scan(upright):
    return Scan(upright.study.t2, upright.gland, np.random.default_rng(0))


def test_a_good_study_is_ok(study):
    assert doubts(study) == ""


@pytest.mark.parametrize(
    ("series", "cause"),
    [
        ("ProstateX-0006/07", "bright fat|no prostate"),
        ("QIN-001/ADC", "bright fat|no prostate"),
        ("ProstateX-0001/04", "not axial"),
    ],
)
def test_another_sequence_given_as_the_t2(series, cause, data):
    assert "no axial T2" in doubts(data / "dicom" / series)
    assert re.search(cause, doubts(read_scan(data / "dicom" / series)))


def test_noise(small_phantom):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).random(small_phantom.t2.grid.shape), (2, 2, 0))
    assert doubts(Volume(noise, small_phantom.t2.affine))


def test_a_scan_without_a_prostate_fails(data):
    with pytest.raises(InputError, match="shows no prostate"):
        segment(data / "other-organs/sarcoma-a.nii.gz")


def test_a_header_that_names_another_body_part(study, tmp_path):
    for path in (study / "04").iterdir():
        image = pydicom.dcmread(path)
        image.BodyPartExamined = "UTERUS"
        image.save_as(tmp_path / path.name)
    assert "shows the uterus" in doubts(tmp_path)


@pytest.mark.parametrize("turn", [Turn(2), Turn(3, head_down=True)])
def test_a_turned_scan_is_outlined_the_right_way_up(turn, scan, upright):
    result = segment(turned := Volume(scan.t2.array, turn.of_affine(scan.t2.affine)))
    assert "left and right cannot be trusted" in " ".join(result.report["warnings"])
    assert result.zones.grid.matches(turned.grid)
    assert np.array_equal(result.zones.array, upright.zones.array)


@pytest.mark.parametrize(
    ("spoil", "cause"), list(zip(SPOILS, ["cut off", "cut off", "void", "out of order"], strict=False))
)
def test_a_spoiled_scan(spoil, cause, scan):
    assert cause in doubts(SPOILS[spoil](replace(scan, random=np.random.default_rng(0))))


def test_interleaved_slices_are_noticed_far_from_the_outline(scan):
    order = np.r_[0 : scan.t2.grid.shape[2] : 2, 1 : scan.t2.grid.shape[2] : 2]
    gland = scan.gland.array[..., order] * (np.arange(len(order)) < 6)
    found = check_anatomy(Volume(scan.t2.array[..., order], scan.t2.affine), Volume(gland, scan.t2.affine), None)
    assert "out of order" in " ".join(found)


def test_a_gland_cut_off_by_the_field_of_view(scan):
    assert "cut off" in doubts(scan.t2.crop(np.s_[0:384, 0:384, 0:10]))


def test_a_poor_scan_lowers_the_expected_dice_until_a_person_draws_the_gland(scan, upright):
    blurred = Volume(ndimage.gaussian_filter(scan.t2.array, (8, 8, 1)), scan.t2.affine)
    before, report = upright.report["expected_dice"], segment(blurred).report
    assert report["expected_dice"]["gland"] < before["gland"] - 0.05
    assert 0.5 < before["pz"] < before["gland"] < 1
    assert "expected Dice" in " ".join(report["warnings"])
    assert "expected Dice" not in doubts(blurred, gland=upright.gland)


def test_a_released_model_is_checked_by_the_shipped_judges():
    t2 = read_scan(RELEASED / "scans/pat1/image.nii.gz")
    turned = Volume(t2.array, Turn(head_down=True).of_affine(t2.affine))
    assert "left and right cannot be trusted" in doubts(turned, model=RELEASED / "default.pt")


@pytest.mark.parametrize("change", ["thin slices", "scale", "uint8", "skewed", "nans"])
def test_harmless_differences(change, study, upright, tmp_path):
    scan, clean = read_scan(study / "04"), upright.gland
    array, affine = scan.array.copy(), scan.affine.copy()
    if change == "thin slices":
        affine = affine @ np.diag([2, 2, 1 / 3, 1])
        array = scan.resampled(Grid((192, 192, 3 * array.shape[2] - 2), affine)).array
    elif change == "skewed":
        affine[0, 1] += 1e-3
    elif change == "nans":
        array.flat[::9973] = np.nan
    else:
        array = (array / array.max() * 255).astype(np.uint8) if change == "uint8" else array * 1e-9 - 3e-7
    image = nibabel.Nifti1Image(array, affine)
    nibabel.save(image, tmp_path / "scan.nii")
    folder = (result := segment(tmp_path / "scan.nii")).save(tmp_path)
    assert result.report["status"] == "ok"
    gland = read_image_file(folder / "gland.nii.gz").resampled(clean.grid, nearest=True)
    assert dice(gland.array > 0, clean.array > 0) > (0.93 if change == "thin slices" else 0.98)
