"""An evaluation's summary, for a terminal."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

from zonehop.metrics.curves import AUROC, AVERAGE_PRECISION, SENSITIVITIES

TRAINED_ON_THESE = "The model was trained on the cases marked `training cases`, so their figures are not its accuracy."
DETECTION = {
    AUROC: "patient AUROC",
    AVERAGE_PRECISION: "lesion AP",
    SENSITIVITIES[1]: "sensitivity at 1 false positive a case",
}


def summary_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    """What was assumed and left out, then the main figures, then the same for each group."""
    yield from summary["assumptions"]
    for side, names in summary["unpaired"].items():
        if names:
            yield f"Unpaired {side} cases ({len(names)}): {', '.join(names[:10])}{', …' * (len(names) > 10)}"
    yield from (f"{case} is left out of the lesion scores: {why}." for case, why in summary["left_out"].items())
    structures, detection = summary.get("apart", summary["structures"]), summary["detection"] or {}
    if any("training cases" in heading for heading in structures):
        yield TRAINED_ON_THESE
    yield from _figures(structures, detection)
    for column in summary["by"]:
        for value, own in summary[f"by_{column}"].items():
            yield f"{column} {value or 'blank'}:"
            yield from (f"  {line}" for line in _figures(own, detection.get(f"by_{column}", {}).get(value)))


def _figures(structures: Mapping[str, Any], detection: Mapping[str, Any] | None) -> Iterator[str]:
    for heading, metrics in sorted(structures.items(), key=lambda item: item[0].partition(" ")[2]):
        yield f"{heading}: {', '.join(_means(metrics))}"
    if detection:
        figures = (
            f"{label} {_with_interval(detection[name], detection['intervals'][name])}"
            for name, label in DETECTION.items()
        )
        reason = f": {why}" if (why := detection["undefined_because"]) else ""
        yield f"{', '.join(figures)} (n = {detection['n']}){reason}"


def _means(metrics: Mapping[str, Any]) -> Iterator[str]:
    shown = {"dice": "Dice", "tolerant_dice": "tolerant Dice", "hd95_mm": "HD95 (mm)"}
    for name, label in (shown | {"false_positive": "false-positive patients"}).items():
        if (figures := metrics.get(name, {})).get("n"):
            misses = f"; median {figures['median']:.1f}" if "missed" in figures else ""
            misses += f"; {figures['missed']} missed" if figures.get("missed") else ""
            if figures.get("missed") and figures["mean_found"] is not None:
                misses += f", and {figures['mean_found']:.1f} where found"
            yield f"{label} {figures['mean']:.3f} (n = {figures['n']}{misses})"


def _with_interval(value: float, interval: Mapping[str, float]) -> str:
    if math.isnan(value):
        return "undefined"
    return f"{value:.3f}" + ("" if math.isnan(interval["low"]) else " [{low:.3f} to {high:.3f}]".format(**interval))
