"""Trained members as one torch module."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from torch import nn

from zonehop.networks.nnunet.folders import MemberFolder
from zonehop.networks.nnunet.network import TrainedNetwork
from zonehop.studies.errors import InputError
from zonehop.studies.file_names import SEQUENCES
from zonehop.studies.members import ENSEMBLES, Member


class MemberNetwork(TrainedNetwork):
    """One member's folds."""

    folder: MemberFolder


class Ensemble(nn.Module):
    """The trained nnU-Nets of one ensemble.

    Args:
        models: a model folder, as `zonehop train lesions` writes it.
        members: which of its members to load.
        fold: one fold to use, in place of the mean of all.
    """

    preset, finds_zones = "SM4TZPZS", True  # what reports say of it where it gives the anatomy
    inputs = (*SEQUENCES, "zones")  # what it needs where it finds lesions

    def __init__(self, models: str | Path, members: Sequence[Member], fold: int | None = None) -> None:
        super().__init__()
        self.members = tuple(members)
        self.folders = [MemberFolder.open(Path(models), member) for member in members]
        records = [folder.record for folder in self.folders]
        if len(grids := {(record["spacing_mm"], record["margin_mm"]) for record in records}) > 1:
            raise InputError(f"{models} mixes spacings and margins of {sorted(grids)} mm; train its members together.")
        self.spacing_mm, self.margin_mm = grids.pop()
        name = next((name for name, members in ENSEMBLES.items() if members == self.members), None)
        history = [record["trained_on"] for record in records] + [records[0]["validation"].get(name, "")]
        self.trained_on, self.caveat = (
            " ".join(dict.fromkeys(sentences)).strip()
            for sentences in (history, [record["caveat"] for record in records])
        )
        self.member_names = tuple(member.name for member in members)
        self.synthetic = any(record["synthetic"] for record in records)
        self.networks = nn.ModuleList(MemberNetwork(folder, fold) for folder in self.folders)

    def export(self, models: Path) -> None:
        """Copy what prediction and fine-tuning need into another folder."""
        for folder in self.folders:
            folder.export(models)
