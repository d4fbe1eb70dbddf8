"""One phantom study, as other scanners, archives and converters store it. Each gives the clean study's scans."""

import io
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_support import ADC, DWI, T2, enhanced, item, slices_of, write
from pydicom import uid
from support import oblique_affine, save

from zonehop.studies.discovery import find_cases
from zonehop.studies.errors import InputError
from zonehop.studies.study import read_study, reason_for
from zonehop.studies.synthetic.phantom import make_phantom
from zonehop.studies.volume import Volume

PHANTOM = make_phantom(1, (32, 32, 8), (2.0, 2.0, 5.0))
FINE, COARSE = (oblique_affine(spacing=(mm, mm, 3)) for mm in (0.5, 2))
SCANS = {
    "t2": Volume(PHANTOM.t2.array.round(), FINE),
    "adc": Volume(6 * (PHANTOM.adc.array.clip(max=2900) / 6).round(), COARSE),
    "dwi": Volume((20 * PHANTOM.dwi.array).round().clip(1), COARSE),
}
DERIVED = ["DERIVED", "PRIMARY", "DIFFUSION"]
PHILIPS = {"Manufacturer": "Philips", "ScanningSequence": "SE", "EchoTime": 80, "RepetitionTime": 4000}


def at_b(b, gain=1):
    return Volume(gain * SCANS["dwi"].array * np.exp((1400 - b) * 1e-6 * SCANS["adc"].array), COARSE)


def t2(number=4, **tags):
    return slices_of(SCANS["t2"], number, **T2 | tags)


def adc(number=7, **tags):
    return slices_of(SCANS["adc"], number, **ADC | tags)


def dwi(*b_values, number=6, gain=1, **tags):
    return [one for b in b_values for one in slices_of(at_b(b, gain), number, **DWI | {"DiffusionBValue": b} | tags)]


def changed(images, change):
    for image in images:
        change(image)
    return images


def b_moved(put):
    """A three-b DWI whose b-value `put` stores in place of the standard attribute."""
    return t2() + adc() + changed(dwi(50, 1400, 800), lambda image: put(image, image.pop("DiffusionBValue").value))


def private(creator, tag, vr):
    return lambda image, b: image.private_block(tag >> 16, creator, create=True).add_new(tag & 0xFF, vr, b)


def coarser_scan_21_s_later():
    affine, late = COARSE @ np.diag([2, 2, 1, 1]), {"AcquisitionTime": "120026"}
    second = slices_of(Volume(SCANS["adc"].array[::2, ::2], affine), 12, **ADC | late)
    return t2() + adc(AcquisitionTime="120005") + dwi(1400, AcquisitionTime="120005") + second


def scaled_adc(**tags):
    return t2() + dwi(1400) + slices_of(Volume(SCANS["adc"].array / 0.6, COARSE), 7, **ADC | tags)


def sagittal(count, **tags):
    return slices_of(Volume(np.tile(SCANS["t2"].array, 2)[..., :count], FINE[[2, 0, 1, 3]]), 4, **T2 | tags)


def own_uids(*keywords):
    return lambda image: image.update(item(**{keyword: uid.generate_uid() for keyword in keywords}))


