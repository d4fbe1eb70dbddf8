"""Training an anatomy model: the bundle's trainer."""

from __future__ import annotations

import copy
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from monai.bundle import ConfigParser
from monai.data import Dataset

from zonehop import bundle
from zonehop.networks.pshop import PRESETS
from zonehop.networks.pshop.cascade import Cascade, TrainingScan
from zonehop.studies.case import Case
from zonehop.studies.case_tables import require_sound
from zonehop.studies.errors import InputError
from zonehop.studies.files import keep_aside
from zonehop.transforms import RandAcquisitiond
from zonehop.workflows.fingerprints import digest_source
from zonehop.workflows.training.judges import MIN_PATIENTS, fit_judges

MAX_COPIES = 32
JUDGED_CASES = 50  # at most, with zones and without: the judges have few weights, and outlining is slow
ONE_READER = threading.Lock()  # reading silences stderr and warnings, which all threads share
NO_MASKS = "No case has a gland or zone mask; give a table with a `gland` or `zones` column."


def training_config(preset: str, steps: int | None = None, **overrides: Any) -> ConfigParser:
    """train.yaml for a PSHop preset, or with a baseline's config on top."""
    if preset not in PRESETS:
        overrides |= {"steps": steps} if steps else {}
        return bundle.parse("train", preset, **overrides)
    if steps:
        raise InputError(f"--steps is for the vnet and unet2d baselines; leave it out with the {preset} preset.")
    return bundle.parse("train", preset=preset, **overrides)


def training_items(cases: Iterable[Case]) -> list[dict[str, Any]]:
    """A dictionary for MONAI's transforms from each case that has a gland or zone mask."""
    usable = require_sound([case for case in cases if case.has_anatomy])
    if lacking := next((case for case in usable if not case.t2), None):
        raise InputError(f"Case {lacking.name} has no T2 scan; add one.")
    return [{"image": case.t2, "label": case} for case in usable]


def describe(cases: list[Case]) -> str:
    """What a model says that it was trained on."""
    sites = {case.site for case in cases if case.site}
    origin = f" from {len(sites)} site{'s' * (len(sites) > 1)}" if sites else ""
    return f"{len(cases)} T2 scans{origin}, {sum(bool(case.zones) for case in cases)} of them with zone masks"


def check_model_path(path: Path) -> None:
    """Raise `InputError` unless a model can be written there, so that it fails before the training and not after."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the model's file, such as {path / 'model.pt'}.")
    try:
        if path.exists():
            Cascade.load(path)
    except InputError:
        raise InputError(f"{path} exists and is not a model; choose another name.") from None
    path.parent.mkdir(parents=True, exist_ok=True)


def save_model(network: Cascade, path: Path) -> None:
    """Write a model. One that is there already took someone's time to train, and is kept beside it."""
    if path.exists():
        print(f"The earlier {path.name} is kept as {keep_aside(path).name}.")
    network.save(path)


@dataclass
class AnatomyTrainer:
    """The trainer of train.yaml: it fits a new network, or refines a trained one, and writes `model_file`."""

    network: Cascade
    dataset: Dataset
    augmentation: RandAcquisitiond
    intensity: Callable
    model_file: str | Path
    seed: int = 0
    max_epochs: int = 1  # MONAI's bundle properties ask for it; PSHop learns in one pass

    def run(self) -> Cascade:
        """Train, save and return the network."""
        check_model_path(Path(self.model_file))
        cases = [item["label"] for item in self.dataset.data]
        if not cases:
            raise InputError(NO_MASKS)
        scans = [partial(self._scans, index) for index in range(len(cases))]
        if self.network.trained_on:
            self.network.refine(scans, self.seed)
            self.network.trained_on += f"; refined on {describe(cases)}"
        else:
            self.network.fit(scans, self.seed)
            self.network.trained_on = describe(cases)
            if len({case.patient for case in cases}) >= MIN_PATIENTS:
                self.fit_judges()
        self.network.training_t2s += [digest_source(case.t2) for case in cases]
        save_model(self.network, Path(self.model_file))
        return self.network

    def fit_judges(self) -> None:
        """Fit the judges of a network whose stages have learned the same cases."""
        has_zones = np.array([bool(item["label"].zones) for item in self.dataset.data])
        kinds = (np.flatnonzero(kind).tolist() for kind in (has_zones, ~has_zones))
        drawn = sorted(index for kind in kinds for index in kind[:: len(kind) // JUDGED_CASES + 1])
        unseen = [partial(self._copies, index, seed=hash((self.seed, index, 1))) for index in drawn]
        fit_judges(self.network, unseen, self.intensity, self.seed)

    def _scans(self, index: int) -> Iterator[TrainingScan]:
        count = min(max(math.ceil(self.network.settings.training_scans / len(self.dataset)), 1), MAX_COPIES)
        for scan in map(self.intensity, islice(self._copies(index, seed=hash((self.seed, index))), count)):
            yield scan["image"], scan["label"]

    def _copies(self, index: int, seed: int) -> Iterator[dict[str, Any]]:
        """A case's scan as it is, then augmented copies without end."""
        augmentation = copy.copy(self.augmentation)
        augmentation.set_random_state(seed)
        with ONE_READER:
            original = self.dataset[index]
        yield original
        while True:
            yield augmentation(original)  # type: ignore[misc]
