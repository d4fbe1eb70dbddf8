import json
import pickle
import zipfile

import monai
import numpy as np
import pytest
import torch
from monai.bundle import ConfigWorkflow

from zonehop import bundle, segment, transforms
from zonehop.networks.pshop import Cascade
from zonehop.scripts.hosts.export import export
from zonehop.transforms.metatensors import grid_of

CONFIGS = bundle.ROOT / "configs"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return export("bundle", tmp_path_factory.mktemp("zoo") / "prostate", None, None, "4")[0]


@pytest.mark.parametrize(("config", "kind"), [("inference.yaml", "infer"), ("train.yaml", "train")])
def test_the_bundle_properties(config, kind):
    workflow = ConfigWorkflow(str(CONFIGS / config), workflow_type=kind)
    workflow.initialize()
    assert workflow.check_properties() == []


def test_verify_net_in_out():
    files = {"meta_file": str(CONFIGS / "metadata.json"), "config_file": str(CONFIGS / "inference.yaml")}
    assert monai.bundle.verify_net_in_out("network_def", n=4, **files) is None


def test_what_load_returns_segments_a_scan(exported, phantom_case):
    network = monai.bundle.load(exported.name, bundle_dir=exported.parent, workflow_type="inference")
    config = bundle.parse("inference")
    scan = config.get_parsed_content("preprocessing")({"image": phantom_case.t2})["image"]
    zones = transforms.ZonesOnInputGrid()(network(scan[None])[0])
    np.testing.assert_array_equal(zones[0], segment(phantom_case.t2).zones.array)


@pytest.mark.parametrize("use_trace", [True, False])
def test_torchscript_export_refuses(use_trace, exported, tmp_path):
    def export_network(**overrides):
        files = {"config_file": str(exported / "configs/inference.json"), "filepath": str(tmp_path / "model.ts")}
        monai.bundle.ckpt_export(bundle_root=str(exported), use_trace=use_trace, **files, **overrides)

    with pytest.raises((RuntimeError, ValueError), match="cannot be traced" if use_trace else "annotation"):
        export_network()
    assert not (tmp_path / "model.ts").exists()
    # The same call does export an ordinary network, so it is ours that refuses.
    torch.save(torch.nn.Conv3d(1, 3, 1).state_dict(), tmp_path / "plain.pt")
    export_network(network_def="$torch.nn.Conv3d(1, 3, 1)", ckpt_file=str(tmp_path / "plain.pt"))
    assert (tmp_path / "model.ts").exists()


def test_an_export_with_your_own_model(zonehop, tmp_path):
    own = Cascade.load(bundle.ROOT / "models/model.pt")
    own.trained_on = "our own scans"
    own.save(tmp_path / "own.pt")
    command = (
        "export",
        "bundle",
        "-o",
        tmp_path / "ours",
        "--model",
        tmp_path / "own.pt",
        "--lesion-models",
        "starter",
    )
    assert zonehop(*command, "--ensemble", "baseline").status == 0
    with zipfile.ZipFile(tmp_path / "ours.zip") as archive:
        assert b"Apache License" in archive.read("ours/LICENSE")
        assert b"our own scans" in archive.read("ours/docs/README.md")
        assert archive.read("ours/models/model.pt") == (tmp_path / "own.pt").read_bytes()
        assert json.loads(archive.read("ours/configs/inference.json"))["ensemble"] == "baseline"
    assert zonehop(*command).status == 2


@pytest.mark.parametrize("config", ["preprocessing", "lesion_preprocessing"])
def test_preprocessing_is_cached_shared_with_workers_and_inverted(config, phantom_case, phantom):
    preprocessing = bundle.load_steps(config, spacing_mm=1.5)
    sequences = {role: getattr(phantom_case, role) for role in ("t2", "adc", "dwi", "zones")}
    files = {"image": phantom_case.t2} if config == "preprocessing" else sequences
    dataset = monai.data.CacheDataset([files], pickle.loads(pickle.dumps(preprocessing)), progress=False)
    [item] = monai.data.decollate_batch(next(iter(monai.data.DataLoader(dataset, num_workers=1))))
    assert torch.equal(item["image"], preprocessing(files)["image"])
    item["pred"] = item["image"].clone()
    back = monai.transforms.Invertd("pred", dataset.transform, orig_keys="image")(item)["pred"]
    assert grid_of(back).matches(phantom.t2.grid)
