"""Bad scans never come out `ok`, and harmless differences change nothing."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
from scipy import ndimage
from support import save

from zonehop import segment
from zonehop.metrics.overlap import dice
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


def moved(volume, shift_mm):
    return Volume(volume.array, nibabel.affines.from_matvec(np.eye(3), shift_mm) @ volume.affine)


@pytest.fixture(scope="module")
def study(data):
    """The patient without masks, whom no model trained on."""
    return data / "dicom/ProstateX-0006"


def test_a_good_study_is_ok(study):
    assert doubts(study) == ""


@pytest.mark.parametrize(
    ("series", "cause"),
    [
        ("ProstateX-0006/07", "bright fat"),
        ("ProstateX-0006/08", "bright fat"),
        ("QIN-001/ADC", "bright fat"),
        ("ProstateX-0001/04", "not axial"),
    ],
)
def test_another_sequence_given_as_the_t2(series, cause, data, tmp_path):
    assert "no axial T2" in doubts(data / "dicom" / series)
    assert cause in doubts(save(read_scan(data / "dicom" / series), tmp_path / "scan.nii.gz"))


@pytest.mark.parametrize("grain", [0, 4])
def test_noise(grain, phantom, tmp_path):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).random(phantom.t2.grid.shape), (grain, grain, 0))
    assert doubts(save(Volume(noise, phantom.t2.affine), tmp_path / "noise.nii.gz"))


def test_other_organs(study, tmp_path):
    assert doubts(Path(nibabel.__file__).parent / "tests/data/anatomical.nii")  # a brain
    hip = read_scan(study / "04").crop(np.s_[0:120, 0:384, 0:19])
    assert doubts(save(hip, tmp_path / "hip.nii.gz"))


@pytest.mark.parametrize("box", [np.s_[0:384, 0:384, 0:10], np.s_[0:384, 0:384, 9:19], np.s_[0:200, 0:384, 0:19]])
def test_a_gland_cut_off_by_the_field_of_view(box, study, tmp_path):
    assert "cut off" in doubts(save(read_scan(study / "04").crop(box), tmp_path / "cut.nii.gz"))


@pytest.mark.parametrize(
    ("shift_mm", "cause"), [((12, 0, 0), "moved"), ((0, -10, 9), "moved"), ((0, 0, 200), "covers only 0%")]
)
def test_a_sequence_that_lies_elsewhere(shift_mm, cause, study, tmp_path):
    adc = save(moved(read_scan(study / "07"), shift_mm), tmp_path / "adc.nii.gz")
    assert cause in doubts(study, adc=adc)
    assert cause in doubts(study, adc=adc, lesion_models="starter")


@pytest.mark.parametrize("change", ["thin slices", "scale", "uint8", "skewed", "nans"])
def test_harmless_differences(change, study, tmp_path):
    scan, clean = read_scan(study / "04"), segment(study / "04").gland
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
