import json

import numpy as np
import pytest
from support import save

from zonehop.studies.case import Case
from zonehop.studies.discovery import find_cases
from zonehop.studies.masks import read_anatomy
from zonehop.studies.naming import with_distinct_names
from zonehop.studies.sources import read_scan
from zonehop.studies.volume import Volume


def test_names_are_distinct_plain_folder_names():
    names = ["a", "A", "a-2", "../up", "/root", "..", "NUL", "summary.csv"]
    cases = with_distinct_names(Case(name=name) for name in names)
    assert [c.name for c in cases] == ["a", "A-3", "a-2", "_up", "_root", "case", "_NUL", "_summary.csv"]


def test_a_folder_pairs_sequences_and_passes_over_masks(phantom_case):
    [case] = find_cases(phantom_case.t2.parent)
    assert (case.t2, case.adc, case.dwi) == (phantom_case.t2, phantom_case.adc, phantom_case.dwi)


@pytest.mark.parametrize("layout", ["nnunet", "decathlon"])
def test_data_set_folders_follow_their_own_channel_and_label_names(layout, phantom, tmp_path):
    affine = phantom.t2.affine
    if layout == "nnunet":
        description = {
            "channel_names": {"0": "ADC", "1": "T2W"},
            "labels": {"background": 0, "TZ": 1, "PZ": 2},
        }
        save(phantom.adc, tmp_path / "imagesTr/p_0000.nii.gz")
        save(phantom.t2, tmp_path / "imagesTr/p_0001.nii.gz")
    else:
        description = {
            "modality": {"0": "T2", "1": "ADC"},
            "labels": {"0": "background", "1": "TZ", "2": "PZ"},
        }
        save(
            Volume(np.stack([phantom.t2.array, phantom.adc.array], -1), affine),
            tmp_path / "imagesTr/p.nii.gz",
        )
        (tmp_path / "imagesTr/._p.nii.gz").write_text("left by macOS")
    save(Volume(np.uint8([0, 2, 1])[phantom.zones.array], affine), tmp_path / "labelsTr/p.nii.gz")
    (tmp_path / "dataset.json").write_text(json.dumps(description))
    [case] = find_cases(tmp_path)
    np.testing.assert_array_equal(read_scan(case.t2).array, phantom.t2.array)
    np.testing.assert_array_equal(read_scan(case.adc).array, phantom.adc.array)
    np.testing.assert_array_equal(read_anatomy(case, phantom.t2.grid).array[..., 0], phantom.zones.array == 1)


def test_the_folder_that_picai_prep_writes(phantom, tmp_path):
    description = {"modality": {"0": "T2W", "1": "CT", "2": "HBV"}, "labels": {"0": "background", "1": "lesion"}}
    (tmp_path / "dataset.json").write_text(json.dumps(description))
    paths = [save(phantom.zones, tmp_path / f"imagesTr/10001_1000002_000{n}.nii.gz") for n in range(3)]
    label = save(phantom.lesions, tmp_path / "labelsTr/10001_1000002.nii.gz")
    [case] = find_cases(tmp_path)
    assert ([case.t2, case.adc, case.dwi], case.lesions, case.patient) == (paths, label, "10001")
