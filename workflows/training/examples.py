"""What the nnU-Nets learn from: each case, preprocessed as at inference, with its truth."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from zonehop.studies.case import Case
from zonehop.studies.case_tables import require_sound
from zonehop.studies.errors import InputError
from zonehop.studies.labels import MaskKind
from zonehop.studies.lesion_truth import read_true_lesions
from zonehop.studies.masks import read_anatomy, read_mask_on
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

    def read(self, case: Case) -> dict[str, Any] | None:
        """The dictionary that `preprocessing` takes, with a `label` channel for each target; `None` to leave it out."""
        raise NotImplementedError


class LesionExamples(Examples):
    """Cases with lesion masks. A patient without lesions needs an empty one: a blank cell means that nobody looked."""

    preprocessing, column, targets = "lesion_preprocessing", "lesions", ("lesion",)

    def read(self, case: Case) -> dict[str, Any] | None:
        study = read_study(case)
        try:
            study.require_diffusion()
        except InputError as error:
            raise InputError(f"{case.name}: {error}") from None
        if not (truth := read_true_lesions(case, study.t2.grid)):
            return None
        zones = anatomy_source(case.with_masks(["zones"]), load_pipeline().anatomy)(study).zones
        assert zones
        if case.gland:
            zones = Volume(zones.array * (read_mask_on(case.gland, zones.grid, MaskKind.GLAND).array > 0), zones.affine)
        return {**study.scans, "zones": zones, "label": truth}


class ZoneExamples(Examples):
    """Cases with zone masks, for SM4TZPZS."""

    preprocessing, column, targets = "zone_preprocessing", "zones", ("pz", "tz")

    def read(self, case: Case) -> dict[str, Any]:
        assert case.t2
        t2 = read_scan(case.t2)
        return {"image": t2, "label": Volume(read_anatomy(case, t2.grid).array.astype(np.uint8), t2.affine)}
