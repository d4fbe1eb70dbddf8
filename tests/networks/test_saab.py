import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA

from zonehop.networks.pshop.voxels.encoder import Encoder
from zonehop.networks.pshop.voxels.saab import SaabStatistics, neighbourhoods
from zonehop.networks.pshop.voxels.settings import EncoderSettings
from zonehop.transforms.lattice import blur


def texture(seed):
    return blur(torch.rand(1, 16, 16, 16, generator=torch.Generator().manual_seed(seed)), (0.9, 0.7, 0.5))


@pytest.mark.parametrize("seed", range(3))
def test_saab_is_dc_plus_plain_pca(seed):
    random = np.random.default_rng(seed)
    patches = random.normal(size=(2000, 27)) @ random.normal(size=(27, 27)) + random.normal(size=27)
    statistics = SaabStatistics()
    for part in np.array_split(patches, 3):
        statistics.add(torch.from_numpy(part.T))
    anchors, energies = (tensor.numpy() for tensor in statistics.anchors())

    pca = PCA(26, svd_solver="full").fit(patches - patches.mean(axis=1, keepdims=True))
    variances = np.r_[np.var(27**0.5 * patches.mean(axis=1), ddof=1), pca.explained_variance_]
    np.testing.assert_allclose(anchors @ anchors.T, np.eye(27), atol=1e-5)
    np.testing.assert_allclose(anchors[0], 27**-0.5, rtol=1e-6)
    np.testing.assert_allclose(np.abs((anchors[1:] * pca.components_).sum(axis=1)), 1, atol=1e-5)
    np.testing.assert_allclose(energies, variances / variances.sum(), rtol=1e-4)
    assert statistics.bias == pytest.approx(np.linalg.norm(patches, axis=1).max())


def test_a_neighbourhood_is_the_cube_around_its_voxel():
    volume = texture(0)[0]
    patches = neighbourhoods(volume).unflatten(1, volume.shape)
    assert torch.equal(patches[:, 4, 5, 6], volume[3:6, 4:7, 5:8].flatten())


def test_the_energy_tree_conserves_energy_until_it_is_pruned():
    whole = Encoder(EncoderSettings(hops=2, split_energy=0, keep_energy=0))
    pruned = Encoder(EncoderSettings(hops=2, split_energy=0.02, keep_energy=0.004))
    for encoder in (whole, pruned):
        encoder.fit([texture(0), texture(1)])
    assert [len(hop.energies) for hop in whole.hops] == [27, 27 * 27]
    assert float(whole.hops[1].energies.sum()) == pytest.approx(1, abs=1e-4)
    split = whole.hops[0].energies >= 0.02
    children = whole.hops[1].energies[split[whole.hops[1].parents]]
    torch.testing.assert_close(pruned.hops[1].energies, children[children >= 0.004])


def test_features_are_non_negative_and_halve_with_each_hop():
    encoder = Encoder(EncoderSettings(hops=3))
    encoder.fit([texture(0)])
    features = encoder(texture(0))
    assert [level.shape[1] for level in features] == [16, 8, 4]
    assert all(level.min() >= 0 for level in features)
