"""Each way that exports differ must give the clean series' voxels, or name its fault."""

import shutil
import struct
import zipfile

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_support import ADC, DWI, T2, enhanced, slices_of, write
from pydicom import uid
from pydicom.fileset import FileSet
from support import oblique_affine, restored

from zonehop.studies import listing
from zonehop.studies.discovery import find_cases
from zonehop.studies.errors import InputError
from zonehop.studies.labels import MaskKind
from zonehop.studies.masks import read_mask_on
from zonehop.studies.sources import read_scan
from zonehop.studies.study import read_study
from zonehop.studies.volume import Volume

SCAN = Volume(2 * np.random.default_rng(0).integers(10, 900, (40, 32, 8)), oblique_affine())


def assert_reads_clean(path, role="t2"):
    [case] = find_cases(path)
    volume = read_study(case).scans[role]
    assert volume.grid.matches(SCAN.grid)
    np.testing.assert_array_equal(volume.array, SCAN.array)


def chosen(folder, **numbers):
    [case] = find_cases(folder, series=numbers)
    return [series and series.number for series in (case.t2, case.adc, case.dwi)]


def test_shuffled_extensionless_and_duplicated_files_among_strays(tmp_path):
    slices = slices_of(SCAN, 4, **T2, StudyDate="20200101", StudyTime="1200", StudyID="1")
    write([*slices, *slices[2:5]], tmp_path)
    slices[0].SOPInstanceUID = uid.generate_uid()  # archives renumber what they send twice
    write(slices[:1], tmp_path / "again")
    for sop_class, modality in (
        (uid.SegmentationStorage, "SEG"),
        (uid.GrayscaleSoftcopyPresentationStateStorage, "PR"),
    ):
        write(slices_of(SCAN, 99, SOPClassUID=sop_class, Modality=modality), tmp_path)
    (directory := FileSet()).add(slices[1])
    directory.write(tmp_path / "cd")
    for name, content in {"notes.txt": b"hello", "empty.dcm": b"", "viewer.exe": bytes(range(256)) * 9}.items():
        (tmp_path / name).write_bytes(content)
    assert_reads_clean(tmp_path)
    assert not find_cases(tmp_path)[0].t2.damaged_files


@pytest.mark.parametrize("syntax", ["RLE", "JPEGLSLossless", "JPEG2000Lossless", "JPEGLosslessProcess14_1", "implicit"])
def test_transfer_syntaxes(syntax, tmp_path):
    import gdcm

    for path in write(slices_of(SCAN, 4, **T2), tmp_path).iterdir():
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(str(path))
        assert reader.Read()
        name = {"RLE": "RLELossless", "implicit": "ImplicitVRLittleEndian"}.get(syntax, syntax)
        change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, name)))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(str(path))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
        assert pydicom.dcmread(path).file_meta.TransferSyntaxUID != uid.ExplicitVRLittleEndian
    assert_reads_clean(tmp_path)


def test_enhanced_multi_frame(tmp_path):
    assert_reads_clean(write(enhanced(slices_of(SCAN, 4, **T2 | {"SeriesDescription": ""})[::-1]), tmp_path))


def test_rescale_tags(tmp_path):
    stored = Volume((SCAN.array + 100) / 2, SCAN.affine)
    assert_reads_clean(write(slices_of(stored, 4, **T2, RescaleSlope=2, RescaleIntercept=-100), tmp_path))


@pytest.mark.parametrize(
    ("vendor", "tag", "vr", "encode"),
    [
        ("SIEMENS", 0x0019100C, "IS", str),
        ("Siemens Healthineers", 0x0019100C, "UN", lambda b: f"{b:<4}".encode()),
        ("GE MEDICAL SYSTEMS", 0x00431039, "IS", lambda b: [b and 10**9 + b, 8, 0, 0]),
        ("GE MEDICAL SYSTEMS", 0x00431039, "UN", lambda b: f"{b:04}\\8\\0\\0".encode()),
        ("Philips", 0x20011003, "FL", float),
        ("Philips", 0x20011003, "UN", lambda b: struct.pack("<f", b)),
        ("Canon", 0x00189087, "FD", float),
    ],
)
def test_the_highest_b_value_is_taken_from_a_mixed_series(vendor, tag, vr, encode, tmp_path):
    write(slices_of(SCAN, 4, **T2), tmp_path)
    for b in (0, 1400, 800):
        slices = slices_of(Volume(SCAN.array + abs(1400 - b), SCAN.affine), 6, **DWI, Manufacturer=vendor)
        for one in slices:
            one.add_new(tag, vr, encode(b))
        write(slices, tmp_path)
    assert_reads_clean(tmp_path, "dwi")


