"""Refining an anatomy model on a few corrected scans, and keeping the result only if it is no worse."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from zonehop import bundle
from zonehop.metrics.overlap import dice
from zonehop.networks.pshop import Cascade
from zonehop.studies.case import Case
from zonehop.studies.errors import InputError
from zonehop.studies.files import write_atomically
from zonehop.studies.labels import MaskKind, Zone
from zonehop.studies.masks import read_anatomy
from zonehop.studies.sources import read_scan
from zonehop.transforms.metatensors import to_volumes
from zonehop.workflows.fingerprints import fingerprints_of
from zonehop.workflows.output.placing import earlier_folders
from zonehop.workflows.training.anatomy import check_model_path, save_model, training_config

VALIDATION_SHARE = 0.25


@dataclass(frozen=True)
class Refinery:
    """Rounds of refining `base`, kept in `folder`.

    Each round starts again from `base` with all corrections so far, so errors cannot pile up.
    """

    base: Path
    folder: Path
    seed: int = 0

    @property
    def model(self) -> Path:
        """The best so far."""
        return accepted if (accepted := self.folder / "model.pt").exists() else self.base

    def last_round(self) -> dict[str, Any]:
        """What `refine` last returned."""
        path = self.folder / "round.json"
        return json.loads(path.read_bytes()) if path.exists() else {}

    def refine(self, cases: Sequence[Case], witnesses: Sequence[Case] = ()) -> dict[str, Any]:
        """Learn from most of `cases`, and accept the new model if it is no worse on the rest and on `witnesses`."""
        roles = self._roles(cases)
        training, validation = ([c for c in cases if roles[c.patient] == role] for role in ("train", "validate"))
        validation += [case for case in witnesses if roles.get(case.patient) != "train"]
        if not (training and validation):
            raise InputError("Refining needs two patients' masks, one to learn from and one to check on; add more.")
        (candidate := self.folder / "candidate.pt").unlink(missing_ok=True)
        config = training_config("default", cases=training, init=self.base, model=candidate, seed=self.seed)
        config.get_parsed_content("train::trainer").run()
        before, after = (mean_dice(model, validation) for model in (self.model, candidate))
        if after >= before:
            if self.model != self.base:
                shutil.copyfile(self.model, self.folder / "previous.pt")
            candidate.replace(self.folder / "model.pt")
        record = {"accepted": after >= before, "dice_before": before, "dice_after": after, "n": len(validation)}
        write_atomically(self.folder / "round.json", json.dumps(record | {"roles": roles}, indent=2))
        return self.last_round()

    def _roles(self, cases: Sequence[Case]) -> dict[str, str]:
        """A patient keeps their role for good, so that no model is ever checked on a scan that it learned from."""
        roles: dict[str, str] = self.last_round().get("roles", {})
        patients = dict.fromkeys(case.patient for case in cases)
        for patient in patients:
            held = [roles[other] for other in patients if other in roles]
            too_few = held.count("validate") < VALIDATION_SHARE * len(held)
            roles.setdefault(patient, "validate" if too_few else "train")
        return roles


def refine_into(
    model_file: Path, base: Path, cases: Sequence[Case], witnesses: Sequence[Case] = (), seed: int = 0
) -> dict[str, Any]:
    """One round of `Refinery`, which writes the better of the old and the new model to `model_file`."""
    check_model_path(model_file)
    with tempfile.TemporaryDirectory() as folder:
        refinery = Refinery(base.absolute(), Path(folder), seed)
        record = refinery.refine(cases, witnesses)
        save_model(Cascade.load(refinery.model), model_file)
    return record


def split_by_corrections(cases: Sequence[Case], output_dir: Path) -> tuple[list[Case], list[Case]]:
    """The cases whose anatomy a person edited in `output_dir`, with that as their truth; and the other cases."""
    corrected, others = [], []
    for case, folder in zip(cases, earlier_folders(output_dir, cases, list(map(fingerprints_of, cases))), strict=True):
        edits = {kind: path for kind, path in (folder.corrections() if folder else {}).items() if kind != "lesions"}
        if not edits:
            others.append(case)
            continue
        latest = max(edits, key=lambda kind: (edits[kind].stat().st_mtime, kind == MaskKind.ZONES))
        truth: dict[str, Any] = {latest: edits[latest], "zone_values": None}
        corrected.append(replace(case.with_masks(()), **truth))
    if not corrected:
        raise InputError(f"No gland or zone mask of these cases has been edited in {output_dir}; check the folder.")
    return corrected, others


def mean_dice(model: Path, cases: Sequence[Case]) -> float:
    """A model's Dice, averaged over the cases and over the gland and any zones of each."""
    steps, scores = bundle.load_steps("anatomy", model=model), []
    for case in cases:
        assert case.t2
        scan = read_scan(case.t2)
        truth, [labels] = read_anatomy(case, scan.grid).array, to_volumes(steps({"image": scan})["pred"])
        pairs = [(labels.array > 0, truth.max(axis=-1))]
        if case.zones:
            pairs += [(labels.array == zone, truth[..., zone - 1]) for zone in (Zone.PZ, Zone.TZ)]
        scores.append(np.mean([dice(*pair) for pair in pairs]))
    return float(np.mean(scores))
