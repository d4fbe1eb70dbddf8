"""Training nnU-Net members: build their data sets, plan, preprocess and train, resuming at any point."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from zonehop import bundle
from zonehop.networks.layouts import layout_of
from zonehop.networks.nnunet.ensemble import Ensemble
from zonehop.networks.nnunet.folders import MemberFolder, describe_dataset
from zonehop.networks.nnunet.presets import PRESETS, Preset
from zonehop.networks.nnunet.trainer import fold_folder, steps_left, train_fold
from zonehop.networks.nnunet.workspace import Workspace
from zonehop.networks.running import best_device
from zonehop.networks.stages.protocol import Progress, no_progress
from zonehop.studies.errors import InputError
from zonehop.studies.files import write_atomically
from zonehop.studies.folds import assign_folds
from zonehop.studies.members import Member
from zonehop.studies.volume import Volume
from zonehop.transforms import MaskByZone
from zonehop.transforms.metatensors import to_volumes
from zonehop.workflows.fingerprints import digest, digest_case
from zonehop.workflows.parallel import Workers
from zonehop.workflows.resuming import claim
from zonehop.workflows.training.examples import Examples

STEPS_TO_WARM_UP, STEPS_TO_TIME = 2, 8


def choose_preset(name: str | None, device: str | None, **changes: float | None) -> Preset:
    """The named preset, or else the one that suits the device, with any of its values replaced."""
    name = name or ("full" if best_device(device).type == "cuda" else "small")
    given: dict[str, Any] = {key: value for key, value in changes.items() if value is not None}
    return replace(PRESETS[name], **given)


def open_start(models: Path | None, members: Sequence[Member]) -> dict[Member, MemberFolder]:
    """The models to fine-tune. Loading them as an ensemble checks them before any work is done."""
    if not models:
        return {}
    if layout_of(models) != "members":
        raise InputError(f"{models} was not trained by zonehop, so it cannot be fine-tuned here; leave out --init.")
    return dict(zip(members, Ensemble(models, members).folders, strict=True))


@dataclass
class MemberTrainer:
    """The trainer of train_lesions.yaml. `start` holds the members to fine-tune, if any."""

    examples: Examples
    members: Sequence[Member]
    preset: Preset
    start: dict[Member, MemberFolder]
    output_dir: str | Path
    seed: int = 0
    device: str | None = None
    workers: Workers = field(default_factory=Workers)

    def __post_init__(self) -> None:
        self.workspace = Workspace(Path(self.output_dir).absolute())
        # nnU-Net reads meaning into file names, so it gets numbers in place of the cases' own names.
        self.cases = {f"case{number:05d}": case for number, case in enumerate(self.examples.cases)}
        self.origin = next((folder.record for folder in self.start.values()), None)
        self.spacing_mm = self.origin["spacing_mm"] if self.origin else self.preset.spacing_mm
        self.synthetic = self.examples.synthetic or any(folder.record["synthetic"] for folder in self.start.values())

    def run(self) -> dict[str, int]:
        """Returns the fold of each case that was used, by the case's name."""
        if any(self.workspace.root.resolve() == folder.path.parents[1].resolve() for folder in self.start.values()):
            raise InputError(f"{self.output_dir} holds the models to start from; choose another output folder.")
        if not (self.workspace.root / "job.json").exists() and any(self.workspace.root.glob("Dataset9*")):
            raise InputError(f"{self.output_dir} holds other models; choose another output folder.")
        cases = digest([(digest_case(case), case.patient) for case in self.cases.values()])
        init = self.origin and self.origin["trained_on"]
        job = {"cases": cases, "preset": asdict(self.preset), "seed": self.seed, "init": init}
        claim(self.workspace.root, job | {"zones": self.examples.zones_from})
        folds = self._prepare()
        self._train()
        return {self.cases[name].name: fold for name, fold in folds.items()}

    def _prepare(self) -> dict[str, int]:
        folds_file = self.workspace.root / "work" / "folds.json"
        if missing := [member for member in self.members if not self.workspace.is_prepared(member)]:
            margin_mm = self._margin_mm()
            positive = self._write_raw(missing, margin_mm)
            by_name = {self.cases[name].name: has_target for name, has_target in positive.items()}
            used = [self.cases[name] for name in positive]
            by_case = assign_folds(used, self.preset.folds, self.seed, lambda case: (by_name[case.name], case.site))
            folds = {name: by_case[self.cases[name].name] for name in positive}
            write_atomically(folds_file, json.dumps(folds))
            for member in missing:
                count = len(self.workspace.case_names(member))
                dataset = describe_dataset(
                    member, self.spacing_mm, margin_mm, count, self._describe(positive), self.synthetic
                )
                self.workspace.prepare(member, dataset, folds, self.preset, self.start.get(member))
        return json.loads(folds_file.read_bytes())

    def _margin_mm(self) -> float:
        """The preset's; but members that join others in a folder take theirs, which release 0.1.0 did not record."""
        for path in self.workspace.root.glob("work/preprocessed/*/dataset.json"):
            return json.loads(path.read_bytes())["zonehop"].get("margin_mm", 0.0)
        return self.preset.margin_mm if self.members[0].zones else 0.0

    def _write_raw(self, members: Sequence[Member], margin_mm: float) -> dict[str, bool]:
        """Returns whether each case that was used has anything to find."""
        spacings = {"spacing_mm": self.spacing_mm, "zone_spacing_mm": self.spacing_mm}
        preprocessing = bundle.load_steps(self.examples.preprocessing, margin_mm=margin_mm, **spacings)
        positive, learnable = {}, set()
        for name, case in tqdm(self.cases.items(), desc="Reading", unit="case"):
            if (data := self.examples.read(case)) is None:
                tqdm.write(f"{case.name} is left out: its biopsy found cancer, but in no drawn lesion.", sys.stderr)
                continue
            positive[name] = bool(data["label"].array.any())
            data = preprocessing(data)
            for member in members:
                masking = MaskByZone(member)
                region, channels = masking.region(data["image"].as_tensor()), to_volumes(masking(data["image"]))
                label = (data["label"].as_tensor()[self.examples.targets.index(member.target)] > 0.5) & region
                if region.any():
                    self.workspace.add_case(
                        member, name, channels, Volume(label.numpy().view(np.uint8), channels[0].affine)
                    )
                learnable |= {member} if label.any() else set()
        if idle := [member.name for member in members if member not in learnable]:
            raise InputError(
                f"No case has a lesion for {idle[0]} to learn from; add cases, or choose another ensemble."
            )
        return positive

    def _describe(self, positive: dict[str, bool]) -> str:
        own = (
            self.examples.description
            or f"{len(positive)} studies, {sum(positive.values())} of them with {self.examples.column}."
        )
        return f"{own} Fine-tuned from models trained on: {self.origin['trained_on']}" if self.origin else own

    def _train(self) -> None:
        folds: Sequence[int | str] = range(self.preset.folds) if self.preset.folds > 1 else ["all"]
        jobs = [(member, fold) for fold in folds for member in self.members]
        left = sum(steps_left(fold_folder(self.workspace, *job), self.preset) for job in jobs)
        total = len(jobs) * self.preset.epochs * self.preset.iterations
        with tqdm(desc="Training", total=total, initial=total - left, unit="step", mininterval=1) as bar:
            # Steps elsewhere cannot be watched from here, so the bar moves a whole job at a time.
            advance = no_progress if self.workers.are_elsewhere else _estimating(bar)
            train = partial(_train_job, self.workspace, self.preset, self.device, self.seed, self.start, advance)
            for steps in self.workers.map(train, jobs):
                bar.update(steps if self.workers.are_elsewhere else 0)


def _train_job(
    workspace: Workspace,
    preset: Preset,
    device: str | None,
    seed: int,
    start: dict[Member, MemberFolder],
    advance: Progress,
    job: tuple[Member, int | str],
) -> int:
    steps = steps_left(fold_folder(workspace, *job), preset)
    train_fold(workspace, *job, preset, best_device(device), seed, start.get(job[0]), advance)
    return steps


def _estimating(bar: tqdm) -> Callable[[], None]:
    """Advances the bar, and says once, after a few steps, how long the whole run will take."""
    times: list[float] = []

    def advance() -> None:
        bar.update()
        if len(times) < STEPS_TO_WARM_UP + STEPS_TO_TIME:
            times.append(time.perf_counter())
            if len(times) == STEPS_TO_WARM_UP + STEPS_TO_TIME:
                seconds = np.diff(times[STEPS_TO_WARM_UP:]).mean() * (bar.total - bar.n)
                length = f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{seconds / 60:.1f} minutes"
                bar.write(f"Training will take about {length}. If it stops, the same command resumes it.", sys.stderr)

    return advance
