import numpy as np
import torch
from scipy import ndimage

from zonehop.networks.pshop import PRESETS
from zonehop.networks.pshop.voxels.decoder import Decisions, schedule
from zonehop.networks.pshop.voxels.probe import Probe
from zonehop.networks.pshop.voxels.stage import median_filter
from zonehop.networks.stages.poses import Pose
from zonehop.networks.stages.windows import rivals, window
from zonehop.transforms.lattice import Lattice


def test_the_median_filter_matches_scipy_on_the_mask():
    probabilities = torch.rand(1, 20, 24, 3, generator=torch.Generator().manual_seed(0))
    expected = ndimage.median_filter((probabilities[0] > 0.5).byte().numpy(), (7, 7, 1), mode="nearest")
    np.testing.assert_array_equal(median_filter(probabilities, 7)[0] > 0.5, expected)


def test_a_probe_reads_offsets_and_clamps_at_the_edge():
    volume = torch.arange(6 * 5 * 4.0).reshape(6, 5, 4)
    probe = Probe(torch.tensor([1 * 20 + 2 * 4 + 3, 4 * 20 + 0 * 4 + 1]), volume.shape)
    readings = probe.around(volume, torch.tensor([(1, 0, 0), (0, -1, 1)]))
    assert readings.tolist() == [[volume[2, 2, 3], volume[5, 0, 1]], [volume[1, 1, 3], volume[4, 0, 2]]]
    torch.testing.assert_close(probe.between(volume, probe.xyz[None].float()), probe.at(volume))


def test_upsampling_carries_every_coarser_decision():
    first = Decisions(latest=torch.full((1, 2, 2, 2), 0.25)).upsampled()
    second = Decisions(first.coarser, torch.full((1, 4, 4, 4), 0.75)).upsampled()
    assert [(d.shape[1], float(d.mean())) for d in second.coarser] == [(8, 0.25), (8, 0.75)]


def test_the_paper_preset_sees_what_the_paper_says():
    paper, scan = PRESETS["paper"], Lattice.of_scan((320, 320, 48), (0.625, 0.625, 1.5))
    gland = window(paper.gland, scan, None)
    zones = window(paper.zones, scan, Pose(np.array([5.0, -9, 3]), np.ones(3)))
    assert gland.shape == zones.shape == (128, 128, 48)
    assert gland.size_mm.tolist() == [200, 200, 72]
    assert zones.size_mm.tolist() == [256 * 0.625, 256 * 0.625, 72]
    assert zones.centre_mm.tolist() == [5, -9, 0]
    rounds = [(step.hop, step.smoothing) for step in schedule(paper.gland.decoder)]
    assert rounds == [(hop, smoothing) for hop in (3, 2, 1, 0) for smoothing in (False, True, True)]


def test_rivals_are_the_strong_peaks_away_from_the_best():
    view, probability = Lattice.of_scan((41, 41, 21), (4, 4, 4)), torch.zeros(41, 41, 21)
    for (x, y), strength in {(20, 20): 1.0, (8, 20): 0.4, (20, 32): 0.7, (32, 8): 0.1}.items():
        probability[x - 2 : x + 3, y - 2 : y + 3, 8:13] = strength
    found = rivals(probability, view, Pose(np.zeros(3), np.ones(3)))
    assert [pose.centre_mm.tolist() for pose in found] == [[0, 48, 0], [-48, 0, 0]]
    assert np.allclose([pose.odds for pose in found], [0.7, 0.4], atol=0.01)
