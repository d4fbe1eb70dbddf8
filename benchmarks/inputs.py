"""Large inputs, made from the real ones."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
from pydicom.uid import generate_uid

from zonehop.studies.dicom.attributes import SIEMENS_B
from zonehop.studies.files import visible_files, write_atomically
from zonehop.studies.image_files import nifti_bytes
from zonehop.studies.sources import read_scan
from zonehop.studies.volume import Grid, Volume

SERIES, STUDY = "dicom/ProstateX-0003/03", "dicom/ProstateX-0001"
LARGE, FILES = (1024, 1024, 60), 2000


def scan_file(data: Path, path: Path, shape: tuple[int, ...] | None = None) -> Path:
    scan = read_scan(data / SERIES)
    if shape:
        scan = scan.resampled(Grid(shape, scan.affine @ np.diag([*np.divide(scan.grid.shape, shape), 1])))
    write_atomically(path, nifti_bytes(Volume(scan.array.astype(np.int16), scan.affine)))
    return path


def large_study(data: Path, folder: Path) -> Path:
    """A real study, filled up with series like those of a dynamic contrast scan."""
    shutil.copytree(data / STUDY, folder)
    slices = [pydicom.dcmread(path) for path in visible_files(folder / "08")]
    for number in range(FILES - len(visible_files(folder))):
        phase, index = divmod(number, len(slices))
        image = slices[index]
        image.SeriesInstanceUID, image.SOPInstanceUID = generate_uid(entropy_srcs=[str(phase)]), generate_uid()
        image.SequenceName = "*fl3d1"
        image.SeriesNumber, image.SeriesDescription = 100 + phase, "t1_dynamic"
        image.ImageType, image.ScanningSequence, image.EchoTime = ["ORIGINAL", "PRIMARY", "M"], "GR", 1.5
        image.pop(SIEMENS_B.tag, None)
        image.save_as(folder / f"dynamic{number}.dcm")
    return folder


def patients(data: Path, count: int) -> Iterator[tuple[str, list[bytes]]]:
    """One real study's files again and again, each time as another patient's study."""
    paths = visible_files((data / SERIES).parent)
    header, contents = pydicom.dcmread(paths[0]), [path.read_bytes() for path in paths]
    patient, study = header.PatientID, header.StudyInstanceUID
    for number in range(1000, 1000 + count):
        # Values of the same length can be replaced without parsing the files.
        name, uid = (f"{value[:-4]}{number}".encode() for value in (patient, study))
        yield name.decode(), [one.replace(patient.encode(), name).replace(study.encode(), uid) for one in contents]


def copies(path: Path, folder: Path, count: int) -> list[Path]:
    """Links to one file or folder, which count as different cases."""
    folder.mkdir(parents=True, exist_ok=True)
    links = [folder / f"{number}-{path.name}" for number in range(count)]
    for link in links:
        link.symlink_to(path)
    return links
