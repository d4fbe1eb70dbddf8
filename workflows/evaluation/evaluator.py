"""`zonehop evaluate`: the evaluator of the bundle's evaluate.yaml."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ignite.engine import Engine
from tqdm import tqdm

from zonehop.metrics import MetricHandler
from zonehop.studies.errors import InputError
from zonehop.workflows.evaluation.channels import STRUCTURES, load_comparison
from zonehop.workflows.evaluation.pairing import Comparison, Pairing
from zonehop.workflows.evaluation.scores import save_scores, summarise


@dataclass
class Evaluation:
    """Scores one comparison at a time, so memory holds one case's voxels and a row of numbers for the rest."""

    pairing: Pairing
    case_metrics: Mapping[str, MetricHandler]
    cohort_metrics: Mapping[str, MetricHandler]
    output_dir: str | Path
    settings: Mapping[str, Any] = field(default_factory=dict)

    def run(self) -> dict[str, Any]:
        """Write cases.csv and summary.json, and return the summary."""
        return self.save(*self.score())

    def score(self) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        """A row for each case and structure, and their summary."""
        scored: list[tuple[str, list[str]]] = []
        errors: dict[str, str] = {}
        has_probabilities = False

        def step(_engine: Engine, comparison: Comparison) -> list[dict[str, Any]]:
            nonlocal has_probabilities
            try:
                loaded = load_comparison(comparison)
            except InputError as error:
                errors[comparison.truth.name] = str(error)
                tqdm.write(str(error), file=sys.stderr)
                return [{}]
            scored.append((comparison.truth.name, loaded["structures"]))
            has_probabilities |= loaded.get("has_probabilities", False)
            return [loaded]

        engine = Engine(step)
        for name, handler in {**self.case_metrics, **self.cohort_metrics}.items():
            handler.attach(engine, name)
        comparisons = self.pairing.comparisons
        engine.run(tqdm(comparisons, unit="pair", disable=None if len(comparisons) > 1 else True))
        details = {name: handler.metric_fn.get_buffer() for name, handler in self.case_metrics.items()}
        rows = [
            {"case": case, "structure": structure}
            | {name: float(scores[index, STRUCTURES.index(structure)]) for name, scores in details.items()}
            for index, (case, structures) in enumerate(scored)
            for structure in structures
        ]
        patients = sum(row["structure"] == "lesions" for row in rows)
        detection = {name: engine.state.metrics[name] for name in self.cohort_metrics} | {"n": patients}
        return rows, {
            **self.settings,
            "structures": summarise(rows),
            "detection": detection if has_probabilities else None,
            "unpaired": self.pairing.unpaired,
            "assumptions": self.pairing.assumptions,
            "errors": errors,
        }

    def save(self, rows: list[dict[str, Any]], summary: dict[str, Any]) -> dict[str, Any]:
        """Write both, if anything was scored, and return the summary."""
        if rows:
            save_scores(Path(self.output_dir), rows, summary)
        return summary
