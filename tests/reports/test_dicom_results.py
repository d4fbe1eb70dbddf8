import json
from dataclasses import replace

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_support import T2, enhanced, slices_of, write, write_study
from matplotlib.path import Path as Polygon
from scipy import ndimage
from support import load, oblique_affine, report_of, restored

from zonehop import segment
from zonehop.reports.dicom.context import item
from zonehop.reports.outlines import keyhole_outlines
from zonehop.reports.result import result_files
from zonehop.reports.viewer import rgb
from zonehop.studies.image_files import read_image_file
from zonehop.studies.labels import MaskKind
from zonehop.studies.masks import read_mask_on
from zonehop.studies.volume import LPS_TO_RAS, Volume


def in_each_frame(slices):
    """An enhanced file with its geometry where Siemens XA and Philips put it. Its first frame is a localizer."""
    [dataset] = enhanced([slices[0], *slices])
    for keyword in ("PixelMeasuresSequence", "PlaneOrientationSequence"):
        group = dataset.SharedFunctionalGroupsSequence[0].pop(keyword)
        for frame in dataset.PerFrameFunctionalGroupsSequence:
            frame[keyword] = group
    localizer = dataset.PerFrameFunctionalGroupsSequence[0]
    localizer.add_new("PlaneOrientationSequence", "SQ", [item(ImageOrientationPatient=[0, 1, 0, 0, 0, -1])])
    return [dataset]


@pytest.fixture(scope="module")
def results(phantom, tmp_path_factory):
    root = tmp_path_factory.mktemp("dicom")
    oblique = Volume(phantom.t2.array[:, 10:], oblique_affine(spacing=phantom.t2.grid.spacing_mm))
    reverse = slices_of(restored(oblique, (0, 1, 2), (0, 0, 1)), 4, **T2)
    for path in write(reverse, root / "reversed").iterdir():
        path.write_bytes(path.read_bytes()[132:])  # no preamble
    studies = {
        "lesions": segment(write_study(phantom, root / "lesions"), lesion_models="starter", psa=7.7),
        "reversed": segment(root / "reversed"),
        "enhanced": segment(write(enhanced(reverse), root / "enhanced")),
        "parts": segment(write([*in_each_frame(reverse[1::2]), *in_each_frame(reverse[::2])], root / "parts")),
    }
    return {name: result.save(root / "out", rtstruct=True) for name, result in studies.items()}


def masks_in(folder):
    zones, lesions = load(folder / "zones.nii.gz"), report_of(folder)["lesions"] or ()
    return [zones > 0, zones == 1, zones == 2, *(load(folder / "lesions.nii.gz") == one["number"] for one in lesions)]


@pytest.mark.parametrize("name", ["lesions", "reversed", "enhanced", "parts"])
def test_dcmqi_reads_back_the_nifti_masks(name, results, tool, tmp_path):
    folder = results[name]
    tool("segimage2itkimage", "--inputDICOM", folder / "seg.dcm", "--outputDirectory", tmp_path, "-t", "nrrd")
    grid = read_image_file(folder / "zones.nii.gz").grid
    segments = [Volume.from_sitk(sitk.ReadImage(path)) for path in sorted(tmp_path.glob("*.nrrd"))]
    assert len(segments) >= 5 if name == "lesions" else len(segments) == 3
    for segment_, mask in zip(segments, masks_in(folder), strict=True):
        np.testing.assert_array_equal(segment_.resampled(grid, nearest=True).array > 0, mask)
    np.testing.assert_array_equal(
        read_mask_on(folder / "seg.dcm", grid, MaskKind.ZONES).array, load(folder / "zones.nii.gz")
    )


@pytest.mark.parametrize("name", ["lesions", "reversed", "enhanced", "parts"])
@pytest.mark.parametrize("file", ["seg.dcm", "sr.dcm", "rtstruct.dcm", "key-00.dcm"])
def test_dciodvfy_finds_no_error(name, file, results, tool):
    verdict = tool("dciodvfy", results[name] / file, check=False).splitlines()
    assert {"Segmentation", "ComprehensiveSR", "RTStructureSet", "SCImage"} & set(verdict)
    assert [line for line in verdict if line.startswith("Error")] == []
    assert "research use only" in pydicom.dcmread(results[name] / file).SeriesDescription


def test_the_measurement_report_holds_the_reports_figures(results, tool, tmp_path):
    folder, report = results["lesions"], report_of(results["lesions"])
    assert "not validated" in tool("dsrdump", "+Pl", folder / "sr.dcm")
    tool("tid1500reader", "--inputDICOM", folder / "sr.dcm", "--outputMetadata", tmp_path / "sr.json")
    groups = {
        group["TrackingIdentifier"]: {
            item.get("derivationModifier", item["quantity"])["CodeValue"]: float(item["value"])
            for item in group["measurementItems"]
        }
        for group in json.loads((tmp_path / "sr.json").read_text())["Measurements"]
    }
    columns = list(groups["Prostate"])  # 3D Slicer fills its table by position
    assert all(list(group) == columns[: len(group)] for group in groups.values())
    assert "Certainty" not in tool("dsrdump", folder / "sr.dcm")
    assert groups["Prostate"]["15325-4"] == report["psa_density"]
    assert groups["Peripheral zone"]["118565006"] == report["volumes_ml"]["pz"]
    assert groups["Lesion 2"]["103339001"] == report["lesions"][1]["axial_diameter_mm"]
    assert groups["Lesion 1"]["130558"] == report["lesions"][0]["capsule_contact_mm"]
    assert groups["Lesion 1"]["371890005"] == report["lesions"][0]["adc"]["p10"]
    assert groups["Transition zone"]["373099004"] == report["adc"]["tz"]["median"]
    assert groups["Prostate"]["121221"] == report["ellipsoid_volume_ml"]
    assert report["lesions"][0]["sectors"][0]["code"] in tool("dsrdump", "+Pc", folder / "sr.dcm")


