"""A person's masks, edited in the output folder or given with the scan."""

import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_support import write_study
from scipy import ndimage
from support import edit, load, report_of, restored, rows_of, save

from zonehop import InputError, segment
from zonehop.studies.image_files import read_image_file
from zonehop.studies.labels import MaskKind
from zonehop.studies.masks import read_mask_on
from zonehop.studies.volume import Volume, bounding_box

VOXEL_ML = 1.5 * 1.5 * 3 / 1000


def without_apex(labels):
    return labels * (np.arange(20) > 5)


def authors(folder):
    segments = pydicom.dcmread(folder / "seg.dcm").SegmentSequence
    regions = pydicom.dcmread(folder / "rtstruct.dcm").StructureSetROISequence
    assert [one.ROIGenerationAlgorithm for one in regions] == [one.SegmentAlgorithmType for one in segments]
    return [one.SegmentAlgorithmType for one in segments]


@pytest.fixture
def rerun(zonehop, small_phantom, tmp_path):
    """Segments a DICOM study, again at each call, and gives the case's folder."""
    write_study(small_phantom, tmp_path / "study", PatientIdentityRemoved="YES", DeidentificationMethod="phantom")

    def run(*options, status=0):
        done = zonehop("segment", tmp_path / "study", "--rtstruct", *options, "-o", tmp_path / "out")
        assert done.status == status, done.err
        return tmp_path / "out/study"

    return run


@pytest.mark.parametrize("saved_as", ["zones.nii.gz", "zones.nii.gz.seg.nrrd"])
def test_edited_zones_are_kept_measured_and_written_everywhere_until_deleted(saved_as, rerun):
    folder = rerun()
    models = load(folder / "zones.nii.gz")
    zones = edit(folder / "zones.nii.gz", without_apex, folder / saved_as)
    drawn = (folder / saved_as).read_bytes()
    for psa in (7, 8):
        report = report_of(rerun("--psa", psa))
        assert ((folder / saved_as).read_bytes(), report["edited"], report["confidence"]) == (drawn, ["zones"], None)
        assert report["volumes_ml"]["pz"] == pytest.approx((zones == 1).sum() * VOXEL_ML, abs=1e-3)
    gland = read_image_file(folder / "gland.nii.gz")
    np.testing.assert_array_equal(gland.array, zones > 0)
    np.testing.assert_array_equal(read_mask_on(folder / "seg.dcm", gland.grid, MaskKind.ZONES).array, zones)
    assert (authors(folder), "Corrected by a person" in (folder / "report.html").read_text()) == (
        ["SEMIAUTOMATIC"] * 3,
        True,
    )

    (folder / saved_as).unlink()
    assert (report_of(rerun())["edited"], authors(folder)) == ([], ["AUTOMATIC"] * 3)
    np.testing.assert_array_equal(load(folder / "zones.nii.gz"), models)
    assert not list(folder.glob("*kept*"))


def test_the_zones_follow_an_edited_gland(rerun):
    folder = rerun()
    before = load(folder / "zones.nii.gz")
    gland = edit(folder / "gland.nii.gz", lambda g: without_apex(ndimage.binary_dilation(g, np.ones((3, 3, 1)))))
    assert report_of(rerun())["edited"] == ["gland"]
    zones = load(folder / "zones.nii.gz")
    np.testing.assert_array_equal(zones > 0, gland)
    np.testing.assert_array_equal(zones[(before > 0) & gland], before[(before > 0) & gland])
    edit(folder / "zones.nii.gz", lambda labels: labels * (np.arange(20) < 13))
    assert "differ by" in report_of(rerun())["warnings"][0]


def test_a_mask_saved_again_unchanged_is_no_correction(rerun):
    folder = rerun()
    zones = read_image_file(folder / "zones.nii.gz")
    cropped = restored(zones.crop(bounding_box(zones.array, 1)), (0, 1, 2), (1, 1, 0))
    sitk.WriteImage(cropped.to_sitk(), folder / "zones.nii.gz")
    assert report_of(rerun("--psa", 5))["edited"] == []


def test_edited_lesions_keep_their_numbers_and_the_detectors_scores(rerun):
    folder = rerun("--lesion-models", "starter")
    found = report_of(folder)["lesions"]

    def change(lesions):
        lesions[lesions == 1] = 0
        lesions[60:63, 38:41, 9] = 2  # painted with whichever label was active, outside the gland
        return lesions

    edit(folder / "lesions.nii.gz", change)
    *kept, added = report_of(rerun("--lesion-models", "starter"))["lesions"]
    assert (kept, added["number"], added["volume_ml"]) == (found[1:], len(found) + 1, round(9 * VOXEL_ML, 3))
    assert (added["zone"], added["side"]) == ("PZ", "right")
    assert authors(folder) == ["AUTOMATIC"] * 3 + ["SEMIAUTOMATIC"] * len(found)


