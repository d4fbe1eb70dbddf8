"""The cascade as a MONAI inferer."""

from __future__ import annotations

import torch
from monai.inferers import Inferer

from zonehop.networks.pshop.cascade import Cascade


class CascadeInferer(Inferer):
    """Runs a `Cascade` on whole scans, for MONAI's engines and hosts.

    The scans must have been through the model's own preprocessing, and any others raise `InputError`.
    To segment inside your own `Compose`, use `zonehop.Segmentd`.
    """

    def __call__(self, inputs: torch.Tensor, network: Cascade) -> torch.Tensor:  # type: ignore[override]
        return network(inputs)
