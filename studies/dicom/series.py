"""Frames and stacks of them, as far as their headers tell."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from zonehop.studies.dicom.privacy import Identity


@dataclass(frozen=True, kw_only=True)
class Frame:
    """One slice. Positions and directions are in DICOM's LPS millimetres."""

    path: Path
    index: int = 0  # within a multi-frame file
    number: int | None = None  # as viewers count it: a file's InstanceNumber, or a frame's place from 1
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_spacing_mm: tuple[float, ...]  # along x, then y
    size: tuple[int, ...]
    rescale: tuple[float, float] = (1.0, 0.0)  # slope and intercept, from stored values to real ones
    seconds: float | None = None  # since midnight, when it was acquired
    is_trace: bool = False  # its headers say that it combines all diffusion directions

    @property
    def normal(self) -> np.ndarray:
        """The unit vector through the slice."""
        return np.cross(self.orientation[:3], self.orientation[3:])


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """What the frames of one stack have in common, and what tells it from the other stacks of its series."""

    image_type: frozenset[str] = frozenset()
    technique: frozenset[str] = frozenset()  # the scanning sequence and its options
    echo_ms: float | None = None
    repetition_ms: float | None = field(default=None, compare=False)  # gating varies it from slice to slice
    b_value: float | None = None  # s/mm²


@dataclass(frozen=True, kw_only=True)
class Series:
    """One stack of a DICOM series: its frames of one contrast, plane and size. Most series have just one."""

    study: tuple[str, str] = field(repr=False)  # the patient's ID and the study's UID
    frame_of_reference: str = field(default="", repr=False)
    number: int | None
    description: str = field(repr=False)  # as typed, so it may name the patient
    body_part: str = ""  # BodyPartExamined in upper case
    contrast: Contrast
    frames: tuple[Frame, ...] = field(repr=False)
    identity: Identity = field(default=Identity(), repr=False)
    damaged_files: int = 0  # MR files beside it that could not be read, and may be its own
    fault: str | None = None  # why its frames have no place in space
    for_adc: tuple[Series, ...] = field(default=(), repr=False)  # of a DWI without an ADC: the b-values to fit one to

    @property
    def label(self) -> str:
        """Its description, as outputs may hold it."""
        return self.identity.shown(self.description)

    @property
    def slices(self) -> int:
        """How many places its frames lie at."""
        return len({frame.position for frame in self.frames})

    def __str__(self) -> str:
        return f"Series {self.number}"
