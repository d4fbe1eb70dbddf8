"""Masks whose segments have names or codes."""

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_support import write_study
from support import load, save

from zonehop import segment
from zonehop.studies.errors import InputError
from zonehop.studies.labels import MaskKind
from zonehop.studies.masks import named_kinds, read_mask_on, read_zones
from zonehop.studies.segments import Segment
from zonehop.studies.volume import Volume


@pytest.mark.parametrize(
    ("structure", "label", "codes"),
    [
        ("lesion", "Abnormality 1", ()),
        ("lesion", "Prostate carcinoma", ("41216001",)),
        ("lesion", "PI-RADS 4 left PZ", ()),
        ("lesion", "Target", ("1234", "49755003")),
        ("inner", "Anterior fibromuscular stroma of prostate", ("41216001",)),
        ("pz", "Segment 2", ("279706003",)),
        ("tz", "central gland", ()),
        ("gland", "WholeGland", ()),
        ("other", "Normal PZ", ()),
        ("other", "Bladder", ()),
        (None, "Thing", ()),
    ],
)
def test_a_segment_is_placed_by_its_codes_and_then_its_label(structure, label, codes):
    assert Segment(label, codes).structure == structure


def slicer_file(path, layers, affine, *segments):
    images = [Volume(layer.astype(np.uint8), affine).to_sitk() for layer in layers]
    image = sitk.Compose(images) if len(images) > 1 else images[0]
    for number, fields in enumerate(segments):
        for key, value in zip(("Name", "Layer", "LabelValue"), fields, strict=True):
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    sitk.WriteImage(image, path)
    return path


def test_slicers_layers_and_names_decide_over_values(small_phantom, tmp_path):
    zones, lesions, affine = small_phantom.zones.array, small_phantom.lesions.array > 0, small_phantom.zones.affine
    segments = ("Prostate", 0, 1), ("Transition zone", 1, 1), ("Index lesion", 2, 4)
    path = slicer_file(tmp_path / "p.seg.nrrd", [zones > 0, zones == 2, 4 * lesions], affine, *segments)
    assert named_kinds(path) == list(MaskKind)
    np.testing.assert_array_equal(read_zones(path, small_phantom.zones.grid, (2, 1)).array, zones)
    np.testing.assert_array_equal(read_mask_on(path, small_phantom.zones.grid, MaskKind.LESIONS).array, lesions)


def test_a_lesion_painted_over_the_prostate_leaves_no_hole_and_makes_no_zone(small_phantom, tmp_path):
    gland, grid = small_phantom.zones.array > 0, small_phantom.zones.grid
    labels = np.where(small_phantom.lesions.array, 2, gland)
    path = slicer_file(tmp_path / "p.seg.nrrd", [labels], grid.affine, ("Prostate", 0, 1), ("Lesion", 0, 2))
    assert named_kinds(path) == [MaskKind.GLAND, MaskKind.LESIONS]
    np.testing.assert_array_equal(read_mask_on(path, grid, MaskKind.GLAND).array, gland)
    slicer_file(path, [labels], grid.affine, ("Prostate", 0, 1), ("Spot", 0, 2))
    with pytest.raises(InputError, match="“Spot”"):
        read_mask_on(path, grid, MaskKind.LESIONS)


def test_our_own_seg_and_rtstruct_read_back_as_the_masks(small_phantom, phantom_table, zonehop, tmp_path):
    given = {role: phantom_table.with_name(f"p0_{role}.nii.gz") for role in ("zones", "lesions")}
    result = segment(write_study(small_phantom, tmp_path / "study"), **given)
    folder = result.save(tmp_path / "out", rtstruct=True)
    for name in ("seg.dcm", "rtstruct.dcm"):
        for kind in MaskKind:
            expected = np.minimum(load(folder / f"{kind}.nii.gz"), 1 + (kind == MaskKind.ZONES))
            np.testing.assert_array_equal(read_mask_on(folder / name, result.gland.grid, kind).array, expected)
    run = zonehop("evaluate", folder / "zones.nii.gz", folder / "rtstruct.dcm", "-o", tmp_path / "scores")
    assert run.out.count(": Dice 1.000") == 3


def test_a_scan_is_no_mask(zonehop, small_phantom, tmp_path):
    t2 = save(Volume(small_phantom.t2.array.astype(np.int16), small_phantom.t2.affine), tmp_path / "t2.nii.gz")
    (tmp_path / "swapped.csv").write_text(f"case,t2,gland\na,{save(small_phantom.zones, tmp_path / 'z.nii.gz')},{t2}\n")
    assert "a scan, not a mask" in zonehop("train", "anatomy", tmp_path / "swapped.csv", "-o", tmp_path / "m.pt").err
    assert "a scan, not a mask" in zonehop("evaluate", t2, tmp_path / "z.nii.gz", "-o", tmp_path / "out").err
