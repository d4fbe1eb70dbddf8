"""Model folders. They are nnU-Net results folders; a member's has our record in its dataset.json."""

from __future__ import annotations

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from zonehop.networks.layouts import results_in
from zonehop.networks.running import read_checkpoint
from zonehop.studies.errors import InputError
from zonehop.studies.files import write_atomically
from zonehop.studies.members import Member

FORMAT_VERSION = 1
CONFIGURATION = "3d_fullres"
RESULTS = f"nnUNetTrainer__nnUNetPlans__{CONFIGURATION}"
FINAL, BEST = "checkpoint_final.pth", "checkpoint_best.pth"
DESCRIPTIONS = ("dataset.json", "plans.json")
SYNTHETIC_CAVEAT = "The lesion models were trained on synthetic lesions and are not validated."
# nnU-Net z-scores any channel but one of this name, and the zone labels must stay labels.
CHANNEL_NAMES = {"t2": "T2", "adc": "ADC", "dwi": "DWI", "zones": "noNorm"}


def describe_dataset(
    member: Member, spacing_mm: float, margin_mm: float, cases: int, trained_on: str, synthetic: bool
) -> dict[str, Any]:
    """The content of a member's dataset.json."""
    return {
        "channel_names": {str(index): CHANNEL_NAMES[name] for index, name in enumerate(member.channels)},
        "labels": {"background": 0, member.target: 1},
        "numTraining": cases,
        "file_ending": ".nii.gz",
        "zonehop": {
            "format_version": FORMAT_VERSION,
            "channels": list(member.channels),
            "masking": [zone.name for zone in member.zones],
            "spacing_mm": spacing_mm,
            "margin_mm": margin_mm,
            "trained_on": trained_on,
            "caveat": SYNTHETIC_CAVEAT * synthetic,
            "synthetic": synthetic,
        },
    }


@dataclass(frozen=True)
class ResultsFolder:
    """One trained nnU-Net's files: the folder that holds plans.json, dataset.json and the folds."""

    path: Path
    dataset: dict[str, Any]
    plans: dict[str, Any]

    @classmethod
    def find(cls, models: Path) -> ResultsFolder:
        """The one nnU-Net in or below `models`. Of one data set's several, the full-resolution 3D one."""
        found = results_in(models)
        if len({path.parent for path in found}) == 1:
            found = [path for path in found if path.name.endswith(f"__{CONFIGURATION}")] or found
        if len(found) != 1:
            names = ", ".join(str(path.relative_to(models)) for path in found)
            raise InputError(f"{models} holds {len(found)} nnU-Nets ({names}); give the folder of one.")
        return cls(found[0], *_read_descriptions(found[0]))

    @property
    def channel_names(self) -> list[str]:
        """What dataset.json calls each input channel, in order."""
        names = self.dataset.get("channel_names") or self.dataset["modality"]
        return [str(names[index]) for index in sorted(names, key=int)]

    def checkpoints(self, fold: int | str | None = None) -> list[Path]:
        """The weights of one fold, or of those that nnU-Net would average: the final ones, or else the best."""
        folds = ("[0-9]*", "all") if fold is None else (fold,)
        choices = (sorted(self.path.glob(f"fold_{one}/{name}")) for name in (FINAL, BEST) for one in folds)
        return next(filter(None, choices), [])

    def export(self, models: Path, dtype: torch.dtype = torch.float32) -> None:
        """Copy what prediction and fine-tuning need: no scans, no logs and no optimiser."""
        target = models.joinpath(*self.path.resolve().parts[-2:])
        for path in self.checkpoints():
            checkpoint = read_checkpoint(path)
            weights = checkpoint["network_weights"]
            # nnU-Net lists most tensors under several names; one copy serves them all.
            copies = {tensor.data_ptr(): tensor.to(dtype) for tensor in weights.values()}
            slim = {
                "network_weights": {name: copies[tensor.data_ptr()] for name, tensor in weights.items()},
                "init_args": {"configuration": checkpoint["init_args"]["configuration"]},
                **{key: checkpoint.get(key) for key in ("trainer_name", "inference_allowed_mirroring_axes")},
            }
            torch.save(slim, content := io.BytesIO())
            write_atomically(target / path.relative_to(self.path), content.getvalue())
        for name in DESCRIPTIONS:
            write_atomically(target / name, (self.path / name).read_bytes())


@dataclass(frozen=True)
class MemberFolder(ResultsFolder):
    """A trained member's files, checked against what that member must be."""

    member: Member

    @classmethod
    def open(cls, models: Path, member: Member) -> MemberFolder:
        """The member's folder in `models`. One that is missing or does not fit is an error."""
        path = models / member.dataset / RESULTS
        if not any(path.glob(f"fold_*/{FINAL}")):
            raise InputError(f"{models} has no trained {member.name}; train it, or choose another ensemble or folder.")
        folder = cls(path, *_read_descriptions(path), member)
        try:
            folder._check()
        except (KeyError, TypeError) as error:
            raise InputError(
                f"{path} has no sound dataset.json and plans.json from zonehop; train it again."
            ) from error
        return folder

    @property
    def record(self) -> dict[str, Any]:
        """What zonehop noted of the member in its dataset.json, with what release 0.1.0 left unsaid."""
        record = self.dataset["zonehop"]
        return {"margin_mm": 0.0, "synthetic": bool(record["caveat"]), "validation": {}, **record}

    def note(self, **changes: Any) -> None:
        """Change some of the record in dataset.json."""
        dataset = self.dataset | {"zonehop": self.record | changes}
        write_atomically(self.path / "dataset.json", json.dumps(dataset, indent=1))

    def _check(self) -> None:
        if self.record["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {self.record['format_version']}, "
                f"and this release reads version {FORMAT_VERSION}; upgrade zonehop."
            )
        needed = describe_dataset(self.member, 0, 0, 0, "", False)
        pairs = {
            "channels": (self.record["channels"], needed["zonehop"]["channels"]),
            "channel names": (self.dataset["channel_names"], needed["channel_names"]),
            "masking": (self.record["masking"], needed["zonehop"]["masking"]),
            "spacing": (self.plans["configurations"][CONFIGURATION]["spacing"], [self.record["spacing_mm"]] * 3),
        }
        for what, (found, wanted) in pairs.items():
            if found != wanted:
                raise InputError(
                    f"{self.path} has the {what} {found}, where {self.member.name} needs {wanted}; train it again."
                )


def _read_descriptions(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        dataset, plans = (json.loads((path / name).read_bytes()) for name in DESCRIPTIONS)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} has no sound dataset.json and plans.json; copy them again.") from error
    return dataset, plans
