"""Prostate gland, zones and suspected lesions from MRI. For research use only."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from zonehop.studies.errors import InputError

if TYPE_CHECKING:
    from zonehop.workflows.segment import segment, segment_many
    from zonehop.workflows.transform import Segmentd

__version__ = "0.2.0"
__all__ = ["InputError", "Segmentd", "segment", "segment_many"]


def __getattr__(name: str) -> Any:
    # Importing MONAI takes seconds, which `zonehop --help` should not pay.
    if name in __all__:
        return getattr(import_module(f"zonehop.workflows.{'transform' if name == 'Segmentd' else 'segment'}"), name)
    raise AttributeError(f"module 'zonehop' has no attribute {name!r}")