def test_choosing_among_many_series(tmp_path):
    def dwi(b, time):
        return DWI | {"DiffusionBValue": float(b), "AcquisitionTime": time}

    pelvis = Volume(SCAN.array, np.diag([10.0, 10, 6, 1]))
    sagittal = Volume(SCAN.array, SCAN.affine[[2, 0, 1, 3]])
    study = {
        1: (SCAN, T2 | {"SeriesDescription": "t2_localizer"}),
        2: (SCAN, T2),
        3: (SCAN, T2),
        4: (sagittal, T2),
        5: (pelvis, T2),
        6: (SCAN, T2 | {"MRAcquisitionType": "3D"}),
        7: (SCAN, T2 | {"ScanOptions": "FS"}),
        8: (SCAN, dwi(800, "100000")),
        9: (SCAN, ADC | {"AcquisitionTime": "100001"}),
        10: (SCAN, dwi(1400, "100002")),
        11: (SCAN, dwi(800, "100500")),
        12: (SCAN, ADC | {"AcquisitionTime": "100501"}),
        13: (SCAN, ADC | {"AcquisitionTime": "100501", "SeriesDescription": "eADC"}),
        14: (pelvis, dwi(2000, "101000")),
        **{n: (SCAN, {"EchoTime": 1.5, "RepetitionTime": 4, "ScanningSequence": "GR"}) for n in range(15, 20)},
    }
    for number, (volume, tags) in study.items():
        write(slices_of(volume, number, **tags), tmp_path / f"adc_t2_{20 - number}")
    assert chosen(tmp_path) == [3, 9, 10]
    assert chosen(tmp_path, t2=6, adc=12) == [6, 12, 11]
    with pytest.raises(InputError, match="--dwi-series 44"):
        chosen(tmp_path, dwi=44)


@pytest.mark.parametrize(
    ("study", "numbers"), [("0000", [4, 7, 8]), ("0001", [10, 8, 9]), ("0003", [3, 6, 7]), ("0005", [4, 7, 8])]
)
def test_real_studies(study, numbers, data):
    assert chosen(data / f"dicom/ProstateX-{study}") == numbers


def test_several_patients_in_one_folder_or_zip(tmp_path):
    for patient, offset in (("Doe^Ann", 0), ("Roe^Richard", 2)):
        write(slices_of(Volume(SCAN.array + offset, SCAN.affine), 4, patient, **T2), tmp_path / "export")
    for path in (tmp_path / "export", shutil.make_archive(tmp_path / "export", "zip", tmp_path, "export")):
        cases = find_cases(path)
        assert sorted(read_study(case).t2.array[0, 0, 0] - SCAN.array[0, 0, 0] for case in cases) == [0, 2]
        assert len({case.name for case in cases}) == 2


def test_a_zip_past_the_limit_is_refused_and_no_entry_escapes(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../../escaped", bytes(2000))
    found = listing.Listing.of(tmp_path / "a.zip")
    assert [found.scratch.path in file.parents for file in found.locations] == [True]
    monkeypatch.setattr(listing, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        find_cases(tmp_path / "a.zip")


def test_a_table_may_name_whole_studies(tmp_path):
    write(slices_of(SCAN, 4, **T2), tmp_path / "a")
    (tmp_path / "cases.csv").write_text("case,study\none,a\ntwo,nowhere\n")
    one, two = find_cases(tmp_path / "cases.csv")
    assert (one.name, one.t2.number, "does not exist" in two.problem) == ("one", 4, True)


@pytest.mark.parametrize(("fault", "cause"), [("missing", "is missing a slice"), ("uneven", "is unevenly spaced")])
def test_a_gap_is_refused_with_its_position(fault, cause, tmp_path):
    slices = slices_of(Volume(SCAN.array, np.diag([-1.0, -1, 3, 1])), 4, **T2)
    if fault == "missing":
        del slices[3]
    for one in slices[3:] if fault == "uneven" else ():
        one.ImagePositionPatient[2] += 1
    with pytest.raises(InputError, match=rf"Series 4 {cause} between 6\.0 and 1[02]\.0 mm"):
        read_scan(write(slices, tmp_path))


def test_truncated_files_are_noticed(tmp_path):
    paths = sorted(write(slices_of(SCAN, 4, **T2), tmp_path).iterdir(), key=lambda p: pydicom.dcmread(p).InstanceNumber)
    paths[-1].write_bytes(paths[-1].read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        read_scan(tmp_path)
    paths[-1].write_bytes(paths[-1].read_bytes()[:500])
    assert find_cases(tmp_path)[0].t2.damaged_files == 1


def test_a_left_handed_stack_keeps_its_place(tmp_path):
    volume = read_scan(write(slices_of(restored(SCAN, (0, 1, 2), (0, 0, 1)), 4, **T2), tmp_path))
    np.testing.assert_array_equal(volume.array, SCAN.array)


def test_a_radiologists_dicom_seg_matches_an_independent_reader(data, tmp_path, tool):
    [seg] = (data / "dicom/QIN-001/seg").iterdir()
    tool("segimage2itkimage", "--inputDICOM", seg, "--outputDirectory", tmp_path, "-t", "nrrd")
    grid = read_scan(data / "dicom/QIN-001/ADC").grid
    _, pz, lesion, gland = (
        Volume.from_sitk(sitk.ReadImage(path)).resampled(grid, nearest=True).array > 0
        for path in sorted(tmp_path.glob("*.nrrd"))
    )
    assert lesion.any()
    np.testing.assert_array_equal(read_mask_on(seg.parent, grid, MaskKind.LESIONS).array, lesion)
    np.testing.assert_array_equal(read_mask_on(seg, grid, MaskKind.GLAND).array, gland)
    np.testing.assert_array_equal(read_mask_on(seg, grid, MaskKind.ZONES).array, np.select([pz, gland], [1, 2]))
