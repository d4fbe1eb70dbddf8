"""From a comparison's files to the channels that the metrics score."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from scipy import ndimage

from zonehop.metrics.detection import detection_map, match_lesions
from zonehop.metrics.lesions import lesions_by_zone
from zonehop.metrics.masks import FIELD_OF_VIEW
from zonehop.studies.case import Case
from zonehop.studies.errors import InputError
from zonehop.studies.file_names import PROBABILITY
from zonehop.studies.labels import LESION_THRESHOLD, MaskKind, Zone
from zonehop.studies.lesion_truth import read_true_lesions
from zonehop.studies.masks import as_labels, as_zones, has_fractions, read_together
from zonehop.studies.morphology import label_lesions, zones_of
from zonehop.studies.volume import Grid, Volume, bounding_box
from zonehop.workflows.evaluation.mask_sets import CaseMasks
from zonehop.workflows.evaluation.pairing import Comparison

STRUCTURES = ("gland", "pz", "tz", "lesions", "lesions_pz", "lesions_tz")

Masks = dict[str, tuple[np.ndarray, np.ndarray]]  # structure → predicted, true


def load_comparison(comparison: Comparison) -> dict[str, Any] | None:
    """`pred` and `label` have a channel for each of `STRUCTURES`; `structures` names those assessed.

    `None` stands for a patient whom the biopsies leave out.
    """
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
    return _channels(masks, true.grid, whole)


def _load_lesions(comparison: Comparison) -> dict[str, Any] | None:
    true_path, biopsies = comparison.truth.paths["lesions"], comparison.truth.biopsies
    path, map_path = (comparison.predicted.paths.get(role) for role in ("lesions", PROBABILITY))
    whole, volumes = read_together(*((one, MaskKind.LESIONS) for one in (true_path, path, map_path, biopsies)))
    zones = None
    # Most patients have no lesion on either side, and reading is most of the work.
    if comparison.zones and any(volume.array.any() for volume in volumes):
        zones = _read_zones_around(comparison.zones, volumes[0].grid, whole, true_path)
        volumes = [volume.pasted(zones.grid, nearest=True) for volume in volumes]
    true, guess, probability, _ = volumes
    grid, labels = true.grid, as_labels(true, true_path).array
    if biopsies:
        if not (confirmed := read_true_lesions(Case(name="", lesions=true_path, biopsies=biopsies), grid)):
            return None
        labels = labels * confirmed.array
    truth = labels > 0
    predicted, scores = _prediction(guess, path, probability, map_path)
    # A plain mask counts as certain, so that a blank map, which looks like one, keeps its place.
    detections = predicted.astype(np.float32) if scores is None else detection_map(scores)
    masks: Masks = {"lesions": (predicted, truth)}
    if comparison.zones and (not zones or zones.array.any()):
        by_zone = lesions_by_zone(predicted, truth, zones or Volume(labels, grid.affine))
        masks |= {f"lesions_{zone.name.lower()}": pair for zone, pair in by_zone.items()}
    return _channels(masks, grid, whole) | {
        "probability": torch.from_numpy(detections)[None],
        "lesion_label": torch.from_numpy(truth)[None],
        "has_probabilities": scores is not None,
        "lesions": list(_lesion_rows(detections, labels, grid, zones)),
    }


def _prediction(
    mask: Volume, path: Path | None, probability: Volume, map_path: Path | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The predicted voxels, and their probabilities if there are any. A file not named as a map may still be one."""
    scores = _probabilities(probability, map_path) if map_path else None
    if has_fractions(mask.array):
        own = _probabilities(mask, path)
        return own > LESION_THRESHOLD, own if scores is None else scores
    if scores is not None and not path:
        return scores > LESION_THRESHOLD, scores
    return as_labels(mask, path).array > 0, scores


def _probabilities(volume: Volume, source: object) -> np.ndarray:
    values = np.nan_to_num(volume.array.astype(np.float32))
    if not 0 <= values.min() <= values.max() <= 1.001:
        raise InputError(f"{source} is neither a mask nor probabilities from 0 to 1; check the path.")
    return values.clip(max=1)


def _read_zones_around(masks: CaseMasks, lesions: Grid, whole: Grid, true_path: Path) -> Volume:
    """The zones on the lesions' voxels, in a box that holds both."""
    field, [stored] = read_together((path := masks.paths["zones"], MaskKind.ZONES))
    if not field.overlaps(whole):
        raise InputError(f"{path} and {true_path} share no space; check that they are of the same scan.")
    zones = as_zones(as_labels(stored, path), path, masks.zone_values)
    return zones.pasted(lesions.around(np.concatenate([lesions.corners_mm(), zones.grid.corners_mm()])), nearest=True)


def _lesion_rows(
    detections: np.ndarray, labels: np.ndarray, grid: Grid, zones: Volume | None
) -> Iterator[dict[str, Any]]:
    """The rows of lesions.csv."""
    sides = {"true": label_lesions(labels > 0)[0], "predicted": label_lesions(detections > 0)[0]}
    places = {kind: ndimage.value_indices(numbers, ignore_value=0) for kind, numbers in sides.items()}
    homes = {kind: zones_of(numbers, zones) for kind, numbers in sides.items() if zones and zones.array.any()}
    for match in match_lesions(detections, labels > 0):
        voxels = places[match.kind][match.number]
        centre = grid.to_world(np.mean(voxels, axis=1)).tolist()
        yield match._asdict() | {
            "zone": Zone(homes[match.kind][match.number]).name if homes else None,
            "label": int(labels[voxels].max()) if match.kind == "true" else None,
            "volume_ml": len(voxels[0]) * grid.voxel_ml,
            **dict(zip(("right_mm", "anterior_mm", "superior_mm"), centre, strict=True)),
        }


def _channels(masks: Masks, grid: Grid, whole: Grid) -> dict[str, Any]:
    everything = np.logical_or(*next(iter(masks.values())))
    box = bounding_box(everything) if everything.any() else (slice(0, 1),) * 3

    def stacked(side: int) -> MetaTensor:
        nothing = np.zeros_like(everything[box])
        channels = np.stack([masks[name][side][box] if name in masks else nothing for name in STRUCTURES])
        tensor = Volume(np.moveaxis(channels, 0, -1), grid.crop(box).affine).to_metatensor()
        tensor.meta[FIELD_OF_VIEW] = whole.shape
        return tensor

    return {"pred": stacked(0), "label": stacked(1), "structures": list(masks)}
