"""3D Slicer's .seg.nrrd files, whose segments have names and lie in layers."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from zonehop.studies.image_files import image_suffix, read_image_file
from zonehop.studies.segments import Segment
from zonehop.studies.volume import Volume

UNNAMED = re.compile(r"(segment|label)[ _]?\d+|zones", re.IGNORECASE)


def slicer_segments(path: Path) -> list[Segment]:
    """The file's segments; none if it is a plain image, or if nobody has named any, so that its values must speak."""
    segments = [
        # A terminology entry runs: context~category~type~..., with each code as scheme^value^meaning.
        Segment(own.get("Name", ""), tuple(re.findall(r"~\w+\^([\w-]+)\^", own.get("Tags", ""))[:2][::-1]))
        for own in _fields(path)
    ]
    return segments if any(not UNNAMED.fullmatch(one.label) for one in segments) else []


def read_slicer_masks(path: Path) -> list[Volume]:
    """A boolean mask for each of `slicer_segments`."""
    volume = read_image_file(path)
    layers = volume.array.reshape((*volume.grid.shape, -1))
    # Before layers were shared, each segment had one to itself and no value.
    return [
        Volume(np.equal(layers[..., int(own.get("Layer", n))], int(own.get("LabelValue", 1))), volume.affine)
        for n, own in enumerate(_fields(path))
    ]


def _fields(path: Path) -> list[dict[str, str]]:
    if image_suffix(path) != ".nrrd" or not path.is_file():
        return []
    with path.open("rb") as file:
        header = file.read(1 << 20).partition(b"\n\n")[0].decode(errors="replace")
    segments: dict[int, dict[str, str]] = {}
    for number, name, value in re.findall(r"^Segment(\d+)_(\w+):=(.*?)\r?$", header, re.MULTILINE):
        segments.setdefault(int(number), {})[name] = value
    return [segments[number] for number in sorted(segments)]
