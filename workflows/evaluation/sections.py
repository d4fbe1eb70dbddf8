"""The parts of a comparison: one for detection and one for each structure, on the cases that all methods have."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from zonehop.metrics.agreement import agreement
from zonehop.metrics.curves import AUROC, AVERAGE_PRECISION, SENSITIVITIES
from zonehop.metrics.measures import Measure, measure_detection, measure_scores
from zonehop.reports.glossary import METRICS
from zonehop.reports.plots import Plot, bland_altman_plot, box_plots, curve_plot
from zonehop.workflows.evaluation.groups import PATIENT, Row, by_column, caveat_of, grouped, heading_of
from zonehop.workflows.evaluation.results import Method
from zonehop.workflows.evaluation.scores import (
    COUNTS,
    DISTANCES,
    VOLUMES,
    findings_of,
    has_volumes_to_agree,
    of_those_found,
)

DETECTION = "detection"
BY_GROUP = ("dice", "tolerant_dice", "false_positive", AUROC, AVERAGE_PRECISION, SENSITIVITIES[1])


@dataclass
class Section:
    """What a comparison says of detection, or of one structure in one kind of case."""

    structure: str
    caveat: str
    heading: str
    measures: list[Measure]
    groups: dict[tuple[str, str], list[Measure]]  # by a column and its value
    plots: dict[str, Plot] = field(default_factory=dict)  # by the stem of their files
    notes: list[str] = field(default_factory=list)
    agreements: list[dict[str, Any]] = field(default_factory=list)  # of each method's volumes
    counts: dict[str, list[list[int]]] = field(default_factory=dict)  # each method's patients by number of lesions


@dataclass(frozen=True)
class Sections:
    """Builds the sections. A case is a row with what any method's table says of it, such as its site."""

    methods: Sequence[Method]
    by: Sequence[str]

    def of(self, cases: Sequence[Row]) -> Iterator[Section]:
        """Detection first, if every method has it."""
        by_heading = grouped(sorted(cases, key=caveat_of), heading_of)
        if "lesions" in by_heading and all(method.lesions is not None for method in self.methods):
            yield self._detection(by_heading["lesions"])
        yield from map(self._structure, by_heading.values())

    def _detection(self, cases: Sequence[Row]) -> Section:
        findings = {method.name: findings_of(cases, method.lesions or ()) for method in self.methods}
        groups = {key: self._detect(own, BY_GROUP) for key, own in self._groups(cases)}
        section = Section(DETECTION, "", DETECTION, self._detect(cases), groups)
        curves, first = {name: own.curves() for name, own in findings.items()}, findings[self.methods[0].name]
        for kind in first.curves():
            section.plots[kind] = curve_plot(kind, {name: own[kind] for name, own in curves.items() if kind in own})
        ill, lesions = np.count_nonzero(first.true_lesions), first.true_lesions.sum()
        section.notes.append(f"Of {len(cases)} cases, {ill} have lesions: {lesions} in all.")
        if why := first.why_undefined():
            section.notes.append(f"Undefined figures are left out: {why}.")
        section.notes += [
            f"{method.name} gave masks without probabilities, so its curves have a single operating point."
            for method in self.methods
            if method.summary and not method.summary.get(DETECTION)
        ]
        return section

    def _detect(self, cases: Sequence[Row], only: Sequence[str] = ()) -> list[Measure]:
        measures = measure_detection([findings_of(cases, m.lesions or ()) for m in self.methods], _patients(cases))
        defined = (one for one in measures if not any(math.isnan(cell["mean"]) for cell in one.cells))
        return [one for one in defined if one.metric in only or not only]

    def _structure(self, cases: Sequence[Row]) -> Section:
        names, heading = [method.name for method in self.methods], heading_of(cases[0])
        groups = {key: self._measure(own, BY_GROUP) for key, own in self._groups(cases)}
        section = Section(cases[0]["structure"], caveat_of(cases[0]), heading, self._measure(cases, [*METRICS]), groups)
        stem = "_".join(f"{section.structure} {section.caveat}".replace(",", "").split())
        overlaps = {METRICS[name].label: self._complete(cases, name)[1] for name in ("dice", "tolerant_dice")}
        if overlaps := {label: values for label, values in overlaps.items() if len(values)}:
            section.plots[f"boxplot_{stem}"] = box_plots(heading, names, overlaps)
        if all(has_volumes_to_agree([_own(method, case) for case in cases]) for method in self.methods):
            predicted, true = (self._values(cases, name).T for name in VOLUMES)
            volumes = dict(zip(names, zip(predicted, true, strict=True), strict=True))
            section.agreements = [agreement(*pair) | {"n": len(cases)} for pair in volumes.values()]
            section.plots[f"bland_altman_{stem}"] = bland_altman_plot(heading, volumes)
        for count in COUNTS[1:]:
            if len(values := self._complete(cases, count)[1].astype(int)):
                by_method = [np.bincount(own, minlength=values.max() + 1).tolist() for own in values.T]
                section.counts[count.replace("_", " ")] = by_method
        return section

    def _measure(self, cases: Sequence[Row], metrics: Sequence[str]) -> list[Measure]:
        measures = []
        for metric in metrics:
            kept, values = self._complete(cases, metric)
            if kept:
                measures.append(measure := measure_scores(metric, values, _patients(kept)))
                if metric in DISTANCES:
                    for cell, distances, dice in zip(
                        measure.cells, values.T, self._values(kept, "dice").T, strict=True
                    ):
                        cell |= of_those_found(distances, dice)
        return measures

    def _groups(self, cases: Sequence[Row]) -> list[tuple[tuple[str, str], list[Row]]]:
        return [((column, value), own) for column in self.by for value, own in by_column(cases, column).items()]

    def _values(self, cases: Sequence[Row], metric: str) -> np.ndarray:
        return np.array([[_own(method, case).get(metric, np.nan) for method in self.methods] for case in cases])

    def _complete(self, cases: Sequence[Row], metric: str) -> tuple[list[Row], np.ndarray]:
        """The cases in which every method has this score, and the scores, (cases, methods)."""
        values = self._values(cases, metric)
        whole = np.isfinite(values).all(axis=1)
        return [case for case, is_whole in zip(cases, whole, strict=True) if is_whole], values[whole]


def _own(method: Method, case: Row) -> Row:
    return method.rows[case["structure"], case["case"]]


def _patients(cases: Sequence[Row]) -> list[str]:
    return [case[PATIENT] for case in cases]
