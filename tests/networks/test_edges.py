import torch

from zonehop.networks.pshop.surfaces.edges import EdgeFinder
from zonehop.networks.pshop.surfaces.geometry import DIRECTIONS, VERTICES
from zonehop.networks.pshop.trees import TreeSettings


def profiles(count, seed):
    """A noisy line at the edge: bright above the equator, and dark below it."""
    random = torch.Generator().manual_seed(seed)
    distances = 6 * torch.rand(count, VERTICES, generator=random) - 3
    line = (-((torch.arange(-5, 6) - distances[..., None]) ** 2) / 2).exp() * DIRECTIONS[:, 2:].sign()
    return line + 0.1 * torch.randn(line.shape, generator=random), distances


def test_each_region_learns_its_own_look_and_the_stored_state_is_whole():
    finder, reloaded = EdgeFinder(), EdgeFinder()
    # One stump can learn next to nothing, which leaves the work to the detectors.
    finder.fit(*profiles(30, 0), TreeSettings(rows=1000, trees=1, depth=1, learning_rate=0.1, feature_share=1), 0)
    reloaded.load_state_dict(finder.state_dict())
    features, distances = profiles(5, 1)
    assert (finder(features) - distances)[:, DIRECTIONS[:, 2].abs() > 0.3].abs().mean() < 0.4  # 1.5 by chance
    assert torch.equal(reloaded(features), finder(features))
