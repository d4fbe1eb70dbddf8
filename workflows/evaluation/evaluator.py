"""`zonehop evaluate`: the evaluator of the bundle's evaluate.yaml."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ignite.engine import Engine
from tqdm import tqdm

from zonehop.metrics import MetricHandler
from zonehop.studies.errors import InputError
from zonehop.workflows.evaluation.channels import STRUCTURES, load_comparison
from zonehop.workflows.evaluation.groups import LABELLER, PATIENT, TRAINING_CASE, column_names
from zonehop.workflows.evaluation.pairing import Comparison, Pairing
from zonehop.workflows.evaluation.scores import Scores, require_free

READERS, READ_AHEAD = 2, 8
UNCONFIRMED = "a biopsy found cancer, but in none of the drawn lesions"


@dataclass
class Evaluation:
    """Scores one comparison at a time, so memory holds a few cases' voxels and a row of numbers for the rest."""

    pairing: Pairing
    case_metrics: Mapping[str, MetricHandler]
    cohort_metrics: Mapping[str, MetricHandler]
    output_dir: str | Path
    settings: Mapping[str, Any] = field(default_factory=dict)
    by: str | Sequence[str] = ()  # columns of the truth's table

    def run(self) -> dict[str, Any]:
        """Write cases.csv, summary.json and any lesions.csv, and return the summary."""
        scores = self.score()
        scores.save(Path(self.output_dir))
        return scores.summary

    def score(self) -> Scores:
        """A row for each case and structure, one for each lesion, and their summary."""
        comparisons, by = self.pairing.comparisons, self._columns()
        require_free(Path(self.output_dir), any(comparison.lesions for comparison in comparisons))
        scored: list[tuple[Comparison, list[str]]] = []
        lesions: list[dict[str, Any]] = []
        errors: dict[str, str] = {}
        left_out: dict[str, str] = {}
        has_probabilities = False

        def step(_engine: Engine, batch: tuple[Comparison, Future]) -> list[dict[str, Any]]:
            nonlocal has_probabilities
            comparison, name = batch[0], batch[0].truth.name
            try:
                loaded = batch[1].result()
            except InputError as error:
                errors[name] = str(error)
                return [{}]
            if not loaded:
                left_out[name] = UNCONFIRMED
                return [{}]
            scored.append((comparison, loaded["structures"]))
            lesions.extend({"case": name} | row for row in loaded.get("lesions", ()))
            has_probabilities |= loaded.get("has_probabilities", False)
            return [loaded]

        engine = Engine(step)
        for name, handler in {**self.case_metrics, **self.cohort_metrics}.items():
            handler.attach(engine, name)
        count = len(comparisons)
        engine.run(tqdm(_read_ahead(comparisons), total=count, unit="pair", disable=None if count > 1 else True))
        # Only now, since a reader at work may have silenced stderr.
        sys.stderr.writelines(f"{error}\n" for error in errors.values())
        detection = {name: engine.state.metrics[name] for name in self.cohort_metrics} if has_probabilities else None
        notes = {"unpaired": self.pairing.unpaired, "assumptions": self.pairing.assumptions, "left_out": left_out}
        scores = Scores.of(list(self._rows(scored, by)), lesions, by, detection)
        scores.summary.update(self.settings, **notes, errors=errors)
        return scores

    def _columns(self) -> list[str]:
        known = {column for comparison in self.pairing.comparisons for column in comparison.truth.columns}
        for column in (by := column_names(self.by)):
            if column not in known:
                raise InputError(f"--by {column} names no column of the truth; give a case table with that column.")
            if column in ("case", "structure", "notice", PATIENT, TRAINING_CASE, *self.case_metrics):
                raise InputError(f"--by {column} would replace a column of the scores; rename it in your table.")
        return by

    def _rows(self, scored: list[tuple[Comparison, list[str]]], by: list[str]) -> Iterator[dict[str, Any]]:
        details = {name: handler.metric_fn.get_buffer() for name, handler in self.case_metrics.items()}
        patients: dict[str, int] = {}
        for index, (comparison, structures) in enumerate(scored):
            truth = comparison.truth
            about = {
                PATIENT: patients.setdefault(truth.patient, len(patients) + 1),
                TRAINING_CASE: "yes" * (comparison.predicted.is_training_case and not comparison.lesions),
                **{column: truth.columns[column] for column in ("site", LABELLER, *by) if column in truth.columns},
            }
            for structure in structures:
                values = {name: float(scores[index, STRUCTURES.index(structure)]) for name, scores in details.items()}
                yield {"case": truth.name, "structure": structure} | values | about


def _read_ahead(comparisons: Sequence[Comparison]) -> Iterator[tuple[Comparison, Future]]:
    """Each comparison with its loading, which other threads do while earlier ones are scored."""
    waiting: deque[tuple[Comparison, Future]] = deque()
    with ThreadPoolExecutor(READERS) as readers:
        for comparison in comparisons:
            waiting.append((comparison, readers.submit(load_comparison, comparison)))
            if len(waiting) > READ_AHEAD:
                yield waiting.popleft()
        yield from waiting