def test_a_lesion_mask_put_in_the_folder_is_measured(rerun, small_phantom, tool):
    folder = rerun()
    save(small_phantom.lesions, folder / "lesions.nii.gz")
    report = report_of(rerun())
    assert (report["edited"], [lesion["probability"] for lesion in report["lesions"]]) == (["lesions"], [None, None])
    assert authors(folder)[3:] == ["MANUAL"] * 2
    for name in ("seg.dcm", "sr.dcm", "rtstruct.dcm"):
        assert "Error" not in tool("dciodvfy", folder / name, check=False)


def test_a_correction_that_cannot_be_read_fails_the_case_and_stays(rerun):
    folder = rerun()
    (folder / "zones.nii.gz").write_bytes(b"half saved")
    rerun(status=2)
    assert (folder / "zones.nii.gz").read_bytes() == b"half saved"
    assert "The edited zones.nii.gz is truncated" in rows_of(folder.parent / "summary.csv")[0]["warnings"]


def test_corrections_stay_with_the_scan_that_they_were_drawn_on(zonehop, phantom_table, tmp_path):
    for n in (0, 1):
        shutil.copy(phantom_table.with_name(f"p{n}_t2.nii.gz"), tmp_path / "scan.nii.gz")
        zonehop("segment", tmp_path / "scan.nii.gz", "-o", tmp_path / "out")
        edit(tmp_path / "out/scan/zones.nii.gz", without_apex)
    assert [row["edited"] for row in rows_of(tmp_path / "out/summary.csv")] == ["", ""]
    assert load(tmp_path / "out/scan/zones.nii.gz")[..., :6].max() == 0


def test_saving_from_python_keeps_and_shows_a_correction(phantom_table, tmp_path):
    result = segment(phantom_table.with_name("p0_t2.nii.gz"))
    zones = edit(result.save(tmp_path) / "zones.nii.gz", without_apex)
    np.testing.assert_array_equal(load(result.save(tmp_path) / "gland.nii.gz"), zones > 0)


def test_a_radiologists_lesions_give_the_whole_report_without_a_model(zonehop, data, tmp_path):
    study, mask = data / "dicom/ProstateX-0000", data / "prostatex/0000_lesions.nii.gz"
    (tmp_path / "cases.csv").write_text(f"case,study,lesions\nrow,{study},{mask}\n")
    zonehop("segment", tmp_path / "cases.csv", "-o", tmp_path / "out")
    assert (report_of(tmp_path / "out/row")["lesions"], (tmp_path / "out/lesions.csv").exists()) == (None, False)
    zonehop("segment", tmp_path / "cases.csv", "--table-lesions", "--no-register", "-o", tmp_path / "out")
    zonehop("segment", study, "--lesions", mask, "--no-register", "-o", tmp_path / "out")
    one, other = rows_of(tmp_path / "out/lesions.csv")
    assert one | {"case": "row"} == other | {"case": "row"}
    assert (one["number"], one["zone"], one["probability"], float(one["volume_ml"])) == (
        "1",
        "PZ",
        "",
        pytest.approx(0.31, abs=0.01),
    )
    adc, drawn = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(study / "07"))), sitk.ReadImage(mask)
    values = sitk.GetArrayFromImage(sitk.Resample(sitk.Cast(adc, sitk.sitkFloat32), drawn))
    assert int(one["mean_adc"]) == pytest.approx(values[sitk.GetArrayFromImage(drawn) > 0].mean(), abs=2)


def test_a_mask_of_one_label_is_a_gland_and_never_all_pz(small_phantom, phantom_table, tmp_path):
    gland = save(Volume(np.sign(small_phantom.zones.array), small_phantom.zones.affine), tmp_path / "g.nii.gz")
    with pytest.raises(InputError, match=r"one label only.*--gland"):
        segment(phantom_table.with_name("p0_t2.nii.gz"), zones=gland)
    result = segment(phantom_table.with_name("p0_t2.nii.gz"), gland=gland)
    np.testing.assert_array_equal(result.zones.array > 0, load(gland))
    assert (result.report["given"], set(np.unique(result.zones.array))) == (["gland"], {0, 1, 2})
