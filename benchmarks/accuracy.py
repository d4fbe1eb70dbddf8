"""Dice by cross-validation, and whether the quality checks notice a poor outline."""

from __future__ import annotations

import json

import numpy as np
from scipy import stats

from benchmarks.bench import BASELINES, PSHOPS, Bench, CrossValidation
from benchmarks.tables import Table
from zonehop.workflows.evaluation.scores import SUMMARY
from zonehop.workflows.output.case_folder import REPORT

POOR_DICE = 0.8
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


def confidence(bench: Bench) -> Table:
    yield "results", "rank correlation with Dice", f"`check`, of Dice under {POOR_DICE}", "`check`, of the rest"
    for name, by_site in (("five-fold", False), ("hospital left out", True)):
        run = bench.crossvalidated(by_site=by_site)
        dice = run.dice()
        reports = [json.loads((run.fold_of(case) / "predictions" / case / REPORT).read_bytes()) for case in dice]
        rho = stats.spearmanr([report["confidence"] for report in reports], list(dice.values())).statistic
        marked = np.array([report["status"] != "ok" for report in reports])
        poor = np.array(list(dice.values())) < POOR_DICE
        shares = (f"{marked[kind].sum()} of {kind.sum()}" for kind in (poor, ~poor))
        yield f"{name} (n = {len(dice)})", f"{rho:.2f}", *shares


TABLES = {"accuracy": five_folds, "networks": beside_networks, "hospitals": hospitals, "confidence": confidence}