@pytest.mark.parametrize("name", ["lesions", "reversed"])
def test_the_contours_fill_to_the_masks(name, results):
    grid = read_image_file(results[name] / "zones.nii.gz").grid
    pixels = np.argwhere(np.ones(grid.shape[:2]))
    for structure, mask in zip(
        pydicom.dcmread(results[name] / "rtstruct.dcm").ROIContourSequence, masks_in(results[name]), strict=True
    ):
        filled = np.zeros(grid.shape, bool)
        for contour in structure.ContourSequence:
            points = grid.to_index(np.reshape(contour.ContourData, (-1, 3)) @ LPS_TO_RAS[:3, :3])
            filled[..., round(points[0, 2])] ^= Polygon(points[:, :2]).contains_points(pixels).reshape(grid.shape[:2])
        np.testing.assert_array_equal(filled, mask)


@pytest.mark.parametrize("name", ["reversed", "enhanced", "parts"])
def test_each_plane_refers_to_the_frame_that_it_lies_on(name, results):
    headers = [pydicom.dcmread(path, force=True) for path in (results[name].parents[1] / name).iterdir()]
    sources = {one.SOPInstanceUID: one for one in headers}

    def position_of(reference):
        source = sources[reference.ReferencedSOPInstanceUID]
        if number := reference.get("ReferencedFrameNumber"):
            source = source.PerFrameFunctionalGroupsSequence[number - 1].PlanePositionSequence[0]
        return source.ImagePositionPatient

    seg = highdicom.seg.segread(results[name] / "seg.dcm")
    assert seg.get_volume().array.sum() == sum(mask.sum() for mask in masks_in(results[name]))
    for frame in seg.PerFrameFunctionalGroupsSequence:
        reference = frame.DerivationImageSequence[0].SourceImageSequence[0]
        assert frame.PlanePositionSequence[0].ImagePositionPatient == position_of(reference)
    orientation = seg.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0].ImageOrientationPatient
    for contour in pydicom.dcmread(results[name] / "rtstruct.dcm").ROIContourSequence[0].ContourSequence:
        offset = np.subtract(contour.ContourData[:3], position_of(contour.ContourImageSequence[0]))
        assert offset @ np.cross(orientation[:3], orientation[3:]) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_keyhole_contours_fill_to_a_mask_with_holes_and_islands(seed):
    plane = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(40, 30)), 1) > -0.15
    assert (ndimage.binary_fill_holes(plane) != plane).any()
    pixels = np.argwhere(np.ones(plane.shape))
    covered = sum(Polygon(line).contains_points(pixels).astype(int) for line in keyhole_outlines(plane))
    np.testing.assert_array_equal(covered.reshape(plane.shape), plane)


def test_the_key_images_are_one_series_with_a_picture_for_each_lesion(results):
    folder = results["lesions"]
    images, seg = list(map(pydicom.dcmread, sorted(folder.glob("key-*.dcm")))), pydicom.dcmread(folder / "seg.dcm")
    assert [image.InstanceNumber for image in images] == list(range(1, len(report_of(folder)["lesions"]) + 2))
    assert len({image.SeriesInstanceUID for image in images}) == 1
    assert {(image.StudyInstanceUID, str(image.PatientName), image.Manufacturer) for image in images} == {
        (seg.StudyInstanceUID, "Müller^Jürgen", "zonehop")
    }
    assert len({image.pixel_array[:384].tobytes() for image in images}) == len(images)
    assert all((image.pixel_array == rgb("lesions")).all(axis=2).sum() > 10 for image in images[1:])


def test_a_figure_without_a_column_goes_into_the_comment(small_phantom, tool, tmp_path):
    masks = small_phantom.save(tmp_path, "masks")
    result = segment(write_study(small_phantom, tmp_path / "study"), zones=masks.zones, lesions=masks.lesions)
    first, *others = result.findings.lesions
    findings = result.findings.but(lesions=(first.but(adc=None), *others))  # as if it lay outside the map
    (tmp_path / "sr.dcm").write_bytes(result_files(replace(result, findings=findings), rtstruct=False)[1]["sr.dcm"])
    group = highdicom.sr.srread(tmp_path / "sr.dcm").content.get_volumetric_roi_measurement_groups()[3]
    assert [one.name.meaning for one in group.get_measurements()] == ["Volume"]
    assert f"Long axis: {first.axial_diameter_mm:g} " in tool("dsrdump", "+Pl", tmp_path / "sr.dcm")
