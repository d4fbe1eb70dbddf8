"""The detector's five folds, and how they are averaged."""

from __future__ import annotations

import shutil
from pathlib import Path

import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from monai.networks.blocks import Convolution
from monai.networks.nets import UNet
from scipy import ndimage
from torch import nn

from zonehop.networks.picai.files import WEIGHTS, is_published
from zonehop.networks.running import best_device, cpu_half_precision, read_checkpoint
from zonehop.studies.errors import InputError
from zonehop.studies.file_names import SEQUENCES
from zonehop.transforms.threads import side_by_side

CHANNELS = (32, 64, 128, 256, 512, 1024)
STRIDES = ((2, 2, 2), (1, 2, 2), (1, 2, 2), (1, 2, 2), (2, 2, 2))
BLUR_VOXELS = 1.5  # against the chequers that transposed convolutions leave
PUBLISHED = (
    "PI-CAI's 1,500 public studies, PROSTATEx among them, with biopsy-confirmed ISUP 2 or more as the target.",
    "The lesion scores are PI-CAI's detector's, and are not validated on your scanner.",
)
UNKNOWN = (
    "unknown: the weights are in PI-CAI's layout, but are not the published ones.",
    "The lesion models are not the ones that PI-CAI published, and are not validated.",
)


def picai_unet() -> UNet:
    """One fold's network, untrained. It takes T2, ADC and DWI, indexed (slice, row, column)."""
    return UNet(spatial_dims=3, in_channels=3, out_channels=2, channels=CHANNELS, strides=STRIDES)  # type: ignore[arg-type]


class PicaiEnsemble(nn.Module):
    """PI-CAI's five U-Nets. Its output is their mean probability of cancer.

    Args:
        models: a folder with `weights/unet_F0.pt` to `unet_F4.pt`, as the publisher's repository has.
        fold: one fold to use, in place of the mean of all.
    """

    inputs, member_names, synthetic = SEQUENCES, ("PI-CAI U-Net",), False

    def __init__(self, models: str | Path, fold: int | None = None) -> None:
        super().__init__()
        self.folder, names = Path(models), WEIGHTS if fold is None else WEIGHTS[fold : fold + 1]
        self.folds = nn.ModuleList(side_by_side(_load_fold, [self.folder / name for name in names]))
        are_published = all(side_by_side(is_published, [self.folder] * len(names), names))
        self.trained_on, self.caveat = PUBLISHED if are_published else UNKNOWN
        self.eval()

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        # The publisher takes the sigmoid of the second logit, not a softmax over both.
        return torch.stack([network(images)[:, 1:].float().sigmoid() for network in self.folds]).mean(dim=0)

    def export(self, models: Path) -> None:
        """Copy the weights into another folder."""
        for name in WEIGHTS:
            (models / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.folder / name, models / name)


def _load_fold(path: Path) -> UNet:
    if path.is_file() and path.stat().st_size < 1024 and b"git-lfs" in path.read_bytes():
        raise InputError(f"{path} is a Git LFS pointer, not the weights; run `git lfs pull` in the clone.")
    with torch.device("meta"):  # spares drawing 30 million numbers that the file replaces
        network = picai_unet()
    try:
        network.load_state_dict(read_checkpoint(path)["model_state_dict"], assign=True)
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} does not hold PI-CAI's U-Net; copy or download it again.") from error
    # With a group for each channel it is the same sum, and needs no copy of a channels-last tensor.
    for block in [module for module in network.modules() if isinstance(module, Convolution)]:
        if hasattr(block, "adn"):
            block.set_submodule("adn.N", nn.GroupNorm(block.out_channels, block.out_channels, affine=False))
    return network.float().to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]


class PicaiInferer(Inferer):
    """Stacks from `PicaiInputd`, (batch, 3, x, y, z), to the blurred probability of cancer.

    Args:
        device: CUDA when present, unless given.
        mirror: average with the left-right mirror image, as the publisher does.
        bfloat16: use that precision on a processor that has it.
    """

    def __init__(self, device: str | None = None, mirror: bool = True, bfloat16: bool = True) -> None:
        self.device, self.mirror, self.bfloat16 = device, mirror, bfloat16

    @torch.no_grad()
    def __call__(self, inputs: MetaTensor, network: PicaiEnsemble) -> MetaTensor:  # type: ignore[override]
        device = best_device(self.device)
        images = inputs.as_tensor().transpose(2, 4).to(device)
        network.to(device)
        with cpu_half_precision(device, self.bfloat16):
            views = [
                network(images.flip(axes).contiguous(memory_format=torch.channels_last_3d)).flip(axes)
                for axes in ([(), (4,)] if self.mirror else [()])
            ]
        mean = torch.stack(views).mean(dim=0).transpose(2, 4).cpu().numpy()
        return MetaTensor(ndimage.gaussian_filter(mean, BLUR_VOXELS, axes=(2, 3, 4))).copy_meta_from(inputs)
