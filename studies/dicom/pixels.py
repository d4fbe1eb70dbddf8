"""A DICOM file's pixels."""

from __future__ import annotations

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset, uid

from zonehop.studies.errors import InputError
from zonehop.studies.image_files import silenced_stderr

PIXEL_MODULE = (
    "Rows Columns NumberOfFrames SamplesPerPixel BitsAllocated BitsStored HighBit PixelRepresentation PixelData"
)


def read_pixels(path: Path) -> np.ndarray:
    """A grey file's stored values as (frames, rows, columns), with the highest value white."""
    try:
        with warnings.catch_warnings(action="ignore"):
            dataset = pydicom.dcmread(path, force=True)
            # A file without a preamble does not say, and only this syntax allows that.
            syntax = dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
            pixels = _decompressed(dataset) if syntax.is_compressed else dataset.pixel_array
            pixels = pixels.reshape(int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns)
    except Exception as error:
        raise InputError(f"{path} has truncated or undecodable pixels; export the series again.") from error
    is_negative = dataset.get("PhotometricInterpretation") == "MONOCHROME1"
    return 2**dataset.BitsStored - 1 - pixels.astype(np.int32) if is_negative else pixels


def _decompressed(dataset: Dataset) -> np.ndarray:
    """SimpleITK has every codec. It gets the pixels alone, so that it neither rescales nor inverts them."""
    bare = Dataset()
    bare.update({dataset[keyword].tag: dataset[keyword] for keyword in PIXEL_MODULE.split() if keyword in dataset})
    bare.SOPClassUID, bare.SOPInstanceUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage, "1.2"
    bare.PhotometricInterpretation, bare.file_meta, bare.preamble = "MONOCHROME2", dataset.file_meta, bytes(128)
    bare.file_meta.MediaStorageSOPClassUID = bare.SOPClassUID
    with tempfile.TemporaryDirectory() as folder, silenced_stderr():
        bare.save_as(path := Path(folder, "pixels.dcm"))
        return sitk.GetArrayFromImage(sitk.ReadImage(path, imageIO="GDCMImageIO"))
