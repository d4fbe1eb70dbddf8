"""Model folders. They are nnU-Net results folders, with our record in each member's dataset.json."""

from __future__ import annotations

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zonehop.studies.errors import InputError
from zonehop.studies.files import require_checksums, write_atomically
from zonehop.studies.members import Member

FORMAT_VERSION = 1
CONFIGURATION = "3d_fullres"
RESULTS = f"nnUNetTrainer__nnUNetPlans__{CONFIGURATION}"
FINAL = "checkpoint_final.pth"
SYNTHETIC_CAVEAT = "The lesion models were trained on synthetic lesions and are not validated."
# nnU-Net z-scores any channel but one of this name, and the zone labels must stay labels.
CHANNEL_NAMES = {"t2": "T2", "adc": "ADC", "dwi": "DWI", "zones": "noNorm"}


def describe_dataset(member: Member, spacing_mm: float, cases: int, trained_on: str, synthetic: bool) -> dict[str, Any]:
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
            "trained_on": trained_on,
            "caveat": SYNTHETIC_CAVEAT * synthetic,
            "synthetic": synthetic,
        },
    }


@dataclass(frozen=True)
class MemberFolder:
    """A trained member's files, checked against what that member must be."""

    member: Member
    path: Path
    dataset: dict[str, Any]
    plans: dict[str, Any]

    @classmethod
    def open(cls, models: Path, member: Member) -> MemberFolder:
        """The member's folder in `models`. One that is missing or does not fit is an error."""
        path = models / member.dataset / RESULTS
        if not any(path.glob(f"fold_*/{FINAL}")):
            raise InputError(f"{models} has no trained {member.name}; train it, or choose another ensemble or folder.")
        try:
            dataset, plans = (json.loads((path / name).read_bytes()) for name in ("dataset.json", "plans.json"))
            folder = cls(member, path, dataset, plans)
            folder._check()
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} has no sound dataset.json and plans.json from zonehop; train it again."
            ) from error
        return folder

    @property
    def record(self) -> dict[str, Any]:
        """What zonehop noted of the member in its dataset.json."""
        return self.dataset["zonehop"]

    def checkpoints(self, fold: int | str | None = None) -> list[Path]:
        """The final weights of one fold, or of all."""
        return sorted(self.path.glob(f"fold_{'*' if fold is None else fold}/{FINAL}"))

    def export(self, models: Path, dtype: torch.dtype = torch.float32) -> None:
        """Copy what prediction and fine-tuning need: no scans, no logs and no optimiser."""
        target = models / self.member.dataset / RESULTS
        for path in self.checkpoints():
            checkpoint = read_checkpoint(path)
            weights = checkpoint["network_weights"]
            # nnU-Net lists most tensors under several names; one copy serves them all.
            copies = {tensor.data_ptr(): tensor.to(dtype) for tensor in weights.values()}
            slim = {
                "network_weights": {name: copies[tensor.data_ptr()] for name, tensor in weights.items()},
                "init_args": {"configuration": checkpoint["init_args"]["configuration"]},
                **{key: checkpoint[key] for key in ("trainer_name", "inference_allowed_mirroring_axes")},
            }
            torch.save(slim, content := io.BytesIO())
            write_atomically(target / path.relative_to(self.path), content.getvalue())
        for name in ("dataset.json", "plans.json"):
            write_atomically(target / name, (self.path / name).read_bytes())

    def _check(self) -> None:
        if self.record["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {self.record['format_version']}, "
                f"and this release reads version {FORMAT_VERSION}; upgrade zonehop."
            )
        needed = describe_dataset(self.member, 0, 0, "", False)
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


def read_checkpoint(path: Path) -> dict[str, Any]:
    """A checkpoint, read without running pickled code. Only the numpy scalars of nnU-Net's logs are allowed."""
    scalar = np.float64(0).__reduce__()[0]
    numpy_scalars: list[Any] = [np.dtype, np.dtypes.Float32DType, np.dtypes.Float64DType]
    numpy_scalars += [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]  # numpy 1 and 2
    require_checksums(path)
    try:
        with torch.serialization.safe_globals(numpy_scalars):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise InputError(f"{path} is damaged or holds more than weights; train or copy it again.") from error
