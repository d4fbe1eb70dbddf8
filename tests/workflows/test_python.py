"""The calls that notebooks make."""

import gc
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor

import monai.transforms as mt
import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from support import RELEASED, oblique_affine, rows_of, save

from zonehop import InputError, Segmentd, bundle, segment, segment_many
from zonehop.metrics.overlap import dice
from zonehop.networks.pshop import Cascade, CascadeInferer
from zonehop.studies.volume import Volume

FORMS = {
    "sitk": sitk.ReadImage,
    "nibabel": nibabel.load,
    "metatensor": mt.LoadImage(),
    "channel first": mt.LoadImage(ensure_channel_first=True),
}


@pytest.fixture(scope="module")
def files(small_phantom, tmp_path_factory):
    folder, affine = tmp_path_factory.mktemp("oblique"), oblique_affine(spacing=(1.5, 1.5, 3))
    return {
        role: save(Volume(one.array, affine), folder / f"{role}.nii.gz") for role, one in vars(small_phantom).items()
    }


@pytest.fixture(scope="module")
def expected(files):
    return segment(files["t2"], adc=files["adc"], lesions=files["lesions"])


@pytest.mark.parametrize("form", FORMS)
def test_images_in_memory_give_the_files_result(form, files, expected, tmp_path):
    t2, adc, lesions = (FORMS[form](files[role]) for role in ("t2", "adc", "lesions"))
    result = segment(t2, adc=adc, lesions=lesions, psa=np.float32(4))
    assert result.zones.grid.matches(expected.zones.grid)
    assert dice(result.zones.array == 1, expected.zones.array == 1) > 0.999
    assert (result.report["lesions"], result.report["psa"]) == (expected.report["lesions"], 4)
    assert result.save(tmp_path) == result.save(tmp_path)


@pytest.mark.parametrize("method", ["to_sitk", "to_nibabel", "to_metatensor"])
def test_masks_come_back_in_those_forms(method, files, expected):
    again = segment(files["t2"], zones=getattr(expected.zones, method)())
    np.testing.assert_array_equal(again.zones.array, expected.zones.array)


@pytest.mark.parametrize(
    "options",
    [
        {"psa": "high"},
        {"psa": np.nan},
        {"ensemble": 7},
        {"zone_order": "tz"},
        {"series": {"t1": 3}},
        {"series": 4},
        {"model": 3},
        {"model": "nowhere.pt"},
        {"lesion_models": "$1 / 0"},
        {"adc": np.zeros((8, 8, 8))},
        {"device": "gpu"},
        {"lesion_model": "starter"},
    ],
    ids=str,
)
def test_any_wrong_option_is_an_input_error(options, files):
    with pytest.raises(InputError):
        segment(files["t2"], **options)


def test_many_cases_give_the_summarys_rows(files, tmp_path):
    rows = segment_many([files["t2"], tmp_path / "missing.nii"], tmp_path / "out", workers=np.int64(1))
    assert [row["status"] for row in rows] == ["ok", "failed"]
    assert [list(row) for row in rows] == [list(row) for row in rows_of(tmp_path / "out/summary.csv")]


def test_the_transform_follows_any_others(files, expected):
    steps = [mt.LoadImaged("image", ensure_channel_first=True), mt.Orientationd("image", "SLP", labels=None)]
    data = mt.Compose([*steps, mt.NormalizeIntensityd("image"), Segmentd("image")])({"image": files["t2"]})
    assert data["pred"].shape == data["image"].shape
    zones = mt.Orientation("RAS", labels=None)(data["pred"]).numpy()[0]
    assert dice(zones == 1, expected.zones.array == 1) > 0.98


@pytest.mark.parametrize("model", [bundle.ROOT / "models/model.pt", RELEASED / "paper.pt"], ids=lambda path: path.stem)
@pytest.mark.parametrize("scaling", [mt.NormalizeIntensity(), mt.ScaleIntensity(), mt.Identity()], ids=type)
def test_the_inferer_refuses_other_preprocessing(model, scaling, files):
    scan = scaling(FORMS["channel first"](files["t2"]))[None]
    for form in (scan, scan.as_tensor()):
        with pytest.raises(InputError, match="has not been through"):
            CascadeInferer()(form, Cascade.load(model))


def test_threads_get_the_same_voxels_and_leave_stderr_alone(files, tmp_path):
    sitk.WriteImage(sitk.ReadImage(files["t2"]), tmp_path / "scan.mha")
    before = os.fstat(2).st_ino
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(segment, [tmp_path / "scan.mha"] * 3))
    assert (len({result.zones.array.tobytes() for result in results}), os.fstat(2).st_ino) == (1, before)


def test_an_unpacked_zip_lasts_as_long_as_its_result(files, tmp_path, monkeypatch):
    archive = shutil.make_archive(tmp_path / "study", "zip", files["t2"].parent, "t2.nii.gz")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    result = segment(archive)
    assert len(list(tmp_path.glob("zonehop-*"))) == 1
    del result
    gc.collect()
    assert list(tmp_path.glob("zonehop-*")) == []
