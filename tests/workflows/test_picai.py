"""PI-CAI's detector, with narrow random networks in place of the published ones."""

import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from scipy import ndimage
from support import load, oblique_affine, report_of, restored

from benchmarks.picai_reference import Reference, reference_candidates, write_stand_ins
from zonehop import InputError, bundle
from zonehop.networks.picai import files, network
from zonehop.scripts.hosts.export import export
from zonehop.studies.morphology import distances_mm
from zonehop.studies.study import coverage
from zonehop.studies.volume import Grid, Volume
from zonehop.transforms import PicaiInputd
from zonehop.transforms.metatensors import grid_of, to_volumes
from zonehop.workflows.lesion_sources import Candidates


@pytest.fixture(scope="module")
def scans(small_phantom):
    """In axial DICOM's order, with the diffusion scans on a coarser grid about another centre."""
    t2, adc, dwi = (restored(getattr(small_phantom, name), (0, 1, 2), (1, 1, 0)) for name in ("t2", "adc", "dwi"))
    coarse = Grid((56, 60, 17), t2.affine @ [[1.3, 0, 0, 5], [0, 1.3, 0, 1], [0, 0, 1.2, 0], [0, 0, 0, 1]])
    volumes = {"t2": t2, "adc": adc.resampled(coarse), "dwi": dwi.resampled(coarse)}
    return {name: Volume(volume.array.astype(np.uint16), volume.affine) for name, volume in volumes.items()}


