"""Dice by cross-validation."""

from __future__ import annotations

import json

import numpy as np

from benchmarks import checks
from benchmarks.bench import BASELINES, PSHOPS, Bench, CrossValidation
from benchmarks.tables import Table
from zonehop.workflows.evaluation.scores import SUMMARY

DICE_HEADINGS = "n: gland, zones", "gland", "median", "lowest", "TZ", "PZ"


def five_folds(bench: Bench) -> Table:
    yield "masks", "model", *DICE_HEADINGS
    for labeller, masks in (("human", "drawn by people"), ("model", "model-labelled")):
        for preset in PSHOPS:
            yield masks, f"`{preset}`", *_dice_cells(bench.crossvalidated(preset), labeller)


def beside_networks(bench: Bench) -> Table:
    yield "model", *DICE_HEADINGS, "parameters", "operations"
    for preset in (*PSHOPS, *BASELINES):
        run = bench.crossvalidated(preset)
        size = json.loads((run.folder / SUMMARY).read_bytes())["complexity"]
        yield f"`{preset}`", *_dice_cells(run), f"{size['parameters']:,}", f"{size['operations'] / 1e9:.0f} × 10⁹"


def _dice_cells(run: CrossValidation, labeller: str = "human") -> list[str]:
    gland, tz, pz = (list(run.dice(part, anatomy_by=labeller).values()) for part in ("gland", "tz", "pz"))
    figures = np.mean(gland), np.median(gland), min(gland), np.mean(tz), np.mean(pz)
    return [f"{len(gland)}, {len(tz)}", *(f"{figure:.3f}" for figure in figures)]


def hospitals(bench: Bench) -> Table:
    unseen, seen = bench.crossvalidated(by_site=True), bench.crossvalidated()
    yield "hospital", "n", "gland, hospital left out", "lowest", "gland, five-fold"
    for site in (*sorted({case.site for case in bench.cases}), None):
        left_out, usual = (list(run.dice(**{"site": site} if site else {}).values()) for run in (unseen, seen))
        yield site or "all", len(usual), *(f"{one:.3f}" for one in (np.mean(left_out), min(left_out), np.mean(usual)))


TABLES = {"accuracy": five_folds, "networks": beside_networks, "hospitals": hospitals, **checks.TABLES}
