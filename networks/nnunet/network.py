"""One trained nnU-Net as a torch module, built without running any code that its folder names."""

from __future__ import annotations

import re
import warnings
from pathlib import Path

import torch
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans
from nnunetv2.utilities.plans_handling.plans_handler import ConfigurationManager, PlansManager
from torch import nn

from zonehop.networks.nnunet.folders import ResultsFolder
from zonehop.networks.running import read_checkpoint
from zonehop.studies.errors import InputError


class TrainedNetwork(nn.Module):
    """An nnU-Net's folds. Its output is their mean logits, which is how nnU-Net averages them.

    Args:
        folder: its files.
        fold: one fold to use, in place of the mean of all.
    """

    def __init__(self, folder: ResultsFolder, fold: int | None = None) -> None:
        super().__init__()
        self.folder, self.folds = folder, nn.ModuleList()
        if not (paths := folder.checkpoints(fold)):
            raise InputError(
                f"{folder.path} has no final checkpoint{f' of fold {fold}' * (fold is not None)}; train it."
            )
        try:
            self._load(paths)
        except (AssertionError, AttributeError, KeyError, RuntimeError, TypeError) as error:
            raise InputError(f"{folder.path} has weights that do not fit its plans; train or copy it again.") from error
        self.eval()

    def managers(self) -> tuple[PlansManager, ConfigurationManager]:
        """nnU-Net's own view of the plans, and of the configuration that was trained."""
        with warnings.catch_warnings(action="ignore"):  # it remarks on the plans of its earlier releases
            return (plans := PlansManager(self.folder.plans)), plans.get_configuration(self.configuration)

    def forward(self, tile: torch.Tensor) -> torch.Tensor:
        return torch.stack([network(tile).float() for network in self.folds]).mean(dim=0)

    def _load(self, paths: list[Path]) -> None:
        self.configuration = self.folder.path.name.rpartition("__")[2]
        if self.configuration not in self.folder.plans["configurations"]:  # the folder was renamed
            self.configuration = read_checkpoint(paths[0])["init_args"]["configuration"]
        plans, configuration = self.managers()
        _require_stock_parts(plans, configuration, self.folder.path)
        for checkpoint in map(read_checkpoint, paths):
            network = get_network_from_plans(
                configuration.network_arch_class_name.replace(".residual_unet.", ".unet."),  # it has since moved
                configuration.network_arch_init_kwargs,
                configuration.network_arch_init_kwargs_req_import,
                input_channels=len(self.folder.channel_names),
                output_channels=plans.get_label_manager(self.folder.dataset).num_segmentation_heads,
                allow_init=False,
                deep_supervision=False,
            )
            network.load_state_dict(checkpoint["network_weights"])
            self.folds.append(network)
            self.mirror_axes = checkpoint.get("inference_allowed_mirroring_axes")


def _require_stock_parts(plans: PlansManager, configuration: ConfigurationManager, path: Path) -> None:
    """nnU-Net imports and calls whatever its plans name, so a foreign folder could otherwise run any code."""
    if configuration.previous_stage_name:
        raise InputError(f"{path} is the second stage of a cascade; give a 2d, 3d_lowres or 3d_fullres model.")
    options = configuration.network_arch_init_kwargs
    allowed = {
        r"dynamic_network_architectures\.architectures\.(residual_)?unet\.\w+UNet": [
            configuration.network_arch_class_name
        ],
        r"None|torch\.nn\.(modules\.[a-z]+\.)?[A-Z]\w+": [
            options[key] for key in configuration.network_arch_init_kwargs_req_import
        ],
        r"resample_data_or_seg_to_shape|resample_torch_(simple|fornnunet)|no_resampling_hack": [
            configuration.configuration[f"resampling_fn_{what}"] for what in ("data", "seg", "probabilities")
        ],
        r"(ZScore|CT|No|RescaleTo01|RGBTo01)Normalization": configuration.normalization_schemes,
        r"DefaultPreprocessor": [configuration.preprocessor_name],
        r"LabelManager": [plans.plans.get("label_manager", "LabelManager")],
    }
    if others := [name for stock, names in allowed.items() for name in names if not re.fullmatch(stock, str(name))]:
        raise InputError(
            f"{path} plans {others[0]}, which is not one of nnU-Net's own parts; "
            "run it with its own code, and give the map with --lesion-probability or the mask with --zones."
        )
