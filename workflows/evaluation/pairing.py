"""Pairs of predicted and true masks."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from zonehop.studies.errors import InputError
from zonehop.studies.file_names import PROBABILITY, UNNAMED_MASK
from zonehop.studies.labels import MaskKind
from zonehop.workflows.evaluation.mask_sets import CaseMasks, find_masks, guess_kind, pair_by_name


@dataclass(frozen=True)
class Comparison:
    """One case's anatomy, or its lesions."""

    predicted: CaseMasks
    truth: CaseMasks
    lesions: bool
    zones: CaseMasks | None = None  # for sorting the lesions


@dataclass
class Pairing:
    """What will be scored, what found no partner, and what had to be assumed."""

    comparisons: list[Comparison] = field(default_factory=list)
    unpaired: dict[str, list[str]] = field(default_factory=dict)
    assumptions: list[str] = field(default_factory=list)


def pair_masks(
    predicted: str | Path,
    truth: str | Path,
    kind: str | None = None,
    zones: str | Path | None = None,
    zone_order: str | None = None,
    predicted_zone_order: str | None = None,
) -> Pairing:
    """Find the masks on both sides, and pair them by case. The arguments are the keys of evaluate.yaml."""
    sides = {
        "predicted": find_masks(Path(predicted), predicted_zone_order),
        "truth": find_masks(Path(truth), zone_order),
    }
    if Path(predicted).resolve() == Path(truth).resolve():
        _split_picai_folder(sides["predicted"])
    zone_masks = find_masks(Path(zones), zone_order) if zones else []
    assumptions = _name_the_masks(sides, MaskKind(kind) if kind else None)
    _rename(zone_masks, MaskKind.ZONES)
    # Two files are a pair, whatever their names.
    two_files = all(len(side) == 1 for side in sides.values()) and not (
        Path(predicted).is_dir() and Path(truth).is_dir()
    )
    if two_files:
        for masks in (*sides["predicted"], *zone_masks[:1] * (len(zone_masks) == 1)):
            masks.name = sides["truth"][0].name
    pairing = pair_cases(sides["predicted"], sides["truth"], zone_masks, kind)
    if not pairing.comparisons:
        raise InputError(
            f"{predicted} and {truth} share no case with the same kind of mask; check the names and --kind."
        )
    pairing.assumptions = assumptions
    return pairing


def pair_cases(
    predicted: list[CaseMasks],
    truth: list[CaseMasks],
    zones: list[CaseMasks] | None = None,
    kind: str | None = None,
) -> Pairing:
    """Pair masks that were already found, keeping to those of one `kind` if it is given."""
    zones_of = {true.name: masks for masks, true in pair_by_name(zones or [], truth)}
    wanted = [
        (lesions, roles)
        for lesions, roles in ((False, {"gland", "zones"}), (True, {"lesions", PROBABILITY}))
        if (kind is None or kind in roles) and any(roles & set(masks.paths) for masks in predicted)
    ] or [(kind == "lesions", {"lesions"} if kind == "lesions" else {"gland", "zones"})]
    comparisons = [
        Comparison(
            guess,
            true,
            lesions,
            next((m for m in (zones_of.get(true.name), true, guess) if m and "zones" in m.paths), None),
        )
        for guess, true in pair_by_name(predicted, truth)
        for lesions, roles in wanted
        if (roles - {PROBABILITY}) & set(true.paths) and (guess.failed or roles & set(guess.paths))
    ]
    paired = {id(masks) for comparison in comparisons for masks in (comparison.predicted, comparison.truth)}
    sides = {"predicted": predicted, "truth": truth}
    return Pairing(comparisons, {side: [m.name for m in found if id(m) not in paired] for side, found in sides.items()})


def _split_picai_folder(predicted: list[CaseMasks]) -> None:
    """picai_eval takes one folder with both `_detection_map` and `_label`, of which the label is no prediction."""
    for masks in predicted:
        if PROBABILITY in masks.paths:
            masks.paths.pop(UNNAMED_MASK, None)


def _name_the_masks(sides: dict[str, list[CaseMasks]], kind: MaskKind | None) -> list[str]:
    """Give every mask whose file name does not tell its kind one, and return what was assumed."""
    assumptions = []
    for side, other in (("truth", "predicted"), ("predicted", "truth")):
        if not (paths := [masks.paths[UNNAMED_MASK] for masks in sides[side] if UNNAMED_MASK in masks.paths]):
            continue
        known = {role for masks in sides[other] for role in masks.paths} - {UNNAMED_MASK}
        if kind:
            assumed = kind
        elif known and known <= {"lesions", PROBABILITY}:
            assumed = MaskKind.LESIONS
        else:
            assumed, reason = guess_kind(paths, anatomy=side == "predicted" and bool(known) and "lesions" not in known)
            assumptions.append(f"The {side} masks were taken as {assumed}, since {reason}; set --kind if they are not.")
        _rename(sides[side], assumed)
    return assumptions


def _rename(cases: list[CaseMasks], kind: MaskKind) -> None:
    for masks in cases:
        if UNNAMED_MASK in masks.paths:
            masks.paths.setdefault(kind, masks.paths.pop(UNNAMED_MASK))
