"""Diffusion scans come back to the T2, and wrong ones never pass."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest

from zonehop import segment
from zonehop.reports.input_checks import check_sequences
from zonehop.studies.discovery import find_cases
from zonehop.studies.labels import MaskKind
from zonehop.studies.masks import read_mask_on
from zonehop.studies.registration import registered
from zonehop.studies.study import read_study
from zonehop.studies.volume import Volume


def moved(volume, shift_mm):
    return Volume(volume.array, nibabel.affines.from_matvec(np.eye(3), shift_mm) @ volume.affine)


@pytest.fixture(scope="module", params=["0000", "0003"])
def real(request, data):
    study = read_study(find_cases(data / f"dicom/ProstateX-{request.param}")[0])
    return study, read_mask_on(data / f"prostatex/{request.param}_zones.nii.gz", study.t2.grid, MaskKind.GLAND)


@pytest.mark.parametrize("length_mm", [3, 7, 12])
def test_a_shift_comes_back_to_where_the_unshifted_study_ends_up(length_mm, real):
    study, gland = real
    direction = np.random.default_rng(length_mm).normal(size=3)
    shifted = {
        name: moved(study.scans[name], length_mm * direction / np.linalg.norm(direction)) for name in ("adc", "dwi")
    }
    (home, _), (back, shift_mm) = (registered(replace(study, scans=study.scans | one), gland) for one in ({}, shifted))
    for name in shifted:
        assert np.linalg.norm((back.scans[name].affine - home.scans[name].affine)[:3, 3]) < 1.5
    assert check_sequences(back, gland, shift_mm) == []


def test_what_fits_stays_and_the_option_leaves_a_shift_as_a_doubt(small_phantom):
    scans, zones = {"adc": small_phantom.adc, "dwi": small_phantom.dwi}, small_phantom.zones
    fitting = segment(small_phantom.t2, **scans, zones=zones)
    assert (fitting.report["diffusion_shift_mm"], fitting.report["status"]) == (0, "ok")
    np.testing.assert_array_equal(fitting.study.scans["adc"].affine, small_phantom.adc.affine)
    scans = {name: moved(scan, (0, 12, 0)) for name, scan in scans.items()}
    assert segment(small_phantom.t2, **scans, zones=zones).report["diffusion_shift_mm"] == pytest.approx(12, abs=1)
    report = segment(small_phantom.t2, **scans, zones=zones, register=False).report
    assert (report["diffusion_shift_mm"], "as if the patient moved" in report["warnings"][0]) == (None, True)


@pytest.mark.parametrize(
    ("adc", "dwi", "cause"),
    [
        ("dwi", "adc", "swapped"),
        ("adc", "adc", "same image"),
        ("dwi", "dwi", "same image"),
        ("adc", "b50", "low b-value"),
        ("t2", "dwi", "ADC's values"),
        ("far", "dwi", "covers only 0%"),
    ],
)
def test_the_wrong_images_never_pass(adc, dwi, cause, real):
    study, gland = real
    b50 = Volume(study.scans["dwi"].array * np.exp(1350e-6 * study.scans["adc"].array), study.scans["dwi"].affine)
    images = study.scans | {"b50": b50, "far": moved(study.scans["adc"], (0, 0, 200))}
    wrong, shift_mm = registered(replace(study, scans=study.scans | {"adc": images[adc], "dwi": images[dwi]}), gland)
    assert cause in " ".join(check_sequences(wrong, gland, shift_mm))