EXPORTS = {
    "t2 named with its flip angle": lambda: t2(SeriesDescription="t2_tse_tra_FA150") + adc() + dwi(1400),
    "trace named adc": lambda: (
        t2() + adc() + dwi(50, 1400, SeriesDescription="diff_ADC", ImageType=[*DERIVED, "TRACEW"])
    ),
    "adc known by name alone": lambda: (
        t2() + dwi(1400) + adc(SeriesDescription="ADC", ImageType=DERIVED[:1], DiffusionBValue=1400)
    ),
    "b in the sequence's name": lambda: b_moved(lambda image, b: setattr(image, "SequenceName", f"*ep_b{b:.0f}t")),
    "b under its creator alone": lambda: b_moved(private("Image Private Header", 0x00651009, "FD")),
    "b nowhere": lambda: changed(
        b_moved(lambda image, b: None),
        lambda image: image.get("EchoTime") == 63 and setattr(image, "SeriesDescription", "dwi"),
    ),
    "adc of the next scan": coarser_scan_21_s_later,
    "high b acquired apart": lambda: (
        t2()
        + adc(AcquisitionTime="120000")
        + dwi(50, 800, AcquisitionTime="120000")
        + dwi(1400, number=9, AcquisitionTime="120500")
    ),
    "philips adc inside the dwi": lambda: (
        t2() + dwi(0, 1400, **PHILIPS) + adc(6, **PHILIPS, DiffusionBValue=0, ImageType=["ORIGINAL", "PRIMARY", "ADC"])
    ),
    "philips b = 0 on its own": lambda: (
        t2(**PHILIPS, DiffusionBValue=0) + adc() + dwi(1400) + dwi(0, number=603, **PHILIPS)
    ),
    "trace beside its directions": lambda: (
        t2()
        + adc()
        + dwi(1400, gain=3, DiffusionGradientOrientation=[1, 0, 0])
        + dwi(1400, DiffusionGradientOrientation=[0, 0, 0])
    ),
    "scale in a real world mapping": lambda: scaled_adc(RealWorldValueMappingSequence=[item(RealWorldValueSlope=0.6)]),
    "scale in philips' own attribute": lambda: changed(
        scaled_adc(),
        lambda image: image.SeriesNumber == 7 and private("Philips MR Imaging DD 005", 0x2005140A, "DS")(image, 0.6),
    ),
    "adc as a secondary capture": lambda: t2() + dwi(1400) + adc(SOPClassUID=uid.SecondaryCaptureImageStorage),
    "a study uid for each series": lambda: t2() + adc(StudyInstanceUID="1.2.3") + dwi(1400, StudyInstanceUID="1.2.4"),
    "uids for each slice": lambda: changed(t2() + adc() + dwi(1400), own_uids("StudyInstanceUID", "SeriesInstanceUID")),
    "dual echo": lambda: (
        slices_of(Volume(SCANS["t2"].array + 9, FINE), 4, **T2 | {"EchoTime": 12}) + t2() + adc() + dwi(1400)
    ),
    "localizer first": lambda: sagittal(1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]) + t2() + adc() + dwi(1400),
    "a longer sagittal stack": lambda: sagittal(10) + t2() + adc() + dwi(1400),
    "a page of text": lambda: (
        changed(t2()[:1], lambda image: image.pop("ImagePositionPatient")) + t2() + adc() + dwi(1400)
    ),
    "monochrome1": lambda: (
        changed(
            slices_of(Volume(65535 - SCANS["t2"].array, FINE), 4, **T2),
            lambda image: setattr(image, "PhotometricInterpretation", "MONOCHROME1"),
        )
        + adc()
        + dwi(1400)
    ),
    "enhanced": lambda: enhanced(t2()) + adc() + dwi(1400),
}


def read(folder):
    [case] = find_cases(folder)
    return SimpleNamespace(case=case, study=read_study(case))


def assert_is_clean(folder, error=1e-4, computed=()):
    found = read(folder)
    for role, scan in SCANS.items():
        assert found.study.scans[role].grid.matches(scan.grid)
        assert np.abs(found.study.scans[role].array - scan.array).mean() <= error * scan.array.mean()
    assert (found.study.faults, found.case.left_out, list(found.study.computed)) == ({}, (), list(computed))
    return found


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_reads_as_the_clean_study(name, tmp_path):
    assert_is_clean(write(EXPORTS[name](), tmp_path))


@pytest.mark.parametrize("form", ["no preamble", "decimal commas", "a zip for each series"])
def test_however_its_files_are_stored(form, tmp_path):
    for count, image in enumerate(t2() + adc() + dwi(1400)):
        (path := tmp_path / f"{image.SeriesNumber}/files/{count}").parent.mkdir(parents=True, exist_ok=True)
        image.save_as(content := io.BytesIO(), enforce_file_format=True)
        if form == "no preamble":
            pydicom.dcmwrite(content := io.BytesIO(), pydicom.Dataset(image), implicit_vr=True, little_endian=True)
        path.write_bytes(content.getvalue().replace(b"0.5\\0.5", b"0,5\\0,5" if "commas" in form else b"0.5\\0.5"))
    for folder in tmp_path.glob("*/files") if "zip" in form else ():
        shutil.make_archive(folder, "zip", folder)
        shutil.rmtree(folder)
    assert_is_clean(tmp_path)


