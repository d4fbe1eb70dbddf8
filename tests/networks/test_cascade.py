import copy
import json
import pickle

import pytest
import torch
from monai.networks.utils import copy_model_state

from zonehop import bundle
from zonehop.networks.pshop import Cascade
from zonehop.networks.pshop.trees import bytes_to_tensor, tensor_to_bytes
from zonehop.networks.stages.poses import Pose
from zonehop.studies.errors import InputError
from zonehop.transforms.metatensors import lattice_of
from zonehop.workflows.judged_outlines import judges_of

SHIPPED = bundle.ROOT / "models" / "model.pt"


@pytest.fixture(scope="module")
def network():
    return Cascade.load(SHIPPED)


@pytest.fixture(scope="module")
def scan(phantom):
    return bundle.parse("inference").get_parsed_content("preprocessing")({"image": phantom.t2})["image"][None]


def test_saving_loading_and_copying_change_nothing(network, scan, tmp_path):
    network.save(tmp_path / "model.pt")
    expected = network(scan).as_tensor()
    assert expected[0, 1:].max() > 0.9
    for twin in (
        Cascade.load(tmp_path / "model.pt"),
        copy.deepcopy(network),
        pickle.loads(pickle.dumps(network)),
    ):
        assert twin.settings == network.settings
        assert torch.equal(twin(scan).as_tensor(), expected)


def test_the_number_of_threads_changes_no_bit(phantom):
    steps, threads, results = bundle.parse("inference").get_parsed_content("anatomy"), torch.get_num_threads(), []
    for count in (1, 5):
        torch.set_num_threads(count)
        results.append(steps.infer({"image": phantom.t2})["pred"])
    torch.set_num_threads(threads)
    assert torch.equal(*results)


def test_the_shipped_model_is_small_and_has_no_gradients(network):
    assert SHIPPED.stat().st_size <= 10_000_000
    assert not list(network.parameters())


def test_a_model_without_judges_is_lent_the_shipped_models(network):
    torch.testing.assert_close(judges_of(Cascade()).state_dict(), network.judges.state_dict(), rtol=0, atol=0)


def test_a_network_without_trees_refuses_whichever_loader_built_it(network, scan):
    state = network.state_dict()
    by_shape, lenient = Cascade(), Cascade()
    copy_model_state(by_shape, state)
    lenient.load_state_dict({k: v for k, v in state.items() if "zones.finders" not in k}, strict=False)
    for hollow in (Cascade(), by_shape, lenient):
        with pytest.raises(InputError, match="no trees"):
            hollow(scan)


def test_a_later_format_is_refused(network, tmp_path):
    state = network.state_dict()
    header = json.loads(tensor_to_bytes(state["_extra_state"])) | {"format_version": 99}
    torch.save({**state, "_extra_state": bytes_to_tensor(json.dumps(header).encode())}, tmp_path / "model.pt")
    with pytest.raises(InputError, match="format version 99"):
        Cascade.load(tmp_path / "model.pt")


def test_loading_runs_no_pickled_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"_extra_state": Payload()}, tmp_path / "model.pt")
    with pytest.raises(InputError, match="not a zonehop anatomy model"):
        Cascade.load(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


def test_the_outliner_picks_the_gland_from_among_wrong_places(network, scan):
    image, lattice, stage = scan[0].as_tensor(), lattice_of(scan), network.stage("gland")
    right = Pose.of(1 - network(scan).as_tensor()[0, 0], lattice)
    wrong = [Pose(right.centre_mm + shift_mm, right.spread_mm) for shift_mm in ((55, 0, 0), (0, -55, 0))]
    among, alone, without = (
        stage.find_gland(image, lattice, poses).probability for poses in ([wrong[0], right, wrong[1]], [right], wrong)
    )
    assert torch.equal(among, alone)
    assert not torch.equal(among, without)


def test_a_model_with_one_flipped_bit_is_refused(tmp_path):
    content = bytearray(SHIPPED.read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / "model.pt").write_bytes(content)
    with pytest.raises(InputError, match="fails its checksum"):
        Cascade.load(tmp_path / "model.pt")
