"""Anyone's own nnU-Net, as a model of lesions or of the anatomy."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch

from zonehop.networks.nnunet.folders import ResultsFolder
from zonehop.networks.nnunet.network import TrainedNetwork
from zonehop.studies.datasets import SEQUENCE_NAMES
from zonehop.studies.errors import InputError
from zonehop.studies.labels import structure_named
from zonehop.transforms.sequences import CHANNELS


class OwnNetwork(TrainedNetwork):
    """An nnU-Net v2 that zonehop did not train. Its dataset.json says what it takes and what it marks.

    Args:
        models: its results folder, its data set's, or an `nnUNet_results` that holds no other.
        finds: what it is to be used for.
        channels: what it takes, as in "t2,adc,dwi", where dataset.json's names do not tell.
        fold: one fold to use, in place of the mean of all.
    """

    preset, caveat, synthetic = "nnU-Net", "", False

    def __init__(
        self,
        models: str | Path,
        finds: Literal["lesions", "anatomy"],
        channels: str | Sequence[str] | None = None,
        fold: int | None = None,
    ) -> None:
        super().__init__(folder := ResultsFolder.find(Path(models)), fold)
        self.finds = finds
        self.inputs = _given_channels(channels, folder) if channels else _named_channels(folder, finds)
        self.has_regions = self.managers()[0].get_label_manager(folder.dataset).has_regions
        self.structures = _structures(folder, finds, self.has_regions)
        self.finds_zones = len(self.structures) == 2
        self.member_names = (f"nnU-Net {self.configuration}",)
        self.trained_on = f"{folder.dataset.get('numTraining', 'an unknown number of')} studies, outside zonehop."

    @property
    def is_upright(self) -> bool:
        """Whether it was trained with a reader that turns every scan to RAS. The others keep a file's own order."""
        return str(self.folder.plans.get("image_reader_writer")).endswith("WithReorient")

    @property
    def usual_adc(self) -> float | None:
        """The median ADC of its training labels, which tells their units."""
        if "adc" not in self.inputs:
            return None
        intensities = self.managers()[0].foreground_intensity_properties_per_channel
        return max(intensities.get(str(self.inputs.index("adc")), {}).get("median", 0), 0) or None

    def chosen(self, probabilities: torch.Tensor) -> torch.Tensor:
        """From nnU-Net's channels to ours: lesion; or background with either the gland, or PZ and TZ."""
        join = torch.amax if self.has_regions else torch.sum  # regions may overlap, and labels do not
        found = torch.stack([join(probabilities[outputs], dim=0) for outputs in self.structures]).clamp(max=1)
        return found if self.finds == "lesions" else torch.cat([(1 - found.sum(dim=0, keepdim=True)).relu(), found])

    def export(self, models: Path) -> None:
        """Copy what prediction needs into another folder."""
        self.folder.export(models)


def _given_channels(channels: str | Sequence[str], folder: ResultsFolder) -> tuple[str, ...]:
    given = tuple(name.strip().lower() for name in (channels.split(",") if isinstance(channels, str) else channels))
    if len(given) != len(folder.channel_names) or not set(given) <= set(CHANNELS):
        raise InputError(
            f"--lesion-channels is {','.join(given)}, and {folder.path} takes {', '.join(folder.channel_names)}; "
            f"name each of those in order, from {', '.join(CHANNELS)}."
        )
    return given


def _named_channels(folder: ResultsFolder, finds: str) -> tuple[str, ...]:
    def meaning(name: str) -> str | None:
        sequences = (role for role, words in SEQUENCE_NAMES.items() if re.search(words, name, re.IGNORECASE))
        return next(sequences, None) or (name.lower() if name.lower() in CHANNELS else None)

    named = [meaning(name) for name in folder.channel_names]
    if named == [None] and finds == "anatomy":
        return ("t2",)
    if None in named or len(set(named)) < len(named):
        remedy = "say so with --lesion-channels, as in t2,adc,dwi" if finds == "lesions" else "name them T2, ADC or DWI"
        raise InputError(
            f"{folder.path} calls its channels {', '.join(folder.channel_names)} in dataset.json, "
            f"which does not tell the sequences; {remedy}."
        )
    return tuple(filter(None, named))


def _structures(folder: ResultsFolder, finds: str, has_regions: bool) -> list[list[int]]:
    """For each structure that is wanted, the network's outputs that make it up."""
    labels = {name: value for name, value in folder.dataset["labels"].items() if name not in ("background", "ignore")}
    outputs: dict[str | None, list[int]] = {}
    for position, (name, value) in enumerate(labels.items()):
        outputs.setdefault(structure_named(name.replace("_", " ")), []).append(position if has_regions else int(value))
    if finds == "lesions" and ("lesion" in outputs or set(outputs) == {None}):
        return [outputs.get("lesion") or outputs[None]]
    # Any other label might lie inside the gland, and leave a hole in it.
    if finds == "anatomy" and set(outputs) - {"gland"} == {"pz", "tz"} and (has_regions or "gland" not in outputs):
        return [outputs["pz"], outputs["tz"]]
    if finds == "anatomy" and "gland" in outputs and (has_regions or len(outputs) == 1):
        return [outputs["gland"]]
    wanted = "one `lesion`" if finds == "lesions" else "them PZ and TZ, or prostate"
    raise InputError(
        f"{folder.path} marks {', '.join(labels)}; choose another model, or in dataset.json name {wanted}."
    )
