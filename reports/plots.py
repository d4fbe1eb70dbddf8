"""A comparison's figures, each as narrow as a phone can show."""

from __future__ import annotations

import io
import itertools
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zonehop.metrics.agreement import agreement
from zonehop.metrics.curves import SENSITIVITIES, Curve
from zonehop.studies.image_files import RESEARCH_USE

WIDTH_INCHES = 4.6
BOX_COLOURS = ("#7fb2e5", "#f3b567")
# Okabe and Ito's colours, which colour-blind readers tell apart, and dashes for print.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
DASHES = ("-", "--", "-.", ":")
# Names stay text, and the same figure gives the same bytes.
STYLE: Any = {"text.parse_math": False, "svg.hashsalt": "zonehop", "axes.titlesize": 11}
# Each curve's title, axes and way of joining its points.
CURVES = {
    "roc": ("ROC of patients", "False-positive rate (1 − specificity)", "Sensitivity", "default"),
    "precision_recall": ("Precision and recall of lesions", "Recall", "Precision", "steps-pre"),
    "froc": ("FROC of lesions", "False positives a case", "Lesion sensitivity", "steps-post"),
}


class Plot(NamedTuple):
    """A finished figure."""

    description: str
    png: bytes
    svg: bytes


@matplotlib.rc_context(STYLE)
def box_plots(title: str, methods: Sequence[str], scores: Mapping[str, np.ndarray]) -> Plot:
    """Two metrics side by side, each (cases, methods). A diamond marks each mean."""
    axes, places = _axes(title, "Score", "Method", 1.7 + 0.6 * len(methods)), np.arange(len(methods))
    for (label, values), colour, shift in zip(scores.items(), BOX_COLOURS, (-0.18, 0.18), strict=False):
        axes.boxplot(
            values,
            positions=places + shift,
            widths=0.3,
            label=label,
            orientation="horizontal",
            patch_artist=True,
            showmeans=True,
            boxprops={"facecolor": colour},
            medianprops={"color": "black"},
            meanprops={"marker": "D", "markerfacecolor": "white", "markeredgecolor": "black"},
        )
    axes.set_yticks(places, [textwrap.fill(method, 16) for method in methods])
    axes.invert_yaxis()
    axes.set_xlabel("Score (◇ mean)")
    return _finished(axes, *axes.get_legend_handles_labels(), f"Box plots of {' and '.join(scores)}: {title}")


@matplotlib.rc_context(STYLE)
def curve_plot(kind: str, curves: Mapping[str, Curve]) -> Plot:
    """One of `CURVES`, with a line for each method."""
    title, x_label, y_label, joins = CURVES[kind]
    axes, lines = _axes(title, x_label, y_label, 4 + 0.1 * len(curves)), []
    right = max(SENSITIVITIES) if kind == "froc" else 1
    for (x, y), colour, dashes in zip(curves.values(), itertools.cycle(COLOURS), itertools.cycle(DASHES), strict=False):
        if kind == "froc":  # more false positives would find no more
            x, y = np.append(x, max(right, x[-1])), np.append(y, y[-1])
        lines += axes.plot(x, y, dashes, color=colour, drawstyle=joins)
    if kind == "roc":
        axes.axline((0, 0), slope=1, color="0.75", linewidth=0.8, zorder=0)
    axes.set(xlim=(-0.02 * right, 1.02 * right), ylim=(-0.02, 1.02))
    return _finished(axes, lines, list(curves), title)


@matplotlib.rc_context(STYLE)
def bland_altman_plot(title: str, volumes_ml: Mapping[str, Sequence[np.ndarray]]) -> Plot:
    """Each method's predicted and true volumes, with a line at its bias and dashes at its limits of agreement."""
    axes = _axes(f"Volume of {title}", "Mean of predicted and true (ml)", "Predicted less true (ml)", 4)
    dots = []
    for (predicted, true), colour in zip(volumes_ml.values(), itertools.cycle(COLOURS), strict=False):
        dots.append(axes.scatter((predicted + true) / 2, predicted - true, s=14, color=colour, alpha=0.7))
        figures = agreement(predicted, true)
        for name, dashes in (("bias", "-"), ("lower_limit", "--"), ("upper_limit", "--")):
            axes.axhline(figures[name], color=colour, linestyle=dashes, linewidth=0.9)
    return _finished(axes, dots, list(volumes_ml), f"Bland–Altman plot: {title}")


def _axes(title: str, x_label: str, y_label: str, height_inches: float) -> Axes:
    figure = Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")
    figure.suptitle(RESEARCH_USE, x=0.99, ha="right", size=7, color="0.4")
    return figure.add_subplot(title=textwrap.fill(title, 36), xlabel=x_label, ylabel=y_label)


def _finished(axes: Axes, handles: Sequence[Any], labels: Sequence[str], description: str) -> Plot:
    figure, png, svg = axes.figure, io.BytesIO(), io.BytesIO()
    assert isinstance(figure, Figure)
    figure.legend(
        handles, [textwrap.fill(one, 22) for one in labels], loc="outside lower center", ncols=2, frameon=False
    )
    figure.savefig(png, format="png", dpi=150)
    figure.set_layout_engine("none")  # it is laid out now
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Plot(description, png.getvalue(), svg.getvalue())
