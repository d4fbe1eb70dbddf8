"""The exported application under the real SDK, and the exported bundle where zonehop is not installed."""

import json
import os
import subprocess

import numpy as np
import pydicom
import pytest
from support import load

from benchmarks.picai_reference import write_stand_ins
from zonehop import segment
from zonehop.scripts.hosts.export import export


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return export("deploy", tmp_path_factory.mktemp("deploy") / "app", None, "starter", "4")[0]


@pytest.fixture(scope="module")
def python(deploy_python, tmp_path_factory):
    """As docs/hosts.md says to run it."""
    [runtime] = deploy_python.parents[1].glob("lib/*/site-packages/nvidia/cu13/lib")

    def run(*arguments):
        command = ["sh", "-c", 'ulimit -s 32768 && exec "$@"', "sh", deploy_python, *arguments]
        environment = os.environ | {"LD_LIBRARY_PATH": str(runtime)}
        return subprocess.run(
            command, env=environment, cwd=tmp_path_factory.mktemp("cwd"), capture_output=True, text=True
        )

    return run


def test_a_whole_study_gives_the_command_lines_results(python, app, data, tmp_path):
    study = data / "dicom/ProstateX-0000"
    run = python(app, "-i", study, "-o", tmp_path)
    assert run.returncode == 0, run.stderr[-3000:]
    expected = segment(study, lesion_models="starter")
    folder = tmp_path / expected.report["case"]
    np.testing.assert_array_equal(load(folder / "zones.nii.gz"), expected.zones.array)
    np.testing.assert_array_equal(load(folder / "lesions.nii.gz"), expected.lesions.array)
    assert [pydicom.dcmread(folder / name).Modality for name in ("seg.dcm", "sr.dcm")] == ["SEG", "SR"]
    assert "not validated" in (folder / "report.html").read_text()


def test_an_app_with_picais_detector_needs_nothing_else(python, data, tmp_path):
    study, models = data / "dicom/ProstateX-0008", write_stand_ins(tmp_path / "clone")
    run = python(export("deploy", tmp_path / "app", None, models, "4")[0], "-i", study, "-o", tmp_path / "out")
    assert run.returncode == 0, run.stderr[-3000:]
    expected = segment(study, lesion_models=models)
    found = load(tmp_path / "out" / expected.report["case"] / "lesion_probability.nii.gz")
    np.testing.assert_allclose(found, expected.lesion_probability.array, atol=0.005)


def test_a_study_without_a_t2_ends_in_failure(python, app, data, tmp_path):
    run = python(app, "-i", data / "dicom/QIN-001", "-o", tmp_path)
    assert (run.returncode, "no axial T2" in run.stderr) == (2, True)


def test_the_exported_bundle_runs_where_zonehop_is_not_installed(python, phantom_case, tmp_path):
    assert python("-c", "import zonehop").returncode == 1
    folder, _ = export("bundle", tmp_path / "zonehop_bundle", None, "starter", "4")
    options = ("--dataset_dir", phantom_case.t2.parent, "--output_dir", tmp_path)
    run = python("-m", "monai.bundle", "run", "--config_file", folder / "configs/inference.json", *options)
    assert run.returncode == 0, run.stderr[-3000:]
    expected = segment(phantom_case.t2.parent, lesion_models="starter")
    np.testing.assert_array_equal(load(tmp_path / "phantom_t2/lesions.nii.gz"), expected.lesions.array)


# Runs `monai-deploy` with Docker replaced by a function that keeps the build context.
WITHOUT_DOCKER = """
import shutil, sys
from holoscan_cli.common import dockerutils
kept = sys.argv.pop(1)
dockerutils.image_exists = lambda *_: True
dockerutils.create_and_get_builder = lambda *_: "none"
dockerutils.build_docker_image = lambda **build: shutil.copytree(build["context_path"], kept)
from holoscan_cli.__main__ import main
sys.argv[0] = "monai-deploy"
main()
"""


def test_packaging_goes_as_far_as_docker(python, app, tmp_path):
    images = dict.fromkeys(("dgpu", "igpu"), "base:0")
    builders = {gpu: {"x64-workstation": "builder:0"} for gpu in ("dgpu", "igpu", "cpu")}
    holoscan = {"wheel-version": "4.2.0", "debian-version": "4.2.0", "base-images": images, "build-images": builders}
    probes = dict.fromkeys(("linux/amd64", "linux/arm64"), "probe")
    (tmp_path / "sources.json").write_text(json.dumps({"4.2.0": {"holoscan": holoscan, "health-probes": probes}}))
    arguments = ("package", app, "-c", app / "app.yaml", "-t", "zonehop:0.2.0", "--platform", "x86_64")
    run = python("-c", WITHOUT_DOCKER, tmp_path / "context", *arguments, "--source", tmp_path / "sources.json")
    assert run.returncode == 0, run.stderr[-3000:]
    assert "requirements.txt" in (tmp_path / "context/Dockerfile").read_text()
    assert "xgboost" in (tmp_path / "context/pip/requirements.txt").read_text()
    assert json.loads((tmp_path / "context/map/pkg.json").read_text())["resources"]["gpu"] == 0
    assert (tmp_path / "context/app/models/model.pt").exists()
