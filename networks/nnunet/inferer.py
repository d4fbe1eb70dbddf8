"""nnU-Nets as MONAI inferers. Cropping, normalising, tiling and mirroring are nnU-Net's own, in this process."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from nnunetv2.inference.export_prediction import convert_predicted_logits_to_segmentation_with_correct_shape
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
from nnunetv2.preprocessing.preprocessors.default_preprocessor import DefaultPreprocessor

from zonehop.networks.nnunet.ensemble import Ensemble, MemberNetwork
from zonehop.networks.nnunet.network import TrainedNetwork
from zonehop.networks.nnunet.own import OwnNetwork
from zonehop.networks.running import best_device, cpu_half_precision
from zonehop.transforms.metatensors import grid_of
from zonehop.transforms.sequences import MaskByZone


class _Predictor(Inferer):
    """Stacks, (batch, channels, x, y, z), to probabilities on the same grid."""

    def __init__(self, device: str | None = None, mirror: bool = True, bfloat16: bool = True) -> None:
        self.device, self.mirror, self.bfloat16 = device, mirror, bfloat16

    def __call__(self, inputs: torch.Tensor, network: Any) -> torch.Tensor:  # type: ignore[override]
        if not isinstance(inputs, MetaTensor):
            return torch.stack([self._predict(stack.cpu(), None, network) for stack in inputs])
        spacing_mm = grid_of(inputs).spacing_mm
        found = torch.stack([self._predict(stack.cpu(), spacing_mm, network) for stack in inputs.as_tensor()])
        return MetaTensor(found).copy_meta_from(inputs)

    def _predict(self, stack: torch.Tensor, spacing_mm: np.ndarray | None, network: Any) -> torch.Tensor:
        raise NotImplementedError

    def _run(self, stack: torch.Tensor, spacing_mm: np.ndarray | None, network: TrainedNetwork) -> torch.Tensor:
        """All of the network's probabilities. Without `spacing_mm`, the stack is at the network's own."""
        (plans, configuration), dataset, device = network.managers(), network.folder.dataset, best_device(self.device)
        # nnU-Net orders the axes z, y, x.
        properties = {"spacing": configuration.spacing if spacing_mm is None else spacing_mm[::-1].tolist()}
        with contextlib.redirect_stdout(None):  # it remarks on every CPU
            normalised, _, _ = DefaultPreprocessor(verbose=False).run_case_npy(
                stack.permute(0, 3, 2, 1).contiguous().numpy(), None, properties, plans, configuration, dataset
            )
            predictor = nnUNetPredictor(use_mirroring=self.mirror, device=device, allow_tqdm=False)
        predictor.manual_initialization(
            network, plans, configuration, None, dataset, "nnUNetTrainer", network.mirror_axes
        )
        with cpu_half_precision(device, self.bfloat16):
            logits = predictor.predict_sliding_window_return_logits(torch.from_numpy(np.ascontiguousarray(normalised)))
        _, probabilities = convert_predicted_logits_to_segmentation_with_correct_shape(
            logits.cpu(), plans, configuration, predictor.label_manager, properties, True, torch.get_num_threads()
        )
        return torch.from_numpy(probabilities).permute(0, 3, 2, 1)


class MemberInferer(_Predictor):
    """Isotropic stacks (batch, channels, x, y, z) to one member's probability, zero outside its zones.

    Args:
        device: CUDA when present, unless given.
        mirror: average over mirrored tiles.
        bfloat16: use that precision on a processor that has it.
    """

    def _predict(self, stack: torch.Tensor, spacing_mm: np.ndarray | None, network: MemberNetwork) -> torch.Tensor:
        masking = MaskByZone(network.folder.member)
        if not (channels := masking(stack)).any():  # given nothing, the network can still find something
            return torch.zeros_like(channels[:1])
        return self._run(channels, None, network)[1:] * masking.region(stack)


class EnsembleInferer(MemberInferer):
    """As `MemberInferer`, with a channel for each member."""

    def __call__(self, inputs: torch.Tensor, network: Ensemble) -> torch.Tensor:  # type: ignore[override]
        return torch.cat([MemberInferer.__call__(self, inputs, member) for member in network.networks], dim=1)


class OwnInferer(_Predictor):
    """Whole scans at any spacing to an `OwnNetwork`'s structures, as `nnUNetv2_predict` would. See `MemberInferer`."""

    def _predict(self, stack: torch.Tensor, spacing_mm: np.ndarray | None, network: OwnNetwork) -> torch.Tensor:
        return network.chosen(self._run(stack, spacing_mm, network))
