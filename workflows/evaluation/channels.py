"""From a comparison's files to the channels that the metrics score."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor

from zonehop.metrics.lesions import lesions_in
from zonehop.metrics.masks import FIELD_OF_VIEW
from zonehop.studies.errors import InputError
from zonehop.studies.file_names import PROBABILITY
from zonehop.studies.labels import LESION_THRESHOLD, MaskKind, Zone
from zonehop.studies.masks import as_labels, as_zones, has_fractions, read_together
from zonehop.studies.volume import Grid, Volume
from zonehop.workflows.evaluation.pairing import Comparison

STRUCTURES = ("gland", "pz", "tz", "lesions", "lesions_pz", "lesions_tz")

Masks = dict[str, tuple[np.ndarray, np.ndarray]]  # structure → predicted, true


def load_comparison(comparison: Comparison) -> dict[str, Any]:
    """`pred` and `label` have a channel for each of `STRUCTURES`; `structures` names those assessed."""
    return (_load_lesions if comparison.lesions else _load_anatomy)(comparison)


def _load_anatomy(comparison: Comparison) -> dict[str, Any]:
    truth, predicted = comparison.truth, comparison.predicted
    kinds = [MaskKind.ZONES if "zones" in masks.paths else MaskKind.GLAND for masks in (truth, predicted)]
    true_path, path = truth.paths[kinds[0]], predicted.paths.get(kinds[1])
    whole, (true, guess) = read_together((true_path, kinds[0]), (path, kinds[1]))
    true, guess = as_labels(true, true_path), as_labels(guess, path)
    masks: Masks = {"gland": (guess.array > 0, true.array > 0)}
    if "zones" in truth.paths and ("zones" in predicted.paths or predicted.failed):
        true = as_zones(true, true_path, truth.zone_values)
        guess = as_zones(guess, path, predicted.zone_values, "--predicted-zone-order")
        masks |= {zone.name.lower(): (guess.array == zone, true.array == zone) for zone in (Zone.PZ, Zone.TZ)}
    return _channels(masks, true.affine, whole)


def _load_lesions(comparison: Comparison) -> dict[str, Any]:
    true_path, paths, zones = comparison.truth.paths["lesions"], comparison.predicted.paths, comparison.zones
    path = paths.get("lesions") or paths.get(PROBABILITY)
    zones_path = zones.paths["zones"] if zones else None
    lesion_masks = [(one, MaskKind.LESIONS) for one in (true_path, path, paths.get(PROBABILITY))]
    whole, (true, guess, probability, zone_mask) = read_together(*lesion_masks, (zones_path, MaskKind.ZONES))
    truth = as_labels(true, true_path).array > 0
    scores = np.nan_to_num((probability if PROBABILITY in paths else guess).array.astype(np.float32))
    is_map = has_fractions(guess.array)
    if (is_map or PROBABILITY in paths) and not 0 <= scores.min() <= scores.max() <= 1.001:
        raise InputError(f"{paths.get(PROBABILITY) or path} is neither a mask nor probabilities from 0 to 1.")
    predicted = guess.array > (LESION_THRESHOLD if guess.array.dtype.kind == "f" else 0)
    masks: Masks = {"lesions": (predicted, truth)}
    if zones:
        labels = as_zones(as_labels(zone_mask, zones_path), zones_path, zones.zone_values).array
        masks |= {f"lesions_{z.name.lower()}": lesions_in(z, predicted, truth, labels) for z in (Zone.PZ, Zone.TZ)}
    return _channels(masks, true.affine, whole) | {
        # A plain mask counts as certain, so that a blank map, which looks like one, keeps its place.
        "probability": torch.from_numpy(scores.clip(max=1))[None],
        "lesion_label": torch.from_numpy(truth)[None],
        "has_probabilities": is_map or PROBABILITY in paths,
    }


def _channels(masks: Masks, affine: np.ndarray, whole: Grid) -> dict[str, Any]:
    def stacked(side: int) -> MetaTensor:
        nothing = np.zeros_like(next(iter(masks.values()))[side])
        channels = np.stack([masks[name][side] if name in masks else nothing for name in STRUCTURES])
        tensor = Volume(np.moveaxis(channels, 0, -1), affine).to_metatensor()
        tensor.meta[FIELD_OF_VIEW] = whole.shape
        return tensor

    return {"pred": stacked(0), "label": stacked(1), "structures": list(masks)}