@pytest.fixture(scope="module")
def clone(scans, tmp_path_factory):
    """As the publisher's repository, with the reference's result on its test study."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network, "CHANNELS", (2, 2, 2, 2, 2, 2))
        folder = write_stand_ins(tmp_path_factory.mktemp("picai"))
        expected = Reference(folder)([scan.to_sitk() for scan in scans.values()])
        volumes = {files.TEST_STUDY[role]: scan for role, scan in scans.items()} | {"expected.mha": expected}
        volumes[files.TEST_RESULT] = Volume(reference_candidates(expected), expected.affine)
        for name, volume in volumes.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            sitk.WriteImage(volume.to_sitk(), folder / name)
        yield folder


@pytest.fixture
def served(clone, tmp_path, monkeypatch):
    """A copy of the clone on 127.0.0.1 in the publisher's place, and a function that pins its present files."""
    folder = shutil.copytree(clone, tmp_path / "served")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setattr(files, "ADDRESS", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("ZONEHOP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def pin():
        for name in files.SHA256:
            monkeypatch.setitem(files.SHA256, name, hashlib.sha256((folder / name).read_bytes()).hexdigest())

    pin()
    yield folder, pin
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(("bfloat16", "order", "limit"), [(False, (2, 0, 1), 0.001), (True, (0, 1, 2), 0.02)])
def test_the_probabilities_are_the_references_in_any_axis_order(bfloat16, order, limit, clone, scans):
    stored = {name: restored(scan, order, (1, 0, 1)) for name, scan in scans.items()}
    [found] = to_volumes(bundle.load_steps("picai_steps", models=clone, bfloat16=bfloat16)(stored)["pred"])
    expected = load(clone / "expected.mha")
    assert expected.std() > 5 * 0.001
    np.testing.assert_allclose(found.resampled(scans["t2"].grid, nearest=True).array, expected, atol=limit)


@pytest.mark.parametrize("seed", range(8))
def test_the_candidates_are_the_references(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(40, 36, 10)), 1 + seed / 4)
    probability = Volume((np.exp(2 * (field - field.max()) / field.std())).astype(np.float32), oblique_affine(seed))
    ours = Candidates(dynamic=True, threshold=0, min_volume_ml=0).detections(probability)
    np.testing.assert_array_equal(ours, reference_candidates(probability))


def test_the_crop_moves_only_where_it_would_cut_the_gland():
    scan = Volume(np.random.default_rng(0).random((80, 80, 30), np.float32), np.diag([-3.0, -3, 3, 1]))

    def window(box):
        gland = Volume(np.zeros(scan.grid.shape, np.uint8), scan.affine)
        gland.array[box] = 1
        grid = grid_of(PicaiInputd(["t2"])({"t2": scan.to_metatensor(), "gland": gland.to_metatensor()})["image"])
        assert coverage(grid, gland) == 1
        return scan.grid.to_index(grid.corners_mm().mean(axis=0))

    np.testing.assert_allclose(window(np.s_[20:35, 40:55, 6:18]), (40, 40, 14.5), atol=0.1)
    np.testing.assert_allclose(window(np.s_[20:35, 40:55, 14:28]), (27, 47, 19.5), atol=0.1)


def test_the_models_are_fetched_checked_and_used(zonehop, served, small_phantom, tmp_path):
    case = small_phantom.save(tmp_path / "in", "p")
    command = ("segment", case.t2.parent, "--zones", case.zones, "--lesion-models", "picai", "-o", tmp_path / "out")
    assert "run `zonehop models get picai`" in zonehop(*command).err
    assert "not here" in zonehop("models").out
    fetched = zonehop("models", "get", "picai")
    assert (fetched.status, "CC BY-NC" in fetched.out, "self-check passed" in fetched.out) == (0, True, True)
    shutil.rmtree(served[0])
    assert "already" in zonehop("models", "get", "picai").out
    assert zonehop(*command).status == 0
    report, probability = report_of(tmp_path / "out/p_t2"), load(tmp_path / "out/p_t2/lesion_probability.nii.gz")
    assert "PROSTATEx" in report["models"]["lesions"]["trained_on"]
    assert report["lesion_score"] == report["lesions"][0]["probability"] == pytest.approx(probability.max(), abs=0.005)
    assert 3 < distances_mm(probability > 0, small_phantom.zones.array > 0, (1.5, 1.5, 3)).max() <= 5


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("cut", "SHA-256"), ("other", "SHA-256"), ("missing", "HTTP 404"), ("score", "self-check failed")],
)
def test_a_bad_download_leaves_nothing_and_says_why(fault, cause, zonehop, served, tmp_path):
    folder, pin = served
    weights = folder / files.WEIGHTS[2]
    if fault == "score":
        result = sitk.ReadImage(folder / files.TEST_RESULT)
        sitk.WriteImage(result + 0.06 * sitk.Cast(result > 0, result.GetPixelID()), folder / files.TEST_RESULT)
        pin()
    elif fault == "missing":
        weights.unlink()
    else:
        weights.write_bytes(weights.read_bytes()[:-100] if fault == "cut" else (folder / files.WEIGHTS[0]).read_bytes())
    run = zonehop("models", "get", "picai")
    assert (run.status, cause in run.err) == (2, True)
    assert [path for path in (tmp_path / "cache").rglob("*") if path.suffix != ".lock"] == []


def test_an_export_carries_the_weights_and_says_that_they_are_not_the_published_ones(clone, tmp_path):
    [app] = export("deploy", tmp_path / "app", None, clone, "4", threshold=0.3)
    detector = bundle.parse("inference", root=app, bundle_root=str(app)).get_parsed_content("detector")
    assert (detector.steps.network.folder, detector.candidates) == (app / "models/lesions", Candidates(True, 0.3))
    assert "not the ones that PI-CAI published" in detector.model.caveat


def test_a_clone_without_sound_weights_is_refused(clone, tmp_path):
    path = shutil.copytree(clone, tmp_path / "clone") / files.WEIGHTS[4]
    for spoil, cause in (
        (lambda: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"),
        (lambda: torch.save({"model_state_dict": tmp_path}, path), "more than weights"),
        (lambda: torch.save({"model_state_dict": {}}, path), "does not hold PI-CAI's U-Net"),
        (path.unlink, "does not exist"),
    ):
        spoil()
        with pytest.raises(InputError, match=cause):
            network.PicaiEnsemble(tmp_path / "clone")
