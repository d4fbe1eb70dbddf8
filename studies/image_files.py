"""NIfTI, NRRD and MetaImage files."""

from __future__ import annotations

import math
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import SimpleITK as sitk
from isal import igzip

from zonehop.studies.errors import InputError
from zonehop.studies.files import require_file
from zonehop.studies.volume import Volume, refuse_oversize, refuse_wide_field, spacing_of

NIFTI_SUFFIXES = (".nii.gz", ".nii", ".hdr")
ITK_READERS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}
DETACHED_HEADERS = (".nhdr", ".mhd")
BEST_COMPRESSION = 1100  # deflate cannot pass 1032 to 1
MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
RESEARCH_USE = "research use only"

_stderr_lock = threading.Lock()


def image_suffix(path: Path) -> str:
    """The lower-case suffix of an image file, or "" for any other name."""
    return next((s for s in (*NIFTI_SUFFIXES, *ITK_READERS) if path.name.lower().endswith(s)), "")


def image_stem(path: Path) -> str:
    """An image file's name without its suffix."""
    stem = path.name[: len(path.name) - len(image_suffix(path))]
    return stem.removesuffix(".seg") or stem if image_suffix(path) == ".nrrd" else stem


def data_files(path: Path) -> list[Path]:
    """An image file and, where there are any, the files that hold its voxels or its b-values."""
    if image_suffix(path) == ".hdr":
        return [path, path.with_suffix(".img")]
    if image_suffix(path) not in DETACHED_HEADERS or not path.is_file():
        return [path, *filter(Path.is_file, [path.with_name(f"{image_stem(path)}.bval")])]
    with path.open(errors="surrogateescape") as header:
        named = re.search(r"^(?:ElementDataFile *=|data ?file:) *(.+)", header.read(1 << 20), re.M | re.S | re.I)
    first, *rest = named[1].strip().splitlines() if named else ["LOCAL"]
    if "%" in first:  # a numbered file for each slice
        return [path, *sorted(path.parent.glob(re.sub(r"%\d*d", "*", first.split()[0])))]
    names = rest if first.startswith("LIST") else [first] * (first.strip().upper() != "LOCAL")
    return [path, *(path.parent / name.strip() for name in names if name.strip())]


def read_image_file(path: Path, is_scan: bool = False) -> Volume:
    """A 3D volume, or a 4D one with sequences last. A scan, unlike a mask, has a limit on its field of view."""
    for file in data_files(path):
        require_file(file)
    try:
        volume = (_read_nifti if image_suffix(path) in NIFTI_SUFFIXES else _read_with_itk)(path, is_scan)
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError(
            f"{path} is truncated, damaged or not the format that its name says; copy or export it again."
        ) from error
    return as_stored(volume, path)


def as_stored(volume: Volume, source: object) -> Volume:
    """A volume with any further axes as one, if it is a grey 3D image with a place in space."""
    _require_3d(volume.array.shape, source)
    if volume.array.dtype.kind not in "buif":
        raise InputError(f"{source} holds colour or complex voxels; export the magnitude image in grey.")
    if not np.isfinite(volume.affine).all() or volume.grid.voxel_ml < 1e-12:
        raise InputError(f"{source} has no valid voxel size or direction; export it again with its geometry.")
    sequences = volume.array.reshape((*volume.grid.shape, -1), order="A")
    return Volume(sequences[..., 0] if sequences.shape[-1] == 1 else sequences, volume.affine)


def nifti_affine(image: Any, source: object) -> np.ndarray:
    """A nibabel image's affine, in millimetres."""
    is_nifti = isinstance(image, nibabel.Nifti1Pair)
    if image.affine is None or (is_nifti and not (image.header["sform_code"] or image.header["qform_code"])):
        raise InputError(f"{source} has neither a qform nor an sform; export it again with its orientation.")
    mm = MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0) if is_nifti else 1.0
    return np.diag([mm, mm, mm, 1]) @ image.affine


def _require_3d(shape: tuple[int, ...], source: object) -> None:
    if len(shape) < 3 or min(shape[:3]) < 2:
        raise InputError(f"{source} is a single 2D slice; give the whole 3D volume.")


def _check_header(path: Path, shape: tuple[int, ...], voxel_bytes: int, spacing_mm: np.ndarray | None) -> None:
    _require_3d(shape, path)
    refuse_oversize(shape, path, voxel_bytes)
    if spacing_mm is not None:
        refuse_wide_field(spacing_mm[:3] * shape[:3], path)
    # A reader would first allocate all that the header declares.
    if math.prod(shape) * voxel_bytes > BEST_COMPRESSION * sum(file.stat().st_size for file in data_files(path)):
        raise EOFError


def _read_nifti(path: Path, is_scan: bool) -> Volume:
    image = nibabel.load(path, mmap=False)
    if not isinstance(image, nibabel.Nifti1Pair):
        raise InputError(f"{path} is in the Analyze format, which has no orientation; export it as NIfTI.")
    affine = nifti_affine(image, path)
    _check_header(path, image.shape, image.get_data_dtype().itemsize, spacing_of(affine) if is_scan else None)
    if image_suffix(path) == ".nii.gz":
        with igzip.open(path) as stream:
            array = np.asarray(image.from_file_map(image.make_file_map({"image": stream}), mmap=False).dataobj)
    else:
        array = np.asarray(image.dataobj)
    return Volume(array.astype(array.dtype.newbyteorder("="), copy=False), affine)


def _read_with_itk(path: Path, is_scan: bool) -> Volume:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(ITK_READERS[image_suffix(path)])
    reader.SetFileName(str(path))
    with silenced_stderr():
        reader.ReadImageInformation()
    channels = reader.GetNumberOfComponents()
    voxel_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    shape = (*reader.GetSize(), *[channels] * (channels > 1))
    _check_header(path, shape, voxel_bytes, np.array(reader.GetSpacing()) if is_scan else None)
    with silenced_stderr():
        return Volume.from_sitk(reader.Execute())


@contextmanager
def silenced_stderr() -> Iterator[None]:
    """Mute ITK's readers, which print their complaints from C++ on top of the error that we turn into one sentence."""
    with _stderr_lock, Path(os.devnull).open("w") as nowhere:
        original = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)


def nifti_bytes(volume: Volume, description: str = RESEARCH_USE) -> bytes:
    """The content of a .nii.gz file. The same volume always gives the same bytes."""
    image = volume.to_nibabel()
    image.header["descrip"] = description.encode()
    return igzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
