"""Trained members as torch modules."""

from __future__ import annotations

import platform
import re
from collections.abc import Sequence
from pathlib import Path

import torch
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans
from torch import nn

from zonehop.networks.nnunet.folders import CONFIGURATION, MemberFolder, read_checkpoint
from zonehop.studies.errors import InputError
from zonehop.studies.members import Member


def best_device(name: str | None = None) -> torch.device:
    """The named device, or else CUDA when present."""
    return torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))


def cpu_half_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on processors that have it in hardware, as nnU-Net uses float16 on CUDA."""
    native = platform.system() == "Linux" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast("cpu", torch.bfloat16, enabled=native and device.type == "cpu")


class MemberNetwork(nn.Module):
    """One member's folds. Its output is their mean logits, which is how nnU-Net averages them."""

    def __init__(self, folder: MemberFolder, fold: int | None = None) -> None:
        super().__init__()
        self.folder = folder
        self.folds = nn.ModuleList()
        architecture = folder.plans["configurations"][CONFIGURATION]["architecture"]
        _require_plain_layers(architecture, folder.path)
        for path in folder.checkpoints(fold):
            checkpoint = read_checkpoint(path)
            network = get_network_from_plans(
                architecture["network_class_name"],
                architecture["arch_kwargs"],
                architecture["_kw_requires_import"],
                input_channels=len(folder.member.channels),
                output_channels=2,
                allow_init=False,
                deep_supervision=False,
            )
            try:
                network.load_state_dict(checkpoint["network_weights"])
                self.mirror_axes = checkpoint["inference_allowed_mirroring_axes"]
            except (KeyError, RuntimeError) as error:
                raise InputError(f"{path} does not fit the plans beside it; train or copy it again.") from error
            self.folds.append(network)
        self.eval()

    def forward(self, tile: torch.Tensor) -> torch.Tensor:
        with cpu_half_precision(tile.device):
            return torch.stack([network(tile).float() for network in self.folds]).mean(dim=0)


def _require_plain_layers(architecture: dict, path: Path) -> None:
    """nnU-Net imports and calls whatever its plans name, so a foreign folder could otherwise run any code."""
    names = [architecture["arch_kwargs"].get(key) for key in architecture["_kw_requires_import"]]
    layers = all(name is None or re.fullmatch(r"torch\.nn\.(modules\.[a-z]+\.)?[A-Z]\w+", name) for name in names)
    if not (
        layers
        and re.fullmatch(
            r"dynamic_network_architectures\.architectures\.unet\.\w+UNet", architecture["network_class_name"]
        )
    ):
        raise InputError(f"{path} plans a network that is not one of nnU-Net's own; train it with zonehop.")


class Ensemble(nn.Module):
    """The trained nnU-Nets of one ensemble.

    Args:
        models: a model folder, as `zonehop train lesions` writes it.
        members: which of its members to load.
        fold: one fold to use, in place of the mean of all.
    """

    preset, finds_zones = "SM4TZPZS", True  # what reports say of it where it gives the anatomy

    def __init__(self, models: str | Path, members: Sequence[Member], fold: int | None = None) -> None:
        super().__init__()
        self.members = tuple(members)
        folders = [MemberFolder.open(Path(models), member) for member in members]
        if len(spacings := {folder.record["spacing_mm"] for folder in folders}) > 1:
            raise InputError(f"{models} mixes members of {sorted(spacings)} mm spacing; train them together.")
        self.spacing_mm: float = spacings.pop()
        self.trained_on, self.caveat = (
            " ".join(dict.fromkeys(folder.record[key] for folder in folders)).strip()
            for key in ("trained_on", "caveat")
        )
        self.member_names = tuple(member.name for member in members)
        # Release 0.1.0 gave a caveat to the starter alone.
        self.synthetic = any(folder.record.get("synthetic", bool(folder.record["caveat"])) for folder in folders)
        self.networks = nn.ModuleList(MemberNetwork(folder, fold) for folder in folders)
