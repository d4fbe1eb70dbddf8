"""The anatomy model: a stage to locate the gland, one to outline it and one for its zones."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from torch import nn
from tqdm import tqdm

from zonehop.networks.pshop.baselines import NetworkStage
from zonehop.networks.pshop.inferer import CascadeInferer, Stage
from zonehop.networks.pshop.outliner import Outliner
from zonehop.networks.pshop.settings import DEFAULT, OutlinerSettings, PSHopSettings, Settings, StageSettings
from zonehop.networks.pshop.stage import PSHop
from zonehop.networks.pshop.trees import bytes_to_tensor, tensor_to_bytes
from zonehop.studies.errors import InputError
from zonehop.studies.files import require_checksums, write_atomically
from zonehop.transforms.metatensors import lattice_of
from zonehop.transforms.threads import side_by_side

FORMAT_VERSION = 2

# A preprocessed image and its soft masks: the gland alone, or PZ and TZ.
TrainingScan = tuple[MetaTensor, MetaTensor]
# Called once, perhaps in another thread, for a case's scan and its augmented copies.
TrainingCase = Callable[[], Iterable[TrainingScan]]


def _new_stage(name: str, settings: StageSettings) -> Stage:
    if isinstance(settings, PSHopSettings):
        return PSHop(settings)
    if isinstance(settings, OutlinerSettings):
        return Outliner(settings)
    return NetworkStage(settings, classes=2 if name == "zones" else 1)


class Cascade(nn.Module):
    """Its state dict is its file format: tensors only, with the header as JSON in `_extra_state`."""

    def __init__(self, settings: Settings = DEFAULT) -> None:
        super().__init__()
        self.trained_on = ""
        self._build(settings)

    def _build(self, settings: Settings) -> None:
        self.settings = settings
        self.stages = nn.ModuleDict({name: _new_stage(name, stage) for name, stage in settings.stages().items()})

    @property
    def preset(self) -> str:
        """The name of the settings that it was trained with."""
        return self.settings.preset

    @property
    def finds_zones(self) -> bool:
        """Whether it gives PZ and TZ, and not the gland alone."""
        return self.settings.zones is not None

    def stage(self, name: str) -> Stage:
        stage = self.stages[name]
        assert isinstance(stage, Stage)
        return stage

    def forward(self, scans: torch.Tensor) -> torch.Tensor:
        """Segment preprocessed scans, as `CascadeInferer` describes."""
        return CascadeInferer()(scans, self)

    def require_trees(self) -> None:
        if not all(self.stage(name).is_fitted for name in self.stages):
            raise InputError("This PSHop network has no trees; build it with Cascade.load(model_file) or fit it.")

    def fit(self, cases: Sequence[TrainingCase], seed: int = 0) -> None:
        """Every scan trains the gland; those with PZ and TZ masks train the zones too."""
        examples = self._cut_examples(cases, seed)
        if not examples.get("zones"):
            self._build(replace(self.settings, zones=None))
        with tqdm(desc="Fitting", total=sum(self.stage(n).steps for n in self.stages), unit="step") as bar:
            for name in self.stages:
                bar.set_postfix_str(name)
                self.stage(name).fit(examples.pop(name), seed, bar.update)

    def refine(self, cases: Sequence[TrainingCase], seed: int = 0) -> None:
        """Keep all that was learned, and add a few small trees for what these scans show to be wrong."""
        self.require_trees()
        for name, examples in self._cut_examples(cases, seed).items():
            if isinstance(stage := self.stage(name), NetworkStage):
                raise InputError("Only a PSHop model can be refined; train the baseline afresh.")
            if examples:
                stage.refine(examples, seed)

    def _cut_examples(self, cases: Sequence[TrainingCase], seed: int) -> dict[str, list[Any]]:
        """What each stage needs of each scan. No scan is kept, so memory goes to these alone."""

        def cut(case: TrainingCase, random: np.random.Generator) -> list[tuple[str, Any]]:
            examples = []
            for image, label in case():
                scan, masks = lattice_of(image), label.as_tensor()
                gland = masks.sum(dim=0, keepdim=True)
                for name in self.stages:
                    if name != "zones" or len(masks) > 1:
                        truth = masks if name == "zones" else gland
                        examples.append((name, self.stage(name).example(image.as_tensor(), truth, scan, random)))
            bar.update()
            return examples

        with tqdm(desc="Reading", total=len(cases), unit="case") as bar:
            by_case = side_by_side(cut, cases, np.random.default_rng(seed).spawn(len(cases)))
        return {name: [one for case in by_case for stage, one in case if stage == name] for name in self.stages}

    def get_extra_state(self) -> torch.Tensor:
        header = {
            "format_version": FORMAT_VERSION,
            "settings": asdict(self.settings),
            "trained_on": self.trained_on,
        }
        return bytes_to_tensor(json.dumps(header).encode())

    def set_extra_state(self, state: torch.Tensor) -> None:
        header: dict[str, Any] = json.loads(tensor_to_bytes(state))
        if header["format_version"] != FORMAT_VERSION:
            remedy = "upgrade zonehop" if header["format_version"] > FORMAT_VERSION else "train it again"
            raise InputError(
                f"The model has format version {header['format_version']}, "
                f"and this release reads version {FORMAT_VERSION}; {remedy}."
            )
        self.trained_on = header["trained_on"]
        # torch loads a module before its children, so the new stages receive their state next.
        self._build(Settings.from_dict(header["settings"]))

    def save(self, path: str | Path) -> None:
        self.require_trees()
        content = io.BytesIO()
        torch.save(self.state_dict(), content)
        write_atomically(Path(path), content.getvalue())

    @classmethod
    def load(cls, path: str | Path) -> Cascade:
        require_checksums(Path(path))
        network = cls()
        try:
            network.load_state_dict(torch.load(path, map_location="cpu", weights_only=True))
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{path} is damaged or is not a zonehop anatomy model; make one with `zonehop train anatomy`."
            ) from error
        network.require_trees()
        return network
