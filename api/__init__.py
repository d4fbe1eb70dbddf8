"""Prostate gland, zones and suspected lesions from MRI. For research use only."""

from typing import TYPE_CHECKING, Any

from zonehop.studies.errors import InputError

if TYPE_CHECKING:
    from zonehop.workflows.segment import segment, segment_many

__version__ = "0.1.0"
__all__ = ["InputError", "segment", "segment_many"]


def __getattr__(name: str) -> Any:
    # Importing MONAI takes seconds, which `zonehop --help` should not pay.
    if name in __all__:
        from zonehop.workflows import segment

        return getattr(segment, name)
    raise AttributeError(f"module 'zonehop' has no attribute {name!r}")
