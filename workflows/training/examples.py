"""What the nnU-Nets learn from: each case, preprocessed as at inference, with its truth."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from zonehop.studies.case import Case
from zonehop.studies.case_tables import require_sound
from zonehop.studies.errors import InputError
from zonehop.studies.lesion_truth import read_true_lesions
from zonehop.studies.masks import read_anatomy, read_gland
from zonehop.studies.sources import read_scan
from zonehop.studies.study import read_study
from zonehop.studies.volume import Volume
from zonehop.workflows.anatomy_sources import anatomy_source
from zonehop.workflows.segment import load_pipeline


@dataclass
class Examples:
    """The cases that one kind of nnU-Net learns from."""

    cases: Iterable[Case]
    description: str = ""
    synthetic: bool = False

    preprocessing: ClassVar[str]  # a key of inference.yaml
    column: ClassVar[str]
    targets: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        self.cases = require_sound([case for case in self.cases if getattr(case, self.column)])
        if not self.cases:
            raise InputError(f"No case has a mask in a `{self.column}` column; add one for each case to train on.")

    @property
    def zones_from(self) -> Path | None:
        """The model that gives the cases' zones, if the user chose one."""
        return None

    def read(self, case: Case) -> dict[str, Any] | None:
        """The dictionary that `preprocessing` takes, with a `label` channel for each target; `None` to leave it out."""
        raise NotImplementedError

    def read_held_out(self, case: Case) -> dict[str, Any] | None:
        """As `read`, with inputs that owe nothing to the case's truth."""
        return self.read(case)


@dataclass
class LesionExamples(Examples):
    """Cases with lesion masks. A patient without lesions needs an empty one: a blank cell means that nobody looked.

    Their zones come from `zone_models` or `model` if one is given; else from the table, or else the shipped model.
    """

    model: Path | None = None
    zone_models: Path | None = None

    preprocessing, column, targets = "lesion_preprocessing", "lesions", ("lesion",)

    @property
    def zones_from(self) -> Path | None:
        return self.zone_models or self.model

    def read(self, case: Case) -> dict[str, Any] | None:
        """For training, the paper cuts the zones to the true gland."""
        if (data := self.read_held_out(case)) and case.gland:
            zones = data["zones"]
            data["zones"] = Volume(zones.array * read_gland(case.gland, zones.grid).array, zones.affine)
        return data

    def read_held_out(self, case: Case) -> dict[str, Any] | None:
        study = read_study(case)
        try:
            study.require_diffusion()
        except InputError as error:
            raise InputError(f"{case.name}: {error}") from None
        if not (truth := read_true_lesions(case, study.t2.grid)):
            return None
        given = case.with_masks([] if self.model or self.zone_models else ["zones"])
        anatomy = anatomy_source(given, load_pipeline(model=self.model, zone_models=self.zone_models).anatomy)(study)
        if not anatomy.zones:
            raise InputError(f"{self.model} finds no zones, which the lesion models need; choose another model.")
        return {**study.scans, "zones": anatomy.zones, "label": truth}


class ZoneExamples(Examples):
    """Cases with zone masks, for SM4TZPZS."""

    preprocessing, column, targets = "zone_preprocessing", "zones", ("pz", "tz")

    def read(self, case: Case) -> dict[str, Any]:
        assert case.t2
        t2 = read_scan(case.t2)
        return {"image": t2, "label": Volume(read_anatomy(case, t2.grid).array.astype(np.uint8), t2.affine)}
