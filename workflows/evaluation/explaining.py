"""`zonehop explain`: pictures of an anatomy model's PSHop stages at work on one scan."""

from __future__ import annotations

from pathlib import Path

import torch

from zonehop import bundle
from zonehop.networks.pshop.voxels.stage import PSHop
from zonehop.reports.model_picture import model_picture
from zonehop.studies.case_tables import require_sound
from zonehop.studies.discovery import find_cases
from zonehop.studies.errors import InputError
from zonehop.studies.study import read_study
from zonehop.transforms.threads import torch_threads
from zonehop.workflows.output.guarded import GuardedFolder


def explain(scan: Path, output_dir: Path, model: Path | None = None) -> list[Path]:
    """Write a picture of each PSHop stage of `model`, or of the shipped one, and return their paths."""
    if len(cases := require_sound(find_cases(scan))) > 1:
        raise InputError(f"{scan} holds {len(cases)} cases; give one scan.")
    steps = bundle.load_steps("anatomy", **{"model": model} if model else {})
    stages = {stage: name for name, stage in steps.network.stages.items() if isinstance(stage, PSHop)}
    if not stages:
        raise InputError(f"{model} has no PSHop stage to show; give a model of the paper or the default preset.")
    windows: dict[torch.nn.Module, torch.Tensor] = {}

    def keep_window(stage: torch.nn.Module, inputs: tuple[torch.Tensor]) -> None:
        windows.setdefault(stage, inputs[0])

    for stage in stages:
        stage.register_forward_pre_hook(keep_window)
    with torch_threads(1):  # so that a stage sees the scan as it is before it sees any mirror image
        steps.infer({"image": read_study(cases[0]).t2})
        pictures = {
            f"pshop_{name}.png": model_picture(f"The {name} stage", stage, windows[stage])
            for stage, name in stages.items()
        }
    GuardedFolder(output_dir).write(pictures)
    return [output_dir / name for name in pictures]
