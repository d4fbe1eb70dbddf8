"""NIfTI, NRRD and MetaImage files."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nibabel
import numpy as np
import SimpleITK as sitk
from isal import igzip

from zonehop.studies.errors import InputError
from zonehop.studies.files import require_file
from zonehop.studies.volume import Volume, refuse_oversize

NIFTI_SUFFIXES = (".nii.gz", ".nii")
ITK_READERS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}
MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
RESEARCH_USE = "research use only"


def image_suffix(path: Path) -> str:
    """The lower-case suffix of an image file, or "" for any other name."""
    return next((s for s in (*NIFTI_SUFFIXES, *ITK_READERS) if path.name.lower().endswith(s)), "")


def image_stem(path: Path) -> str:
    return path.name[: len(path.name) - len(image_suffix(path))]


def read_image_file(path: Path) -> Volume:
    """A 3D volume, or a 4D one with sequences last."""
    require_file(path)
    try:
        volume = _read_nifti(path) if image_suffix(path) in NIFTI_SUFFIXES else _read_with_itk(path)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{path} is truncated, damaged or not the format that its name says; copy or export it again."
        ) from error
    if volume.array.dtype.kind not in "buif":
        raise InputError(f"{path} holds colour or complex voxels; export the magnitude image in grey.")
    if not np.isfinite(volume.affine).all() or volume.grid.voxel_ml < 1e-12:
        raise InputError(f"{path} has no valid voxel size or direction; export it again with its geometry.")
    sequences = volume.array.reshape((*volume.grid.shape, -1), order="A")
    return Volume(sequences[..., 0] if sequences.shape[-1] == 1 else sequences, volume.affine)


def _check_shape(shape: tuple[int, ...], path: Path) -> None:
    if len(shape) < 3 or min(shape[:3]) < 2:
        raise InputError(f"{path} is a single 2D slice; give the whole 3D volume.")
    refuse_oversize(shape, path)


def _read_nifti(path: Path) -> Volume:
    image = nibabel.load(path, mmap=False)
    assert isinstance(image, nibabel.Nifti1Image)
    _check_shape(image.shape, path)
    if not (image.header["sform_code"] or image.header["qform_code"]):
        raise InputError(f"{path} has neither a qform nor an sform; export it again with its orientation.")
    affine = np.array(image.affine)
    affine[:3] *= MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
    with igzip.open(path) if image_suffix(path) == ".nii.gz" else path.open("rb") as stream:
        array = np.asarray(image.from_file_map(image.make_file_map({"image": stream}), mmap=False).dataobj)
    return Volume(array.astype(array.dtype.newbyteorder("="), copy=False), affine)


def _read_with_itk(path: Path) -> Volume:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(ITK_READERS[image_suffix(path)])
    reader.SetFileName(str(path))
    with _silenced_stderr():
        reader.ReadImageInformation()
    channels = reader.GetNumberOfComponents()
    _check_shape((*reader.GetSize(), *[channels] * (channels > 1)), path)
    with _silenced_stderr():
        return Volume.from_sitk(reader.Execute())


@contextmanager
def _silenced_stderr() -> Iterator[None]:
    """MetaIO prints its complaints from C++, on top of the error that we turn into one sentence."""
    original = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(original, 2)
        os.close(original)


def nifti_bytes(volume: Volume, description: str = RESEARCH_USE) -> bytes:
    """The content of a .nii.gz file. The same volume always gives the same bytes."""
    image = nibabel.Nifti1Image(volume.array, volume.affine)
    image.set_qform(volume.affine, code="scanner")
    image.set_sform(volume.affine, code="scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description.encode()
    return igzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
