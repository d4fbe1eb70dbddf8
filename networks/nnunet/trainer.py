"""nnU-Net's trainer, with a preset's schedule, safe checkpoints and a progress callback."""

from __future__ import annotations

import json
import multiprocessing
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import loky
import numpy as np
import torch
from nnunetv2.training.lr_scheduler.polylr import PolyLRScheduler
from nnunetv2.training.nnUNetTrainer import nnUNetTrainer as stock

from zonehop.networks.nnunet.folders import CONFIGURATION, FINAL, RESULTS, MemberFolder
from zonehop.networks.nnunet.presets import Preset
from zonehop.networks.nnunet.workspace import Workspace
from zonehop.networks.running import cpu_half_precision, read_checkpoint
from zonehop.networks.stages.protocol import Progress
from zonehop.studies.members import Member
from zonehop.transforms.threads import torch_threads

LATEST = "checkpoint_latest.pth"
MOST_AUGMENTERS = 12  # nnU-Net's own default


class nnUNetTrainer(stock.nnUNetTrainer):
    """nnU-Net's trainer on our presets. It keeps the stock name, so that `nnUNetv2_predict` needs nothing of ours."""

    preset: Preset
    advance: Progress

    def follow(self, preset: Preset, advance: Progress) -> None:
        """Take a preset's schedule, and call `advance` after each step."""
        self.preset, self.advance = preset, advance
        self.num_epochs, self.num_iterations_per_epoch = preset.epochs, preset.iterations
        self.num_val_iterations_per_epoch = max(preset.iterations // 25, 1)
        self.initial_lr, self.save_every = preset.learning_rate, 1
        if self.device.type == "cpu":
            self.logger.plot_progress_png = lambda _folder: None  # a plot takes longer than a small epoch

    def configure_optimizers(self) -> tuple[Any, Any]:
        if self.preset.optimiser == "sgd":
            return super().configure_optimizers()
        optimiser = torch.optim.AdamW(self.network.parameters(), self.initial_lr, weight_decay=self.weight_decay)
        return optimiser, PolyLRScheduler(optimiser, self.initial_lr, self.num_epochs)

    def configure_rotation_dummyDA_mirroring_and_inital_patch_size(self) -> tuple[Any, ...]:
        *others, _ = super().configure_rotation_dummyDA_mirroring_and_inital_patch_size()
        self.inference_allowed_mirroring_axes = self.preset.mirror_axes
        return *others, self.preset.mirror_axes

    def train_step(self, batch: dict[str, Any]) -> dict[str, Any]:
        with cpu_half_precision(self.device):
            result = super().train_step(batch)
        self.advance()
        return result

    def _build_loss(self) -> Callable:
        loss = super()._build_loss()
        # Dice sums over every voxel, which bfloat16 is too coarse for.
        return lambda outputs, targets: loss([output.float() for output in outputs], targets)

    def save_checkpoint(self, filename: str) -> None:
        """A kill while saving must not cost the checkpoint before."""
        super().save_checkpoint(f"{filename}.partial")
        Path(f"{filename}.partial").replace(filename)

    def load_checkpoint(self, filename_or_checkpoint: Any) -> None:
        # The stock method takes only a path, which it unpickles unchecked.
        checkpoint = read_checkpoint(filename_or_checkpoint)
        self.load_weights(checkpoint)
        self.optimizer.load_state_dict(checkpoint["optimizer_state"])
        self.logger.load_checkpoint(checkpoint["logging"])
        self.current_epoch, self._best_ema = checkpoint["current_epoch"], checkpoint["_best_ema"]
        if self.grad_scaler and checkpoint["grad_scaler_state"]:
            self.grad_scaler.load_state_dict(checkpoint["grad_scaler_state"])

    def load_weights(self, checkpoint: dict[str, Any]) -> None:
        """Start from a checkpoint's network alone."""
        network: Any = self.network
        getattr(network, "_orig_mod", network).load_state_dict(checkpoint["network_weights"])


def fold_folder(workspace: Workspace, member: Member, fold: int | str) -> Path:
    """Where one fold of a member is trained."""
    return workspace.root / member.dataset / RESULTS / f"fold_{fold}"


def steps_left(folder: Path, preset: Preset) -> int:
    """How many training steps a fold's folder still needs."""
    if (folder / FINAL).exists():
        return 0
    done = read_checkpoint(folder / LATEST)["current_epoch"] if (folder / LATEST).exists() else 0
    return (preset.epochs - done) * preset.iterations


def granted_cores() -> int:
    """The cores that this process may use. nnU-Net counts the whole machine's, whatever Slurm or a container grants."""
    return min(loky.cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK") or loky.cpu_count()))


def augmenters(device: torch.device) -> int:
    """How many processes prepare batches beside the training."""
    # A CPU's cores are better spent on the network, and a daemon such as a Dask worker may start no processes.
    if device.type == "cpu" or multiprocessing.current_process().daemon:
        return 0
    return int(os.environ.get("nnUNet_n_proc_DA") or min(granted_cores() - 1, MOST_AUGMENTERS))  # noqa: SIM112


def train_fold(
    workspace: Workspace,
    member: Member,
    fold: int | str,
    preset: Preset,
    device: torch.device,
    seed: int,
    start: MemberFolder | None,
    advance: Progress,
) -> None:
    """Train one fold of one member, from its latest checkpoint if it has one."""
    folder, preprocessed = fold_folder(workspace, member, fold), workspace.preprocessed(member)
    if (folder / FINAL).exists():
        return
    plans, dataset = (json.loads((preprocessed / name).read_bytes()) for name in ("nnUNetPlans.json", "dataset.json"))
    if device.type == "cuda":  # as nnU-Net's launcher does: every patch has one size, so the search for kernels pays
        torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = False, True
    threads = 1 if device.type == "cuda" else min(torch.get_num_threads(), granted_cores())
    with workspace.active(nnUNet_n_proc_DA=str(augmenters(device))), torch_threads(threads), torch.random.fork_rng():
        resuming = (folder / LATEST).exists()
        trainer = nnUNetTrainer({**plans, "continue_training": resuming}, CONFIGURATION, fold, dataset, device)
        trainer.follow(preset, advance)
        own_seed = zlib.crc32(f"{seed} {member.name} {fold} {steps_left(folder, preset)}".encode())
        torch.manual_seed(own_seed)
        np.random.seed(own_seed)  # nnU-Net draws from the global generator
        trainer.initialize()
        if resuming:
            trainer.load_checkpoint(folder / LATEST)
        elif start:
            trainer.load_weights(read_checkpoint((start.checkpoints(fold) or start.checkpoints())[0]))
        trainer.run_training()
