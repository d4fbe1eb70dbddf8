import os
import subprocess
import sys
from pathlib import Path

import monai.bundle
import numpy as np
import pytest
from support import load

from zonehop import bundle, segment
from zonehop.networks.pshop import Cascade

CONFIGS = bundle.ROOT / "configs"
REPOSITORY = Path(__file__).parents[2]


def test_every_interface_gives_the_same_voxels(zonehop, phantom_case, tmp_path):
    command = [sys.executable, "-m", "monai.bundle", "run", "--config_file", "bundle/configs/inference.yaml"]
    options = ["--dataset_dir", phantom_case.t2.parent, "--output_dir", tmp_path / "bundle"]
    subprocess.run([*command, *options], cwd=REPOSITORY, check=True)
    zonehop("segment", phantom_case.t2, "-o", tmp_path / "cli")
    expected = segment(phantom_case.t2).zones.array
    assert set(np.unique(expected)) == {0, 1, 2}
    for interface in ("bundle", "cli"):
        np.testing.assert_array_equal(load(tmp_path / interface / "phantom_t2/zones.nii.gz"), expected)
        assert (tmp_path / interface / "summary.csv").is_file()


@pytest.mark.usefixtures("quick_presets")
def test_the_training_config_runs(phantom_table, tmp_path):
    monai.bundle.run(config_file=str(CONFIGS / "train.yaml"), dataset_dir=str(phantom_table), output_dir=str(tmp_path))
    assert Cascade.load(tmp_path / "model.pt").trained_on.startswith("4 T2 scans")


def test_the_metadata_fits_monais_schema(data):
    schema = data / "bundle-metadata-schema.json"
    assert monai.bundle.verify_metadata(str(CONFIGS / "metadata.json"), str(schema), create_dir=False) is None


def test_installed_from_a_git_url_it_segments_outside_the_checkout(phantom_case, tmp_path):
    if not (REPOSITORY / ".git").exists():
        pytest.skip("this is not a git checkout")
    site = tmp_path / "site"
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
    ]
    subprocess.run([*pip, site, f"git+{REPOSITORY.as_uri()}"], check=True)
    assert {path.name.split("-")[0] for path in site.iterdir()} <= {"bin", "zonehop"}
    code = "import zonehop.bundle, zonehop.scripts.cli as cli; print(zonehop.bundle.ROOT); cli.main()"
    run = subprocess.run(
        [sys.executable, "-c", code, "segment", phantom_case.t2, "-o", "out"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert run.stdout.startswith(str(site))
    assert load(tmp_path / "out/phantom_t2/zones.nii.gz").max() == 2


@pytest.mark.parametrize("override", [{"mirror": False}, {"preprocessings#default#intensity#0#sigma_mm": 6}])
def test_any_key_can_be_overridden_and_a_rerun_notices(override, phantom_table, tmp_path):
    files = {role: str(phantom_table.with_name(f"p0_{role}.nii.gz")) for role in ("t2", "adc", "dwi")}
    options = {"dataset_dir": files.pop("t2"), "lesion_models": "starter", "output_dir": str(tmp_path), **files}
    maps = []
    for changes in ({}, override):
        monai.bundle.run(config_file=str(CONFIGS / "inference.yaml"), **options, **changes)
        maps.append(load(tmp_path / "p0_t2/lesion_probability.nii.gz"))
    assert not np.array_equal(*maps)
