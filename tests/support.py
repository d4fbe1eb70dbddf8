"""Helpers that several test files share."""

import csv
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from zonehop.networks.pshop import PRESETS
from zonehop.studies.image_files import nifti_bytes, read_image_file
from zonehop.studies.volume import Volume

RELEASED = Path(__file__).with_name("released")


def save(volume, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(nifti_bytes(volume))
    return path


def load(path):
    return read_image_file(path).array


def report_of(folder):
    return json.loads((folder / "report.json").read_text())


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def edit(path, change, saved_as=None):
    """Change a mask as ITK-SNAP and 3D Slicer do: through ITK, in 16 bits. Returns the new array."""
    mask = read_image_file(path)
    array = change(mask.array.astype(np.int16))
    sitk.WriteImage(Volume(array.astype(np.int16), mask.affine).to_sitk(), saved_as or path, useCompression=True)
    return array


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def oblique_affine(seed=0, spacing=(0.8, 0.9, 3.0)):
    random = np.random.default_rng(seed)
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec(random.uniform(-0.3, 0.3, 3)).as_matrix() * spacing
    affine[:3, 3] = random.uniform(-50, 50, 3)
    return affine


def restored(volume, order, flips):
    """The same voxels in the same places, stored with other axes."""
    array, affine = volume.array.transpose(order), volume.affine[:, [*order, 3]].copy()
    for axis in np.flatnonzero(flips):
        array = np.flip(array, axis)
        affine[:, 3] += affine[:, axis] * (array.shape[axis] - 1)
        affine[:, axis] *= -1
    return Volume(np.ascontiguousarray(array), affine)


def quick_settings(preset):
    """A preset with its structure intact, but small enough to fit in seconds."""
    settings = PRESETS[preset]
    stages, few = {}, {"rows": 16_000, "trees": 10, "depth": 4, "learning_rate": 0.5}
    for name, stage in settings.stages().items():
        if hasattr(stage, "boosting"):
            stages[name] = replace(stage, boosting=replace(stage.boosting, **few))
            continue
        window = stage.window
        if preset == "paper":
            window = replace(window, voxels=(48, 48, None), voxel_mm=(2.0 if name == "zones" else None,) * 2 + (3.0,))
        decoder = replace(stage.decoder, boosting=replace(stage.decoder.boosting, **few))
        stages[name] = replace(stage, window=window, decoder=decoder)
    divider = settings.divider and replace(settings.divider, scans=4)
    return replace(settings, training_scans=min(settings.training_scans, 24), divider=divider, **stages)
