"""The plain or stock way of doing what zonehop does faster. Tests check equality, and benchmarks speed."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from benchmarks.timing import run_process
from zonehop import bundle
from zonehop.networks.nnunet.folders import CONFIGURATION, MemberFolder
from zonehop.studies.files import write_atomically
from zonehop.studies.image_files import nifti_bytes, read_image_file
from zonehop.studies.members import Member
from zonehop.transforms import MaskByZone
from zonehop.transforms.metatensors import to_volumes

NNUNET_PREDICT = Path(sys.executable).with_name("nnUNetv2_predict")


def ball(radius: float, spacing: np.ndarray) -> np.ndarray:
    reach = (radius / spacing + 1e-4).astype(int)
    offsets = np.indices(2 * reach + 1).T - reach
    return radius + 1e-4 >= np.linalg.norm(offsets * spacing, axis=-1).T


def refine_with_scipy(zones: np.ndarray, dilation: int = 5, closing: int = 10) -> np.ndarray:
    small, large = ball(dilation, np.ones(3)), ball(closing, np.ones(3))
    closed = ndimage.binary_closing(np.pad(zones > 0, closing), large)[(slice(closing, -closing),) * 3]
    pz = ndimage.binary_dilation(zones == 1, small) & closed & (zones != 2)
    tz = ndimage.binary_dilation(zones == 2, small) & closed & ~pz
    return pz + 2 * tz


def stock_and_own_masks(
    models: Path, members: Sequence[Member], studies: list[dict[str, Any]], scratch: Path, *flags: str
) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    """For each member: the seconds of one `nnUNetv2_predict` run, its masks and ours, all studies joined.

    The stock command gets its input ready made, and is not charged for that.
    """
    steps = bundle.load_steps("lesion_steps", models=models, members=tuple(members), device="cpu")
    ours = [steps.infer(study) for study in studies]
    for position, member in enumerate(members):
        masking, folder = MaskByZone(member), scratch / member.dataset
        for number, data in enumerate(ours):
            for index, channel in enumerate(to_volumes(masking(data["image"]))):
                write_atomically(folder / "in" / f"s{number}_{index:04d}.nii.gz", nifti_bytes(channel))
        folds = [path.parent.name.removeprefix("fold_") for path in MemberFolder.open(models, member).checkpoints()]
        seconds, _ = run_process(
            *(NNUNET_PREDICT, "-i", folder / "in", "-o", folder / "out", "-d", member.dataset, "-c", CONFIGURATION),
            *("-device", "cpu", "--disable_progress_bar", "-f", *folds, *flags),
            env={**os.environ, "nnUNet_results": str(models)},
        )
        stock = [
            read_image_file(folder / "out" / f"s{number}.nii.gz").array[masking.region(data["image"].as_tensor())]
            for number, data in enumerate(ours)
        ]
        own = [data["pred"].as_tensor()[position][masking.region(data["image"].as_tensor())] for data in ours]
        yield seconds, np.concatenate(stock) > 0, np.concatenate(own) > 0.5
