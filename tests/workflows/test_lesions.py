"""Finding lesions with the starter models."""

import json
import shutil

import monai.bundle
import nibabel
import numpy as np
import pytest
import torch
from support import load, report_of, restored, save

from zonehop import bundle, segment
from zonehop.metrics.overlap import dice
from zonehop.networks.nnunet.folders import RESULTS
from zonehop.studies.errors import InputError
from zonehop.studies.members import ALL_MEMBERS, PZ_ALL
from zonehop.studies.volume import Grid, Volume
from zonehop.transforms import GrowZones
from zonehop.workflows.lesion_sources import Candidates

STARTER = bundle.ROOT / "models/starter"


def find(case, **options):
    files = {"adc": case.adc, "dwi": case.dwi, "zones": case.zones, "lesion_models": "starter"}
    return segment(case.t2, **files | options)


@pytest.fixture(scope="module")
def found(phantom_case):
    return find(phantom_case)


def test_the_phantoms_lesions_are_found_and_measured(found, phantom):
    assert dice(found.lesions.array > 0, phantom.lesions.array > 0) > 0.6
    largest = sorted(found.report["lesions"], key=lambda lesion: lesion["volume_ml"])[-2:]
    assert sorted(lesion["zone"] for lesion in largest) == ["PZ", "TZ"]
    for lesion in largest:
        assert lesion["side"] == ("right" if lesion["centre_ras_mm"][0] > 0 else "left")
        assert lesion["mean_adc"] == pytest.approx(
            phantom.adc.array[found.lesions.array == lesion["number"]].mean(), abs=1
        )
        assert 8 < lesion["axial_diameter_mm"] < 20
    assert found.report["lesion_score"] == found.report["lesions"][0]["probability"]


def test_every_output_of_the_starter_says_what_it_is(zonehop, tmp_path):
    assert "synthetic lesions and are not validated" in zonehop("demo", "-o", tmp_path).out
    folder = tmp_path / "synthetic-phantom"
    assert "synthetic" in report_of(folder)["models"]["lesions"]["trained_on"]
    for path in (tmp_path / "summary.csv", folder / "report.json", folder / "report.html"):
        assert "not validated" in path.read_text()
    assert b"not validated" in nibabel.load(folder / "lesions.nii.gz").header["descrip"].item()
    assert sum(path.stat().st_size for path in STARTER.rglob("*")) <= 15_000_000


def test_members_stay_in_their_zones_and_ensembles_are_their_disjunctions(phantom, phantom_case):
    config = bundle.parse("inference", models=STARTER, ensemble="all")
    data = {name: getattr(phantom, name) for name in ("t2", "adc", "dwi", "zones")}
    data = config.get_parsed_content("restrict")(config.get_parsed_content("lesion_steps").infer(data))
    maps, zones = data["pred"].numpy(), data["zones"].numpy()[0]
    for member, probability in zip(ALL_MEMBERS, maps, strict=True):
        assert probability.any()
        assert not probability[~np.isin(zones, member.zones)].any()
    for ensemble, members in {1: [0, 1], 2: [2, 3], 3: [2, 3, 4], 4: [3, 4], "baseline": [4]}.items():
        assert (
            np.count_nonzero(find(phantom_case, ensemble=ensemble, min_lesion_ml=0).lesions.array)
            == (maps[members] > 0.5).any(axis=0).sum()
        )


def test_an_empty_zone_gives_an_empty_result(phantom):
    config = bundle.parse("inference", models=STARTER, members=(PZ_ALL,))
    only_tz = Volume(phantom.zones.array & 2, phantom.zones.affine)
    data = {"t2": phantom.t2, "adc": phantom.adc, "dwi": phantom.dwi, "zones": only_tz}
    assert not config.get_parsed_content("lesion_steps")(data)["pred"].any()


@pytest.mark.parametrize("scale", [1e-3, 1e-6, 1e-12])
def test_adc_units_change_nothing(scale, found, phantom, phantom_case, tmp_path):
    result = find(
        phantom_case, adc=save(Volume(phantom.adc.array * scale, phantom.adc.affine), tmp_path / "adc.nii.gz")
    )
    assert dice(result.lesions.array > 0, found.lesions.array > 0) > 0.995
    assert result.report["lesions"][0]["mean_adc"] == pytest.approx(found.report["lesions"][0]["mean_adc"], abs=3)


def test_sequences_are_aligned_in_space_and_the_4d_file_is_taken_back(zonehop, found, phantom, phantom_case, tmp_path):
    coarse = Grid(
        (100, 100, 24), phantom.adc.affine @ np.array([[2, 0, 0, 20], [0, 2, 0, 20], [0, 0, 1, 0], [0, 0, 0, 1]])
    )
    adc = save(restored(phantom.adc.resampled(coarse), (1, 0, 2), (1, 0, 1)), tmp_path / "adc.nii.gz")
    options = ("--zones", phantom_case.zones, "--lesion-models", "starter", "-o", tmp_path)
    zonehop("segment", phantom_case.t2, "--adc", adc, "--dwi", phantom_case.dwi, "--save-aligned", *options)
    first = load(tmp_path / "phantom_t2/lesions.nii.gz")
    assert dice(first > 0, found.lesions.array > 0) > 0.9
    zonehop("segment", tmp_path / "phantom_t2/aligned.nii.gz", *options)
    np.testing.assert_array_equal(load(tmp_path / "aligned/lesions.nii.gz"), first)


