"""One case, from its files to its result, through the parts that a config names."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from monai.inferers import Inferer

import zonehop
from zonehop.networks.pshop import Cascade
from zonehop.networks.pshop.inferer import CONFIDENCE
from zonehop.reports.checks import check_study
from zonehop.reports.measurements import measure_anatomy, measure_lesions, number_lesions
from zonehop.reports.result import Result, new_report
from zonehop.studies.case import Case
from zonehop.studies.dicom.headers import Series
from zonehop.studies.errors import InputError
from zonehop.studies.masks import read_zones
from zonehop.studies.sources import Source
from zonehop.studies.study import Study, coverage, read_study
from zonehop.studies.volume import Volume
from zonehop.transforms.metatensors import to_volumes
from zonehop.workflows.resuming import digest

LEAST_COVERAGE_FOR_LESIONS = 0.5


@dataclass(frozen=True)
class Steps:
    """The four parts of any MONAI inference, applied to one dictionary."""

    preprocessing: Callable
    network: Any
    inferer: Inferer
    postprocessing: Callable

    @torch.no_grad()
    def infer(self, data: dict[str, Any]) -> dict[str, Any]:
        data = self.preprocessing(data)
        return {**data, "pred": self.inferer(data["image"][None], self.network)[0]}

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        return self.postprocessing(self.infer(data))


@dataclass(frozen=True)
class Anatomy:
    labels: Volume
    has_zones: bool  # else `labels` is a gland mask
    model: dict[str, Any]
    confidence: float | None = None


@dataclass(frozen=True)
class Pipeline:
    anatomy: Steps
    lesions: Steps | None = None
    save_aligned: bool = False

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the models, the options and the release."""
        weights = hashlib.sha256()
        for steps in filter(None, (self.anatomy, self.lesions)):
            for tensor in steps.network.state_dict().values():
                weights.update(tensor.cpu().numpy().tobytes())
        return digest([weights.hexdigest(), self.save_aligned, zonehop.__version__])

    def __call__(self, case: Case) -> Result:
        started = time.perf_counter()
        study = read_study(case)
        if self.lesions or self.save_aligned:
            study.require(case.name)
        anatomy = self.find_zones(case, study)
        gland = Volume((anatomy.labels.array > 0).view("uint8"), anatomy.labels.affine)
        volumes = {"gland": gland, **({"zones": anatomy.labels} if anatomy.has_zones else {})}
        report = new_report(case.name, warnings=check_study(study, gland, anatomy.confidence))
        report["confidence"] = anatomy.confidence
        report["fingerprints"] = {"origin": digest(case.origin or case.t2)}
        for name, source in study.sources.items():
            report["series"][name] = _describe(source, case.reasons.get(name, "given"))
        report |= measure_anatomy(gland, volumes.get("zones"), case.psa)
        report["models"]["anatomy"] = anatomy.model
        if self.lesions:
            volumes |= self._find_lesions(self.lesions, study, anatomy, report)
        if self.save_aligned:
            volumes["aligned"] = study.aligned()
        report["seconds"] = round(time.perf_counter() - started, 3)
        return Result(report, study, **volumes)

    def find_zones(self, case: Case, study: Study) -> Anatomy:
        """The case's own zone mask if it has one, else the anatomy model's."""
        if case.zones:
            given = read_zones(case, study.t2.grid)
            if not given.array.any():
                raise InputError(f"{case.zones} is empty; give a mask of PZ and TZ.")
            return Anatomy(given, True, {"preset": "given", "trained_on": "nothing: the zone mask was given"})
        predicted = self.anatomy({"image": study.t2})["pred"]
        [labels] = to_volumes(predicted)
        if not labels.array.any():
            raise InputError(
                f"{study.sources['t2']} shows no prostate that could be found; check that it is a pelvic T2."
            )
        network = self.anatomy.network
        if isinstance(network, Cascade):
            model = {"preset": network.settings.preset, "trained_on": network.trained_on}
            return Anatomy(
                labels, network.settings.zones is not None, model, round(float(predicted.meta[CONFIDENCE]), 3)
            )
        return Anatomy(labels, True, {"preset": "SM4TZPZS", "trained_on": network.trained_on})

    @staticmethod
    def _find_lesions(steps: Steps, study: Study, anatomy: Anatomy, report: dict[str, Any]) -> dict[str, Volume]:
        if not anatomy.has_zones:
            raise InputError(
                "The anatomy model finds no zones, which finding lesions needs; give --zones or another --model."
            )
        for name in ("adc", "dwi"):
            if (covered := coverage(study.scans[name].grid, anatomy.labels)) < LEAST_COVERAGE_FOR_LESIONS:
                raise InputError(
                    f"The {name.upper()} covers only {covered:.0%} of the gland; check that it belongs to this T2."
                )
        [probability] = to_volumes(steps({**study.scans, "zones": anatomy.labels})["pred"])
        lesions, network = number_lesions(probability), steps.network
        report["lesions"] = measure_lesions(lesions, probability, anatomy.labels, study.scans["adc"])
        report["models"]["lesions"] = {"members": [m.name for m in network.members], "trained_on": network.trained_on}
        if network.caveat:
            report["notice"] += f". {network.caveat}"
        return {"lesions": lesions, "lesion_probability": probability}


def _describe(source: Source, reason: str) -> dict[str, Any]:
    if isinstance(source, Series):
        return {"number": source.number, "description": source.description, "reason": reason}
    return {"number": None, "description": None, "reason": reason}
