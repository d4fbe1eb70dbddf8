"""The anatomy model: a stage to locate the gland, one to outline it and one for its zones."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from monai.data import MetaTensor
from torch import nn
from torch.utils.data import default_collate
from tqdm import tqdm

from zonehop.networks.baselines import NetworkStage
from zonehop.networks.pshop.divider import Divider, Division
from zonehop.networks.pshop.inputs import require_preprocessed
from zonehop.networks.pshop.judges import Judges, gland_evidence, pz_evidence, soft_dice
from zonehop.networks.pshop.model_file import header_of, read_header
from zonehop.networks.pshop.settings import DEFAULT, Settings
from zonehop.networks.pshop.surfaces.outliner import Outliner
from zonehop.networks.pshop.trees import bytes_to_tensor, tensor_to_bytes
from zonehop.networks.pshop.voxels.stage import PSHop
from zonehop.networks.stages.protocol import Finding, Stage
from zonehop.studies.errors import InputError
from zonehop.studies.files import require_checksums, write_atomically
from zonehop.transforms.lattice import Lattice
from zonehop.transforms.metatensors import grid_of, lattice_of
from zonehop.transforms.threads import one_thread, side_by_side

CONFIDENCE, GLAND_EVIDENCE, PZ_EVIDENCE = "confidence", "gland_evidence", "pz_evidence"
# Each kind of stage, from its settings and its number of classes. Trees take that number from their truth.
STAGES: dict[str, Callable[[Any, int], Stage]] = {
    "voxels": lambda settings, _: PSHop(settings),
    "surface": lambda settings, _: Outliner(settings),
    "network": NetworkStage,
}

# A preprocessed image and its soft masks: the gland alone, or PZ and TZ.
TrainingScan = tuple[MetaTensor, MetaTensor]
# Called, perhaps in another thread, for a case's scan and its augmented copies.
TrainingCase = Callable[[], Iterable[TrainingScan]]


class Cascade(nn.Module):
    """An anatomy model: up to three stages that locate the gland, outline it, and divide it into PZ and TZ.

    In the default one, PSHop locates, surfaces outline, and a `Divider` corrects the border between the zones.
    Its state dict is its file format: tensors only, with the header as JSON in `_extra_state`.

    Args:
        settings: its design. It needs `fit` before use; `Cascade.load(path)` gives a trained one.
    """

    def __init__(self, settings: Settings = DEFAULT) -> None:
        super().__init__()
        self.trained_on = ""
        self.training_t2s: list[str] = []  # their fingerprints
        self._build(settings)
        self.judges = Judges()

    def _build(self, settings: Settings) -> None:
        self.settings = settings
        stages = {name: STAGES[one.kind](one, 2 if name == "zones" else 1) for name, one in settings.stages().items()}
        self.stages = nn.ModuleDict(stages)
        self.divider = settings.divider and Divider(settings.divider)

    @property
    def preset(self) -> str:
        """The name of the settings that it was trained with."""
        return self.settings.preset

    @property
    def finds_zones(self) -> bool:
        """Whether it gives PZ and TZ, and not the gland alone."""
        return self.settings.zones is not None

    def stage(self, name: str) -> Stage:
        """Its `locate`, `gland` or `zones` stage."""
        return cast(Stage, self.stages[name])

    @torch.no_grad()
    @one_thread()
    def forward(self, scans: torch.Tensor) -> torch.Tensor:
        """Preprocessed scans, (batch, 1, x, y, z), to the probabilities of background, PZ and TZ.

        A model without a zone stage gives two channels: background and gland. A tensor without an affine is taken
        to have the model's own spacing. A MetaTensor's output has `CONFIDENCE` in its meta: the soft Dice between
        the gland and the model's own probabilities. An outliner adds the evidence that `judges` foretell Dice from.
        """
        self.require_trees()
        if torch.jit.is_tracing():
            raise RuntimeError("A Cascade cannot be traced: its trees run outside torch, so the trace is a constant.")
        if not isinstance(scans, MetaTensor):
            return torch.stack([self._segment(scan)[0] for scan in scans])
        affines = scans.affine.reshape(-1, 4, 4).expand(len(scans), 4, 4)
        probabilities, notes = zip(*map(self._segment, map(MetaTensor, scans.as_tensor(), affines)), strict=True)
        output = MetaTensor(torch.stack(probabilities)).copy_meta_from(scans)
        output.meta |= default_collate(list(notes))
        return output

    def _segment(self, given: torch.Tensor) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        if isinstance(given, MetaTensor):
            image, scan, affine = given.as_tensor(), lattice_of(given), grid_of(given).affine
        else:
            image, scan, affine = given, Lattice.of_scan(given.shape[1:], self.settings.spacing_mm), None
        image = image.float().cpu()  # trees run on the CPU
        require_preprocessed(image, affine, self.settings.preprocessing)
        located, found, shares = self._run_stages(image, scan)
        gland = found.probability
        if self.divider:
            shares = self.divider(Division(image[0], scan, gland[0], shares[1]))
        zones = gland * shares
        # The outliner assumes that a gland is there, so locating gets an equal say.
        notes = {CONFIDENCE: soft_dice((gland + located.probability) / 2 if located else gland, gland > 0.5)}
        if found.sharpness is not None:
            volume_ml = float(gland.sum()) * scan.spacing_mm.prod().item() / 1000
            notes[GLAND_EVIDENCE] = gland_evidence(volume_ml, float(notes[CONFIDENCE]), found.sharpness)
            if self.finds_zones:
                notes[PZ_EVIDENCE] = pz_evidence(image, zones, found.sharpness)
        return torch.cat([1 - gland, zones]).to(given.device), notes

    def _run_stages(self, image: torch.Tensor, scan: Lattice) -> tuple[Finding | None, Finding, torch.Tensor]:
        """What locating found, what outlining found, and each zone's share of the gland."""
        located = self.stage("locate").find_gland(image, scan, []) if self.settings.locate else None
        found = self.stage("gland").find_gland(image, scan, located.poses if located else [])
        if not self.finds_zones:
            return located, found, torch.ones(1)
        return located, found, self.stage("zones").find_zones(image, scan, found.poses[0], found.probability)

    def require_trees(self) -> None:
        """Raise `InputError` if it was neither fitted nor loaded whole."""
        if not all(self.stage(name).is_fitted for name in self.stages) or (self.divider and not self.divider.is_fitted):
            raise InputError("This network has no trees; build it with Cascade.load(model_file) or fit it.")

    def fit(self, cases: Sequence[TrainingCase], seed: int = 0) -> None:
        """Every scan trains the gland; those with PZ and TZ masks train the zones too."""
        examples, zoned_cases = self._cut_examples(cases, seed)
        if not zoned_cases:
            self._build(replace(self.settings, zones=None, divider=None))
        with tqdm(desc="Fitting", total=sum(self.stage(n).steps for n in self.stages), unit="step") as bar:
            for name in self.stages:
                bar.set_postfix_str(name)
                self.stage(name).fit(examples.pop(name), seed, bar.update)
        if self.divider:
            self._fit_divider(self.divider, zoned_cases, seed)

    def _fit_divider(self, divider: Divider, cases: Sequence[TrainingCase], seed: int) -> None:
        """It learns from what the stages make of their own scans, and is left out if they miss every gland."""

        def cut(case: TrainingCase, random: np.random.Generator) -> list[torch.Tensor | None]:
            examples = []
            for image, label in islice(case(), math.ceil(divider.settings.scans / len(cases))):
                values, scan = image.as_tensor(), lattice_of(image)
                _, found, shares = self._run_stages(values, scan)
                division = Division(values[0], scan, found.probability[0], shares[1])
                examples.append(divider.example(division, label.as_tensor(), random))
            return examples

        drawn = cases[:: math.ceil(len(cases) / divider.settings.scans)]
        by_case = side_by_side(cut, drawn, np.random.default_rng(seed).spawn(len(drawn)))
        if examples := [one for case in by_case for one in case if one is not None]:
            divider.fit(examples, seed)
        else:
            self.settings, self.divider = replace(self.settings, divider=None), None

    def refine(self, cases: Sequence[TrainingCase], seed: int = 0) -> None:
        """Keep all that was learned, and add a few small trees for what these scans show to be wrong."""
        self.require_trees()
        for name, examples in self._cut_examples(cases, seed)[0].items():
            if examples:
                self.stage(name).refine(examples, seed)

    def _cut_examples(
        self, cases: Sequence[TrainingCase], seed: int
    ) -> tuple[dict[str, list[Any]], list[TrainingCase]]:
        """What each stage needs of each scan, and the cases with zones. No scan is kept, to save memory."""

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
        by_stage = {name: [one for case in by_case for stage, one in case if stage == name] for name in self.stages}
        return by_stage, [case for case, own in zip(cases, by_case, strict=True) if "zones" in dict(own)]

    def get_extra_state(self) -> torch.Tensor:
        return bytes_to_tensor(header_of(self.settings, self.trained_on, self.training_t2s))

    def set_extra_state(self, state: torch.Tensor) -> None:
        settings, self.trained_on, self.training_t2s = read_header(tensor_to_bytes(state))
        # torch loads a module before its children, so the new stages receive their state next.
        self._build(settings)

    def save(self, path: str | Path) -> None:
        """Write the model to a file."""
        self.require_trees()
        content = io.BytesIO()
        torch.save(self.state_dict(), content)
        write_atomically(Path(path), content.getvalue())

    @classmethod
    def load(cls, path: str | Path) -> Cascade:
        """The model in a file of any released format. No pickled code runs."""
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
