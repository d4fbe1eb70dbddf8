"""Reading a scan or a mask, wherever it is stored."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zonehop.studies.dicom.choice import stack_for
from zonehop.studies.dicom.headers import scan_series
from zonehop.studies.dicom.series import Series
from zonehop.studies.dicom.stacking import read_series
from zonehop.studies.errors import InputError
from zonehop.studies.files import require_file, visible_files
from zonehop.studies.image_files import data_files, image_suffix, read_image_file
from zonehop.studies.volume import Volume, refuse_oversize, refuse_wide_field

MAX_NOT_FINITE = 0.5  # the share of voxels


@dataclass(frozen=True)
class Channel:
    """One sequence of a 4D file."""

    path: Path
    index: int

    def __str__(self) -> str:
        return str(self.path)


@dataclass(frozen=True, eq=False)
class InMemory(Volume):
    """An image that a Python caller handed over in place of a path."""

    name: str

    def __str__(self) -> str:
        return self.name


MaskSource = Path | InMemory
Source = MaskSource | Channel | Series


def resolve(source: Source, role: str = "t2") -> Source:
    """A DICOM path becomes the stack of its one series that suits `role`; other sources stay as they are."""
    if not isinstance(source, Path) or (image_suffix(source) and not source.is_dir()):
        return source
    if not source.is_dir():
        require_file(source)
    if not (found := scan_series(visible_files(source))):
        raise InputError(f"{source} holds no MR image that can be read; give NIfTI, NRRD, MHA or DICOM.")
    if len(series := {(one.study[0], one.number): str(one.number) for one in found}) > 1:
        numbers = ", ".join(series.values())
        raise InputError(f"{source} holds several series ({numbers}); give the folder of one, or give it as a study.")
    return stack_for(role, found)


def files_of(source: Source) -> list[Path]:
    """Every file that reading a source reads."""
    if isinstance(source, InMemory):
        return []
    if isinstance(source, Series):
        return sorted({frame.path for one in (source, *source.for_adc) for frame in one.frames})
    path = source.path if isinstance(source, Channel) else source
    return visible_files(path) if path.is_dir() else data_files(path)


def read_volume(source: Source, is_scan: bool = True) -> Volume:
    """A source's values as they are stored, in 3D or 4D."""
    source = resolve(source)
    if isinstance(source, InMemory):
        refuse_oversize(source.array.shape, source)
        if is_scan:
            refuse_wide_field(source.grid.size_mm, source)
        return source
    if isinstance(source, Series):
        return read_series(source)
    if isinstance(source, Path):
        return read_image_file(source, is_scan)
    volume = read_image_file(source.path, is_scan)
    sequences = volume.array if volume.array.ndim == 4 else volume.array[..., None]
    if source.index >= sequences.shape[3]:
        raise InputError(f"{source} has no sequence number {source.index + 1}; check dataset.json.")
    return Volume(sequences[..., source.index], volume.affine)


def read_scan(source: Source) -> Volume:
    """Finite float32 intensities. Of a 4D file this is the first sequence, the T2 by convention."""
    volume = read_volume(source)
    return clean_scan(Volume(volume.array[..., 0], volume.affine) if volume.array.ndim == 4 else volume, source)


def clean_scan(volume: Volume, source: object) -> Volume:
    """The volume in finite float32. A blank one is an error that names `source`."""
    array = volume.array.astype(np.float32, copy=False)
    finite = np.isfinite(array)
    if not finite.all():
        if finite.mean() < 1 - MAX_NOT_FINITE:
            raise InputError(f"{source} is mostly NaN or infinite; export it again.")
        array = np.where(finite, array, array[finite].min())
    if array.min() == array.max():
        raise InputError(f"{source} is blank: every voxel has the same value; export it again.")
    return Volume(array, volume.affine)
