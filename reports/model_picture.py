"""A picture of what a PSHop stage learned, and of how it decides on one scan."""

from __future__ import annotations

import io

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure, SubFigure

from zonehop.networks.pshop.voxels.encoder import VoxelHop
from zonehop.networks.pshop.voxels.stage import PSHop, median_filter
from zonehop.studies.image_files import RESEARCH_USE

LEADING_FILTERS = 5
STEPS_IN_A_ROW = 7
CLASS_COLOURS = np.array([(1, 0.6, 0), (0, 0.7, 1)])


def model_picture(title: str, stage: PSHop, window: torch.Tensor) -> bytes:
    """A PNG of each hop's energy tree and leading filters, and of the probability after each decoder step.

    Args:
        title: what the stage is for.
        stage: a fitted one.
        window: its input, (1, x, y, z), with axes to the right, the front and the head.
    """
    step_rows = -(-(len(stage.rounds) + 2) // STEPS_IN_A_ROW)
    heights = 3.2, 2.6, 0.4 + 1.9 * step_rows
    figure = Figure(figsize=(12, sum(heights) + 0.4), layout="constrained")
    figure.suptitle(f"{title} ({RESEARCH_USE})", weight="bold")
    tree, filters, steps = figure.subfigures(3, 1, squeeze=False, height_ratios=heights)[:, 0]
    _energy_tree(tree.subplots(), stage)
    hops = stage.encoder.units()
    filters.suptitle("Leading filters: the three slices of each 3 × 3 × 3 anchor, red above zero and blue below")
    for number, (axes, hop) in enumerate(zip(filters.subplots(1, len(hops), squeeze=False)[0], hops, strict=True), 1):
        _leading_filters(axes, hop, number)
    _decoder_steps(steps, stage, window, step_rows)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=90)
    return content.getvalue()


def _energy_tree(axes: Axes, stage: PSHop) -> None:
    """Each node at its energy, joined to its parent."""
    encoder, parents = stage.encoder, np.array([(1.0, 0)])
    for level, hop in enumerate(encoder.units(), 1):
        nodes = np.c_[hop.energies.numpy(), np.full(len(hop.energies), level)]
        splits = encoder.split_nodes(hop).numpy() & (level < encoder.settings.hops)
        branches = np.stack([parents[hop.parents.numpy()], nodes], axis=1)
        axes.add_collection(LineCollection(list(branches), color="0.75", linewidth=0.6, zorder=0))
        axes.scatter(
            nodes[:, 0], nodes[:, 1], s=22, facecolor=np.where(splits, "#0072b2", "white"), edgecolor="#0072b2"
        )
        parents = nodes[splits]
    axes.axvline(encoder.settings.split_energy, color="0.4", linestyle=":")
    levels = ["input", *(f"hop {n}: {len(hop.energies)} nodes" for n, hop in enumerate(encoder.units(), 1))]
    axes.set_yticks(range(len(levels)), levels)
    axes.set(xscale="log", xlabel="Share of the input's energy", ylim=(len(levels) - 0.7, -0.2))
    axes.set_title("Energy tree: filled nodes, past the dotted line, feed the next hop")


def _leading_filters(axes: Axes, hop: VoxelHop, number: int) -> None:
    leading = hop.energies.argsort(descending=True)[:LEADING_FILTERS]
    planes = _as_read(hop.anchors[leading].view(-1, 3, 3, 3).permute(0, 3, 1, 2).numpy())
    spaced = np.pad(planes, ((0, 0), (0, 0), (0, 1), (0, 1)), constant_values=np.nan)
    axes.imshow(np.block([list(anchor) for anchor in spaced])[:-1, :-1], cmap="RdBu_r", vmin=-0.45, vmax=0.45)
    axes.set_xticks((1, 5, 9), ("below", "own", "above"), size=8)
    axes.set_yticks(1 + 4 * np.arange(len(leading)), [f"{energy:.1%}" for energy in hop.energies[leading].tolist()])
    axes.set(title=f"hop {number}", ylabel="energy", frame_on=False)
    axes.tick_params(length=0)


def _decoder_steps(figure: SubFigure, stage: PSHop, window: torch.Tensor, rows: int) -> None:
    titles = [f"hop {step.hop + 1}, {'smoothed' if step.smoothing else 'classified'}" for step in stage.rounds]
    decisions = list(stage.decode(window))
    if stage.settings.median_size > 1:
        titles.append("median filter")
        decisions.append(median_filter(decisions[-1], stage.settings.median_size))
    height = int(decisions[-1].sum(dim=(0, 1, 2)).argmax())
    colours = "orange" if len(decisions[-1]) == 1 else "PZ orange, TZ blue"
    figure.suptitle(f"The probability after each decoder step, in the slice with the most ({colours})")
    panels = figure.subplots(rows, STEPS_IN_A_ROW).ravel()
    for axes in panels:
        axes.set_axis_off()
    box = (0, window.shape[1], 0, window.shape[2])
    for axes, title, decision in zip(panels, ["input", *titles], [window[:0], *decisions], strict=False):
        axes.imshow(_as_read(window[0, ..., height].numpy()), cmap="gray", extent=box)
        planes = _as_read(decision[..., height * decision.shape[3] // window.shape[3]].numpy())
        for plane, colour in zip(planes, CLASS_COLOURS, strict=False):
            overlay = np.dstack([np.broadcast_to(colour, (*plane.shape, 3)), 0.75 * plane.clip(0, 1)])
            axes.imshow(overlay, extent=box, interpolation="nearest")
        axes.set_title(title, size=10)


def _as_read(planes: np.ndarray) -> np.ndarray:
    """(..., x, y) as a radiologist reads it: the front at the top, and the patient's right on the left."""
    return planes.swapaxes(-1, -2)[..., ::-1, ::-1]