@pytest.mark.parametrize(
    ("images", "role", "said"),
    [
        (lambda: dwi(50, 800, 1400), "adc", "computed from b = 50, 800, 1400"),
        (
            lambda: dwi(50, 800, AcquisitionTime="120000") + dwi(1400, number=9, AcquisitionTime="121000"),
            "adc",
            "from b = 50, 800",
        ),
        (lambda: adc() + dwi(50, 800), "dwi", "computed for b = 1400 from b = 800"),
        (
            lambda: adc() + [one for gain in (0.8, 1, 1.25) for one in dwi(1400, gain=gain)],
            "dwi",
            "trace, computed from 3",
        ),
    ],
)
def test_what_is_missing_is_computed_and_the_report_says_from_what(images, role, said, tmp_path):
    found = assert_is_clean(write(t2() + images(), tmp_path), error=0.01, computed=[role])
    assert said in reason_for(role, found.case, found.study)


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (lambda: dwi(1400)[:3] + dwi(1400)[4:], "is missing a slice"),
        (lambda: dwi(1400, ImageType=[*DERIVED, "MOSAIC"])[:1], "is a mosaic"),
        (lambda: changed(dwi(1400), lambda image: setattr(image, "PixelData", bytes(10))), "truncated"),
        (lambda: dwi(50), "no b-value over 50"),
    ],
)
def test_an_unusable_dwi_costs_only_the_lesions(images, cause, zonehop, tmp_path):
    study = read(write(t2() + adc() + images(), tmp_path)).study
    assert (list(study.scans), cause in study.faults["dwi"]) == (["t2", "adc"], True)
    assert cause in zonehop("inspect", tmp_path).out
    with pytest.raises(InputError, match=cause):
        study.require_diffusion()


def test_a_folder_without_a_scan_says_what_it_holds(tmp_path):
    (tmp_path / "report.pdf").write_text("a letter")
    with pytest.raises(InputError, match=r"\.pdf \(1\)"):
        find_cases(tmp_path)


def four_d(*b_values):
    return Volume(np.stack([at_b(b).array for b in b_values], axis=-1), COARSE)


SIDECARS = {
    "t2": {"SeriesDescription": "t2_tse_tra", "EchoTime": 0.1, "RepetitionTime": 5},
    "adc": {"SeriesDescription": "epi", "ImageType": [*DERIVED, "ADC"]},
    "dwi": {"SeriesDescription": "epi", "ImageType": [*DERIVED, "TRACEW"]},
}


@pytest.mark.parametrize(
    "names",
    [
        ("P_T2", "p_adc", "p_dwi"),
        ("sub-P/anat/sub-P_acq-ax_T2w", "sub-P/dwi/sub-P_ADC", "sub-P/dwi/sub-P_acq-highb_dwi", "sub-P/anat/sub-P_T1w"),
        ("P/t2", "P/adc", "P/dwi", "P/t2_anatomy_reader1", "P/adc_tumor_reader2", "P/empty"),
        ("P_0000", "P_0001", "P_0002"),
        ("P_t2_tse_tra_4.json", "P_epi_7.json", "P_epi_6.json"),
        ("x_a_2020010112000P_4.json", "x_b_2020010112000P_7.json", "x_c_2020010112000P_6.json"),
    ],
    ids=["roles", "bids", "prostate158", "nnunet", "converted", "converted with times"],
)
def test_image_files_make_one_case_for_each_study(names, tmp_path):
    expected = []
    for patient in "12":
        paths = [
            tmp_path / name.replace("P_", f"{patient}_").replace("p_", f"{patient}_").replace("P/", f"{patient}/")
            for name in names
        ]
        for path, role in zip(paths, [*SCANS, *["t2"] * 3], strict=False):
            save(SCANS[role], path.with_suffix(".nii.gz"))
            if path.suffix:
                path.write_text(json.dumps(SIDECARS[role]))
        expected.append([path.with_suffix(".nii.gz") for path in paths[:3]])
    assert [[case.t2, case.adc, case.dwi] for case in find_cases(tmp_path)] == expected


@pytest.mark.parametrize("has_bval", [True, False])
def test_a_4d_dwi_gives_its_highest_b_value_and_is_never_a_t2(has_bval, tmp_path):
    for role, scan in (SCANS | {"dwi": four_d(50, 1400, 400)}).items():
        save(scan, tmp_path / f"p_{role}.nii.gz")
    if has_bval:
        (tmp_path / "p_dwi.bval").write_text("50 1400 400\n")
    assert_is_clean(tmp_path)
    with pytest.raises(InputError, match="several b-values, not a T2"):
        read(tmp_path / "p_dwi.nii.gz")


def test_a_nifti_pair(tmp_path):
    sitk.WriteImage(SCANS["t2"].to_sitk(), tmp_path / "p.hdr")
    np.testing.assert_array_equal(read(tmp_path).study.t2.array, SCANS["t2"].array)
