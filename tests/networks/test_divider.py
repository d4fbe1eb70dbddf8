import numpy as np
import pytest
import torch
from scipy import ndimage

from zonehop.metrics.overlap import dice
from zonehop.networks.pshop.divider import Divider, DividerSettings, Division
from zonehop.networks.pshop.settings import DEFAULT
from zonehop.studies.synthetic.phantom import make_phantom
from zonehop.transforms.lattice import Lattice

SCAN = Lattice.of_scan((64, 64, 20), (1.5, 1.5, 3.0))


def misdivided(seed):
    """A phantom whose TZ was outlined 3 mm too far back, and its true PZ and TZ."""
    phantom = make_phantom(seed, SCAN.shape, SCAN.spacing_mm, lesions=0)
    zones, image = phantom.zones.array, torch.from_numpy(phantom.t2.array).float()

    def soft(mask):
        inside, outside = (ndimage.distance_transform_edt(part, SCAN.spacing_mm) for part in (mask, ~mask))
        return torch.from_numpy(inside - outside).float().sigmoid()

    division = Division(image / image.mean(), SCAN, soft(zones > 0), soft(np.roll(zones == 2, -2, axis=1)))
    return division, torch.from_numpy(np.stack([zones == 1, zones == 2])).float()


@pytest.fixture(scope="module")
def divider():
    divider = Divider(DividerSettings(scans=4, boosting=DEFAULT.divider.boosting))
    divider.fit([divider.example(*misdivided(seed), np.random.default_rng(seed)) for seed in range(4)], seed=0)
    return divider


def test_it_learns_where_the_surfaces_go_wrong(divider):
    division, (pz, _) = misdivided(9)
    shares = divider(division)
    torch.testing.assert_close(shares.sum(dim=0), torch.ones(SCAN.shape))
    before, after = (
        dice(((division.gland > 0.5) & (share < 0.5)).numpy(), pz.numpy() > 0)
        for share in (division.tz_share, shares[1])
    )
    assert after > before + 0.05


def test_a_missed_gland_teaches_nothing_and_gains_no_tz(divider):
    division, truth = misdivided(0)
    missed = Division(division.image, SCAN, torch.zeros(SCAN.shape), torch.zeros(SCAN.shape))
    assert divider.example(missed, truth, np.random.default_rng(0)) is None
    assert not divider(missed)[1].any()
