"""PI-CAI's recipe on its publisher's own libraries, and seeded weights to stand in for theirs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from picai_prep.preprocessing import PreprocessingSettings, Sample, crop_or_pad, resample_img
from report_guided_annotation import extract_lesion_candidates
from scipy import ndimage

from zonehop.networks.picai.files import WEIGHTS
from zonehop.networks.picai.network import picai_unet
from zonehop.studies.volume import Volume

SPACING, SIZE = (3.0, 0.5, 0.5), (20, 256, 256)


def write_stand_ins(folder: Path) -> Path:
    """Random networks in the publisher's layout. Their outputs are sharpened and lowered, to have separate peaks."""
    (folder / "weights").mkdir(parents=True)
    for seed, name in enumerate(WEIGHTS):
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            weights = picai_unet().state_dict()
        weights["model.2.conv.weight"] *= 16 / len(weights["model.2.conv.weight"]) ** 0.5
        weights["model.2.conv.bias"] -= 3
        torch.save({"model_state_dict": weights}, folder / name)
    return folder


def reference_input(scans: Sequence[sitk.Image]) -> np.ndarray:
    """(T2, ADC and DWI, slice, row, column)."""
    sample = Sample(scans=list(scans), settings=PreprocessingSettings(matrix_size=SIZE, spacing=SPACING))
    sample.preprocess()
    channels = [sitk.GetArrayFromImage(scan).astype(np.float32) for scan in sample.scans]
    channels = [channel.clip(*np.percentile(channel, (0.5, 99.5))) for channel in channels]
    return np.stack([(channel - channel.mean()) / channel.std() for channel in channels], dtype=np.float32)


def reference_candidates(probability: Volume) -> np.ndarray:
    detections = extract_lesion_candidates(probability.array.T, threshold="dynamic")[0].T
    return detections * (detections >= detections.max() / 5)


class Reference:
    def __init__(self, models: Path) -> None:
        self.folds = [picai_unet().eval() for _ in WEIGHTS]
        for network, name in zip(self.folds, WEIGHTS, strict=True):
            network.load_state_dict(torch.load(models / name, weights_only=True)["model_state_dict"])

    @torch.no_grad()
    def __call__(self, scans: Sequence[sitk.Image]) -> Volume:
        """The probability of cancer on the T2's grid."""
        image, t2 = torch.from_numpy(reference_input(scans))[None], scans[0]
        maps = [
            ndimage.gaussian_filter(network(image.flip(axes)).flip(axes)[0, 1].sigmoid().numpy(), 1.5)
            for network in self.folds
            for axes in ((), (4,))
        ]
        whole = resample_img(t2, SPACING, is_label=True)
        mean = sitk.GetImageFromArray(np.asarray(crop_or_pad(np.mean(maps, axis=0), whole.GetSize()[::-1])))
        mean.CopyInformation(whole)
        return Volume.from_sitk(resample_img(mean, t2.GetSpacing()[::-1], t2.GetSize()))
