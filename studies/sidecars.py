"""Converted scans. Their sidecars and BIDS names say what DICOM headers would, so they are chosen by the same rules."""

from __future__ import annotations

import contextlib
import json
import re
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from zonehop.studies.dicom.attributes import words_in
from zonehop.studies.dicom.series import Contrast, Frame, Series
from zonehop.studies.diffusion import b_values_beside
from zonehop.studies.file_names import FileName
from zonehop.studies.image_files import NIFTI_SUFFIXES, image_stem, image_suffix
from zonehop.studies.volume import LPS_TO_RAS, Grid

BIDS = re.compile(r"sub-[a-z\d]+(_ses-[a-z\d]+)?(?=_)", re.IGNORECASE)
BIDS_FOLDERS = ("anat", "dwi", "perf", "fmap")
TELLING_KEYS = {"SeriesDescription", "ImageType", "EchoTime"}
ROLE_WORDS = {"t2": "T2", "adc": "ADC", "dwi": "DIFFUSION"}


def converted_series(path: Path) -> Series | None:
    """A NIfTI file as a stack, with the `study` of the files that belong with it; `None` if nothing describes it."""
    stem, sidecar, name = image_stem(path), _sidecar(path), FileName.of(path)
    bids = BIDS.match(stem) if path.parent.name in BIDS_FOLDERS else None
    if image_suffix(path) not in NIFTI_SUFFIXES or not (bids or sidecar.keys() & TELLING_KEYS):
        return None
    folder, study = (path.parent.parent, bids[0]) if bids else (path.parent, _study_in(stem, sidecar, name))
    with contextlib.suppress(Exception):  # reading it as a plain file will say what is wrong
        words = [str(sidecar.get("ImageType", "")), ROLE_WORDS.get(name.role, "MAP") * bool(bids)]
        return Series(
            study=(str(folder), f"{study} {sidecar.get('PatientID')} {sidecar.get('StudyInstanceUID')}"),
            number=sidecar.get("SeriesNumber") or int((re.findall(r"[_-](\d+)[a-z]?$", stem) or [0])[0]),
            description=str(sidecar.get("SeriesDescription") or stem),
            contrast=Contrast(
                image_type=words_in(*words),
                technique=words_in(
                    *(str(sidecar.get(k, "")) for k in ("ScanningSequence", "ScanOptions", "MRAcquisitionType"))
                ),
                echo_ms=1000 * sidecar.get("EchoTime", 0),
                repetition_ms=1000 * sidecar.get("RepetitionTime", 0),
                b_value=max(b_values_beside(path) or (), default=None),
            ),
            frames=_frames(path),
        )
    return None


def _sidecar(path: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.with_name(f"{image_stem(path)}.json").read_bytes()))
    return {}


def _study_in(stem: str, sidecar: dict[str, Any], name: FileName) -> str:
    """The part of a file's name that is not about its series. By default, dcm2niix puts the study's time in it."""
    if time := re.search(r"_\d{14}(?=_|$)", stem):
        return stem.split("_")[0] + time[0]
    for key in ("SeriesDescription", "ProtocolName"):
        words = re.findall(r"[a-z\d]+", str(sidecar.get(key, "")), re.IGNORECASE)
        if words and (found := re.search("[^a-zA-Z0-9]*".join(words), stem)):
            return re.sub(rf"(^|_)0*{sidecar.get('SeriesNumber')}_$", "", stem[: found.start()])
    return name.case


def _frames(path: Path) -> tuple[Frame, ...]:
    """Slices lie across the axis of the thickest voxels; in an isotropic scan, they are axial."""
    image: Any = nibabel.load(path)
    grid = Grid(image.shape[:3], LPS_TO_RAS @ image.affine)
    *in_plane, through = np.lexsort((grid.anatomical_axes(), (grid.spacing_mm / grid.spacing_mm.min()).round()))
    directions = grid.affine[:3, :3].T / grid.spacing_mm[:, None]
    return tuple(
        Frame(
            path=path,
            position=tuple(grid.to_world(np.eye(3)[through] * z)),
            orientation=tuple(directions[in_plane].ravel()),
            pixel_spacing_mm=tuple(grid.spacing_mm[in_plane]),
            size=tuple(grid.shape[axis] for axis in in_plane),
        )
        for z in range(grid.shape[through])
    )
