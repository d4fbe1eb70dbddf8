import base64
import gzip
from pathlib import Path

import numpy as np
import pytest
from support import oblique_affine, restored

from zonehop.reports import packing
from zonehop.reports.viewer import Viewer
from zonehop.studies.study import Study
from zonehop.studies.volume import Volume


def viewer_of(t2, gland):
    return Viewer.of(Study({"t2": t2}, {"t2": Path("t2.nii")}), gland, None, None)


def unpacked(layer):
    low, high = np.frombuffer(gzip.decompress(base64.b64decode(layer["content"])), np.uint8).reshape(2, -1).astype(int)
    folded = low | high << 8
    return layer["offset"] + layer["step"] * (folded >> 1 ^ -(folded & 1)).cumsum().reshape(layer["shape"], order="F")


@pytest.mark.parametrize(("scale", "most_bytes", "error"), [(1, 10**6, 0), (1e-4, 10**6, 0.2), (1, 30_000, 32)])
def test_values_come_back_exactly_or_as_closely_as_fits(scale, most_bytes, error, monkeypatch):
    monkeypatch.setattr(packing, "SCAN_BYTES", most_bytes)
    values = np.random.default_rng(0).integers(-100, 900, (60, 50, 12)).astype(np.float32)
    gland = Volume(np.ones(values.shape, np.uint8), oblique_affine())
    layer = packing.packed(viewer_of(Volume(values * scale, gland.affine), gland))["scans"]["t2"]
    assert len(base64.b64decode(layer["content"])) <= most_bytes
    assert np.abs(unpacked(layer) / scale - values).max() <= error


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (1, 0, 1)), ((2, 0, 1), (0, 1, 0))])
def test_the_view_is_the_same_in_any_axis_order_and_burns_out_no_pz(order, flips, small_phantom):
    t2, zones = small_phantom.t2, small_phantom.zones
    usual, other = viewer_of(t2, zones), viewer_of(restored(t2, order, flips), restored(zones, order, flips))
    assert usual.grid.matches(other.grid) and (np.sign(usual.grid.affine.diagonal()) == (-1, -1, 1, 1)).all()
    np.testing.assert_array_equal(usual.masks["gland"], other.masks["gland"])
    assert (t2.array[zones.array == 1] > other.windows["t2"][1]).mean() < 0.002
