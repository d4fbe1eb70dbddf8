import tracemalloc

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from support import oblique_affine, save

from zonehop.studies.errors import InputError
from zonehop.studies.sources import read_scan
from zonehop.studies.volume import Volume

SCAN = Volume(np.random.default_rng(0).integers(1, 900, (12, 10, 6)).astype(np.int16), oblique_affine())


def assert_is_the_scan(volume):
    assert volume.grid.matches(SCAN.grid)
    np.testing.assert_array_equal(volume.array, SCAN.array)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "A.NII.GZ", "A.NRRD", "prostatą 1.Mha"])
def test_every_format_gives_the_same_oblique_scan(name, tmp_path):
    plain = tmp_path / ("plain." + name.lower().split(".", 1)[1])
    sitk.WriteImage(SCAN.to_sitk(), plain)
    assert_is_the_scan(read_scan(plain.rename(tmp_path / name)))


@pytest.mark.parametrize("variant", ["qform", "sform", "trailing axis", "4d", "big-endian", "metres"])
def test_nifti_as_other_tools_write_it(variant, tmp_path):
    array = {"trailing axis": SCAN.array[..., None], "4d": np.stack([SCAN.array, 0 * SCAN.array], -1)}
    header = nibabel.Nifti1Header(endianness=">" if variant == "big-endian" else "<")
    image = nibabel.Nifti1Image(array.get(variant, SCAN.array), None, header)
    affine = np.diag([0.001] * 3 + [1]) @ SCAN.affine if variant == "metres" else SCAN.affine
    (image.set_qform if variant == "qform" else image.set_sform)(affine, code=1)
    image.header.set_xyzt_units("meter" if variant == "metres" else "mm")
    nibabel.save(image, tmp_path / "a.nii")
    assert_is_the_scan(read_scan(tmp_path / "a.nii"))


def test_an_independent_reader_finds_a_written_file_in_the_same_place(tmp_path):
    from monai.transforms import LoadImage

    image = LoadImage("ITKReader")(save(SCAN, tmp_path / "a.nii.gz"))
    assert_is_the_scan(Volume(image.numpy(), image.affine.numpy()))


@pytest.mark.parametrize("name", ["a.mhd", "a.nhdr"])
def test_a_header_with_its_voxels_in_another_file(name, tmp_path):
    sitk.WriteImage(SCAN.to_sitk(), tmp_path / name)
    assert_is_the_scan(read_scan(tmp_path / name))
    (tmp_path / "a.raw").unlink()
    with pytest.raises(InputError, match=r"a\.raw does not exist"):
        read_scan(tmp_path / name)


def test_a_few_nans_become_dark_voxels(tmp_path):
    array = SCAN.array.astype(np.float32)
    array[0, 0, :2] = np.nan, np.inf
    assert read_scan(save(Volume(array, SCAN.affine), tmp_path / "a.nii.gz")).array[0, 0, 0] == np.nanmin(array)


def test_a_file_without_orientation_is_refused(tmp_path):
    nibabel.save(nibabel.Nifti1Image(SCAN.array, None), tmp_path / "a.nii")
    with pytest.raises(InputError, match="neither a qform nor an sform"):
        read_scan(tmp_path / "a.nii")


def test_an_oversize_header_is_refused_before_its_voxels_are_read(tmp_path):
    (tmp_path / "a.mha").write_text(
        "ObjectType = Image\nNDims = 3\nDimSize = 9000 9000 9000\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    )
    with pytest.raises(InputError, match="over the limit"):
        read_scan(tmp_path / "a.mha")


@pytest.mark.parametrize(
    ("shape", "dtype", "spacing_mm", "cause"),
    [
        ((1024, 1024, 511), np.float64, 0.2, "over the limit of 134,217,728"),
        ((1024, 1024, 120), np.float64, 0.2, "truncated"),
        ((384, 384, 20), np.int16, 5.0, "field of view of 1920 × 1920 × 100 mm"),
    ],
)
def test_a_tiny_file_that_would_take_gigabytes_is_refused_by_its_header(shape, dtype, spacing_mm, cause, tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_dtype(dtype)
    header.set_sform(np.diag([spacing_mm] * 3 + [1]), code=1)
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(1000))
    tracemalloc.start()
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path / "a.nii")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10_000_000
