"""Someone's own nnU-Net: the starter's weights under other plans, beside nnU-Net's own predictor."""

import json
import shutil

import numpy as np
import pytest
import torch
from nnunetv2.imageio.simpleitk_reader_writer import SimpleITKIO
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

from zonehop import InputError, bundle, segment
from zonehop.networks.nnunet import OwnNetwork
from zonehop.networks.nnunet.folders import RESULTS
from zonehop.scripts.hosts.export import export
from zonehop.studies.members import PZ_ADC_DWI, PZ_ALL, TZ_T2
from zonehop.studies.synthetic.phantom import make_phantom
from zonehop.workflows.segment import load_pipeline


def foreign(results, member=PZ_ALL, configuration=(), **description):
    """With no record of ours, and with plans that resample and transpose."""
    folder = shutil.copytree(
        bundle.ROOT / "models/starter" / member.dataset / RESULTS, results / "Dataset007" / RESULTS
    )
    dataset, plans = (json.loads((folder / name).read_text()) for name in ("dataset.json", "plans.json"))
    del dataset["zonehop"]
    plans |= {"transpose_forward": [0, 2, 1], "transpose_backward": [0, 2, 1]}
    plans["configurations"]["3d_fullres"] |= {"spacing": [2.5, 2.0, 2.2], **dict(configuration)}
    (folder / "dataset.json").write_text(json.dumps(dataset | description))
    (folder / "plans.json").write_text(json.dumps(plans))
    return folder


def stock_probability(folder, *paths):
    predictor = nnUNetPredictor(device=torch.device("cpu"), allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(str(folder), "all")
    images, properties = SimpleITKIO().read_images(list(map(str, paths)))
    return predictor.predict_single_npy_array(images, properties, save_or_return_probabilities=True)[1][1].T


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return make_phantom(3, (48, 44, 20), (1.4, 1.5, 3.0)).save(tmp_path_factory.mktemp("own"), "p")


@pytest.mark.parametrize(("names", "channels"), [(("HBV", "t2w", "CT"), None), (("a", "b", "c"), "dwi,t2,adc")])
def test_lesions_are_nnunets_own(names, channels, case, tmp_path):
    folder = foreign(tmp_path, channel_names=dict(enumerate(names)))
    pipeline = load_pipeline(lesion_models=tmp_path, lesion_channels=channels, bfloat16=False, register=False)
    result = pipeline(case.with_masks(["zones"]))
    gland, expected = result.gland.array > 0, stock_probability(folder, case.dwi, case.t2, case.adc)
    assert expected[gland].std() > 0.1 * expected[gland].mean()
    np.testing.assert_allclose(result.lesion_probability.array[gland], expected[gland], rtol=0.01)
    assert not result.lesion_probability.array[0, 0].any()


def test_a_gland_model_gives_the_anatomy(case, tmp_path):
    folder = foreign(tmp_path, TZ_T2, channel_names={"0": "MRI"}, labels={"background": 0, "prostate": 1})
    gland = bundle.load_steps("own_zone_steps", zone_models=folder, bfloat16=False)({"image": case.t2})["pred"][0]
    expected = stock_probability(folder, case.t2)
    assert (expected > 0.5).any()
    np.testing.assert_array_equal(
        gland.numpy()[abs(expected - 0.5) > 0.01], (expected > 0.5)[abs(expected - 0.5) > 0.01]
    )


def test_an_anatomy_model_gets_the_adc_that_it_takes(case, tmp_path):
    folder = foreign(tmp_path, PZ_ADC_DWI, channel_names={"0": "T2", "1": "ADC"}, labels={"background": 0, "gland": 1})
    with pytest.raises(InputError, match="has no ADC"):
        segment(case.t2, zone_models=folder)
    # With an ADC it runs. These weights find lesions, so the judges refuse what it calls a gland.
    with pytest.raises(InputError, match="shows no prostate"):
        segment(case.t2, adc=case.dwi, zone_models=folder)


@pytest.mark.parametrize(
    ("labels", "finds", "expected"),
    [
        ({"TZ": 1, "peripheral_zone": 2}, "anatomy", [0.1, 0.6, 0.3]),
        ({"prostate": 1, "tumour": 2}, "lesions", [0.6]),
        ({"GG2": 1, "GG3": 2}, "lesions", [0.9]),
    ],
)
def test_labels_go_by_their_names(labels, finds, expected, tmp_path):
    path = foreign(tmp_path, labels={"background": 0, **labels}) / "fold_all/checkpoint_final.pth"
    checkpoint = torch.load(path)
    weights = checkpoint["network_weights"]
    weights |= {name: tensor[[0, 1, 1]] for name, tensor in weights.items() if "seg_layers" in name}
    torch.save(checkpoint, path)
    assert OwnNetwork(tmp_path, finds).chosen(torch.tensor([0.1, 0.3, 0.6])).tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"channel_names": dict(enumerate("abc"))}, {}, "say so with --lesion-channels"),
        ({}, {"lesion_channels": "t2,adc"}, "name each of those in order"),
        ({"labels": {"background": 0, "prostate": 1}}, {}, "marks prostate"),
        ({"configuration": {"resampling_fn_data": "deepcopy"}}, {}, "not one of nnU-Net's own"),
        ({"configuration": {"previous_stage": "3d_lowres"}}, {}, "cascade"),
    ],
)
def test_what_cannot_be_used_is_refused(change, options, cause, case, tmp_path):
    with pytest.raises(InputError, match=cause):
        segment(case.t2, lesion_models=foreign(tmp_path, **change), **options)


def test_an_export_remembers_the_channels(tmp_path):
    folder = foreign(tmp_path / "results", channel_names=dict(enumerate("abc")))
    [app] = export("label", tmp_path / "app", None, folder, "4", lesion_channels="adc,t2,dwi")
    network = bundle.parse("inference", root=app, bundle_root=str(app)).get_parsed_content("own_lesion_network")
    assert network.inputs == ("adc", "t2", "dwi")
