"""Model size and work per scan, for the PSHop paper's table 7."""

from __future__ import annotations

import torch
from torch.utils.flop_counter import FlopCounterMode

from zonehop.networks.pshop.cascade import Cascade
from zonehop.networks.pshop.surfaces.edges import EdgeFinder
from zonehop.networks.pshop.trees import Trees
from zonehop.networks.pshop.voxels.encoder import VoxelHop
from zonehop.transforms.threads import torch_threads


def _as_text(trees: Trees) -> list[str]:
    """Each tree, with a line for each node, indented by its depth."""
    return trees.booster.get_dump() if trees.booster else []


def _levels(tree: str) -> int:
    return 1 + max(line.count("\t") for line in tree.splitlines())


def count_parameters(network: Cascade) -> int:
    """Weights, Saab anchors and biases; two for each split of a tree and one for each leaf."""
    count = sum(parameter.numel() for parameter in network.parameters())
    for module in network.modules():
        if isinstance(module, VoxelHop):
            count += module.anchors.numel() + len(module.biases)
        elif isinstance(module, EdgeFinder):
            count += module.detectors.numel()
        elif isinstance(module, Trees):
            count += sum(2 * tree.count("yes=") + tree.count("leaf=") for tree in _as_text(module))
    return count


def count_operations(network: Cascade, scan: torch.Tensor) -> int:
    """Floating-point operations in matrix products and convolutions, and tree steps at full depth.

    Element-wise work is left out, as is usual.
    """
    tree_steps = 0

    def count(trees: Trees, _inputs: object, predictions: torch.Tensor) -> None:
        nonlocal tree_steps
        tree_steps += len(predictions) * steps_per_row[trees]

    steps_per_row = {
        trees: sum(map(_levels, _as_text(trees))) for trees in network.modules() if isinstance(trees, Trees)
    }
    hooks = [trees.register_forward_hook(count) for trees in steps_per_row]
    # The counter sees its own thread alone.
    with torch_threads(1), FlopCounterMode(display=False) as counter:
        network(scan)
    for hook in hooks:
        hook.remove()
    return counter.get_total_flops() + tree_steps
