"""Refining an anatomy model on a few corrected scans, and keeping the result only if it is no worse."""

from __future__ import annotations

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from zonehop.metrics.overlap import dice
from zonehop.studies.case import Case
from zonehop.studies.errors import InputError
from zonehop.studies.files import write_atomically
from zonehop.studies.labels import Zone
from zonehop.studies.masks import read_anatomy
from zonehop.studies.sources import read_scan
from zonehop.transforms.metatensors import to_volumes
from zonehop.workflows.segment import load_pipeline
from zonehop.workflows.training.anatomy import training_config

VALIDATION_SHARE = 0.25


@dataclass(frozen=True)
class Refinery:
    """Each round starts again from `base` with all corrections so far, so errors cannot pile up."""

    base: Path
    folder: Path

    @property
    def model(self) -> Path:
        """The best so far."""
        return accepted if (accepted := self.folder / "model.pt").exists() else self.base

    def last_round(self) -> dict[str, Any]:
        path = self.folder / "round.json"
        return json.loads(path.read_bytes()) if path.exists() else {}

    def refine(self, cases: Sequence[Case]) -> dict[str, Any]:
        roles = self._roles(cases)
        training, validation = ([case for case in cases if roles[case.name] == role] for role in ("train", "validate"))
        if not (training and validation):
            raise InputError(
                "Retraining needs two corrected scans, one to learn from and one to check on; submit more."
            )
        candidate = self.folder / "candidate.pt"
        training_config("default", cases=training, init=self.base, model=candidate).get_parsed_content(
            "train::trainer"
        ).run()
        before, after = (mean_dice(model, validation) for model in (self.model, candidate))
        if after >= before:
            if self.model != self.base:
                shutil.copyfile(self.model, self.folder / "previous.pt")
            candidate.replace(self.folder / "model.pt")
        record = {"accepted": after >= before, "dice_before": before, "dice_after": after, "roles": roles}
        write_atomically(self.folder / "round.json", json.dumps(record, indent=2))
        return record

    def _roles(self, cases: Sequence[Case]) -> dict[str, str]:
        """A scan keeps its role for good, so that no model is ever checked on a scan that it learned from."""
        roles: dict[str, str] = self.last_round().get("roles", {})
        for case in cases:
            held = [roles[other.name] for other in cases if other.name in roles]
            too_few = held.count("validate") < VALIDATION_SHARE * len(held)
            roles.setdefault(case.name, "validate" if too_few else "train")
        return roles


def mean_dice(model: Path, cases: Sequence[Case]) -> float:
    """Over the cases, and over the gland and any zones of each."""
    steps, scores = load_pipeline(model=model).anatomy, []
    for case in cases:
        assert case.t2
        scan = read_scan(case.t2)
        truth, [labels] = read_anatomy(case, scan.grid).array, to_volumes(steps({"image": scan})["pred"])
        pairs = [(labels.array > 0, truth.max(axis=-1))]
        if case.zones:
            pairs += [(labels.array == zone, truth[..., zone - 1]) for zone in (Zone.PZ, Zone.TZ)]
        scores.append(np.mean([dice(*pair) for pair in pairs]))
    return float(np.mean(scores))