def test_the_bundle_config_gives_the_same_lesions(found, phantom_case, tmp_path):
    monai.bundle.run(
        config_file=str(bundle.ROOT / "configs/inference.yaml"),
        dataset_dir=str(phantom_case.t2.parent),
        zones=str(phantom_case.zones),
        lesion_models="starter",
        output_dir=str(tmp_path),
    )
    np.testing.assert_array_equal(load(tmp_path / "phantom_t2/lesions.nii.gz"), found.lesions.array)


@pytest.mark.parametrize(
    ("options", "scores", "patients"),
    [
        ({}, [0.8], 0.8),
        ({"threshold": 0.2}, [0.8, 0.4], 0.8),
        ({"min_volume_ml": 0}, [0.9, 0.8], 0.9),
        ({"threshold": 0.95}, [], 0.9),
        ({"min_volume_ml": 1}, [], 0.5),
    ],
)
def test_lesions_must_pass_the_threshold_and_be_large_enough(options, scores, patients):
    array = np.zeros((40, 40, 6), np.float32)
    array[2, 2, 2], array[10:20, 10:20, 1:3], array[15, 15, 1], array[25:35, 25:35, 4] = 0.9, 0.6, 0.8, 0.4
    found = Candidates(**options)(Volume(array, np.diag([0.5, 0.5, 3, 1])))
    numbers = found.numbers.array
    assert [array[numbers == n].max() for n in range(1, numbers.max() + 1)] == pytest.approx(scores)
    assert found.score == patients


def test_a_map_of_noise_is_cut_short_and_doubted():
    array = np.zeros((30, 30, 1), np.float32)
    array[::2, ::2] = 0.9
    found = Candidates()(Volume(array, np.diag([4, 4, 4, 1])))
    assert (np.count_nonzero(found.numbers.array), "225 lesions" in found.doubts[0]) == (100, True)


def test_another_tools_map_is_measured_on_any_grid(small_phantom, tmp_path):
    case = small_phantom.save(tmp_path, "p")
    theirs = Volume(np.array([0, 0.7, 0.9], np.float32)[small_phantom.lesions.array], small_phantom.t2.affine)
    result = segment(case.t2, zones=case.zones, lesion_probability=restored(theirs, (2, 0, 1), (1, 0, 0)).to_sitk())
    np.testing.assert_array_equal(result.lesions.array, np.array([0, 2, 1])[small_phantom.lesions.array])
    assert [lesion["probability"] for lesion in result.report["lesions"]] == [0.9, 0.7]
    assert (
        len(segment(case.t2, zones=case.zones, lesion_probability=theirs.to_sitk(), threshold=0.8).report["lesions"])
        == 1
    )
    with pytest.raises(InputError, match="give probabilities"):
        segment(case.t2, zones=case.zones, lesion_probability=case.adc)
    with pytest.raises(InputError, match="--threshold is 50"):
        segment(case.t2, lesion_models="starter", threshold=50)


def test_the_margin_is_in_millimetres_and_goes_to_the_nearest_zone():
    zones = Volume(np.zeros((41, 30, 9), np.uint8), np.diag([0.5, 1, 3, 1]))
    zones.array[20, 12, 4], zones.array[20, 15, 4] = 1, 2
    grown = GrowZones(5)(zones.to_metatensor()).numpy()[0]
    assert grown[20, :, 4].tolist() == [0] * 7 + [1] * 7 + [2] * 7 + [0] * 9
    assert (grown[:, 12, 4].sum(), grown[20, 12].sum()) == (21, 3)


def test_a_missing_sequence_is_named(phantom_case):
    with pytest.raises(InputError, match="has no DWI"):
        find(phantom_case, dwi=None)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"channels": ["adc", "t2", "dwi"]}, "channels"),
        ({"masking": ["TZ"]}, "masking"),
        ({"spacing_mm": 0.5}, "spacing"),
        ({"format_version": 2}, "format version 2"),
    ],
)
def test_a_mismatched_model_folder_is_refused(change, cause, phantom_case, tmp_path):
    path = shutil.copytree(STARTER, tmp_path / "models") / PZ_ALL.dataset / RESULTS / "dataset.json"
    dataset = json.loads(path.read_text())
    path.write_text(json.dumps(dataset | {"zonehop": dataset["zonehop"] | change}))
    with pytest.raises(InputError, match=cause):
        find(phantom_case, lesion_models=tmp_path / "models")


def test_a_model_folder_runs_no_code(phantom_case, tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    folder = shutil.copytree(STARTER, tmp_path / "models") / PZ_ALL.dataset / RESULTS
    torch.save({"network_weights": Payload()}, folder / "fold_all/checkpoint_final.pth")
    with pytest.raises(InputError, match="holds more than weights"):
        find(phantom_case, lesion_models=tmp_path / "models")
    assert not (tmp_path / "ran").exists()
    (folder / "plans.json").write_text(
        (folder / "plans.json").read_text().replace("torch.nn.LeakyReLU", "builtins.dict")
    )
    with pytest.raises(InputError, match="not one of nnU-Net's own"):
        find(phantom_case, lesion_models=tmp_path / "models")


def test_a_real_study_goes_through_the_whole_pipeline(data):
    result = segment(data / "dicom/ProstateX-0000", lesion_models="starter")
    assert (result.lesions.array > 0)[load(data / "prostatex/0000_lesions.nii.gz") > 0].any()
    assert not result.lesions.array[result.gland.array == 0].any()
