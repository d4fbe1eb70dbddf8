"""Telling what kind of models a folder holds, without importing any of them."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from zonehop.studies.errors import InputError

Layout = Literal["members", "nnunet", "picai"]


def results_in(models: Path) -> list[Path]:
    """The trained nnU-Nets in an `nnUNet_results` folder, in one of its data sets, or the one that it is itself."""
    folders = {path.parent for depth in range(3) for path in models.glob(f"{'*/' * depth}fold_*")}
    return sorted(folder for folder in folders if (folder / "dataset.json").is_file())


def layout_of(models: str | Path | None) -> Layout | None:
    """`members` for what zonehop trained, `nnunet` for any other nnU-Net, `picai` for PI-CAI's repository."""
    if not models:
        return None
    if any(Path(models).glob("weights/unet_F*.pt")):
        return "picai"
    if not (results := results_in(Path(models))):
        raise InputError(
            f"{models} {'holds no trained models' if Path(models).exists() else 'does not exist'}; "
            "give what zonehop trained, an nnU-Net results folder, or a clone of PI-CAI's detector."
        )
    return "members" if any(b'"zonehop"' in (path / "dataset.json").read_bytes() for path in results) else "nnunet"
