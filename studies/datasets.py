"""nnU-Net and Decathlon data set folders, which describe themselves in dataset.json."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from zonehop.studies.case import Case
from zonehop.studies.errors import InputError
from zonehop.studies.files import visible_files
from zonehop.studies.image_files import image_stem, image_suffix
from zonehop.studies.labels import structure_named
from zonehop.studies.sources import Channel

# picai_prep calls its ADC "CT", to get nnU-Net's normalisation for absolute values.
SEQUENCE_NAMES = {"t2": r"t2", "adc": r"adc|^ct$", "dwi": r"dwi|hbv|high.?b|diff"}


def is_dataset(folder: Path) -> bool:
    """Whether a folder holds a data set. A trained model's folder has a dataset.json too, but no images."""
    return (folder / "dataset.json").is_file() and any((folder / part).is_dir() for part in ("imagesTr", "imagesTs"))


def read_dataset(folder: Path) -> list[Case]:
    """The cases of imagesTr, with their labels, and of imagesTs."""
    path = folder / "dataset.json"
    try:
        description = json.loads(path.read_text(encoding="utf-8-sig"))
        channel_names = dict(description.get("channel_names") or description["modality"])
        labels = {str(name): value for name, value in description["labels"].items()}
    except (ValueError, KeyError, AttributeError, TypeError) as error:
        raise InputError(f"{path} does not name its channels and labels; see nnU-Net's format.") from error
    channels = _channels(channel_names, path)
    role, options = _label_meaning(labels, path)
    masks = {image_stem(file): file for file in _images(folder / "labelsTr")}
    cases: dict[str, dict[str, Any]] = {}
    for file in (*_images(folder / "imagesTr"), *_images(folder / "imagesTs")):
        if numbered := re.fullmatch(r"(.+)_(\d{4})", image_stem(file)):
            sources = {sequence: file for sequence, index in channels.items() if index == int(numbered[2])}
            cases.setdefault(numbered[1], {}).update(sources)
        else:
            cases[image_stem(file)] = {sequence: Channel(file, index) for sequence, index in channels.items()}
    if not cases:
        raise InputError(f"{folder} has no images in imagesTr or imagesTs; check the folder.")
    return [Case(name=name, **sources, **{role: masks.get(name)}, **options) for name, sources in cases.items()]  # type: ignore[arg-type]


def _images(folder: Path) -> list[Path]:
    return [file for file in visible_files(folder) if image_suffix(file)]


def _channels(names: dict[str, str], path: Path) -> dict[str, int]:
    if len(names) == 1:
        return {"t2": 0}
    channels: dict[str, int] = {}
    for index, name in names.items():
        for sequence, pattern in SEQUENCE_NAMES.items():
            if re.search(pattern, name, re.IGNORECASE):
                channels.setdefault(sequence, int(index))
                break
    if "t2" not in channels:
        raise InputError(f"{path} names no channel T2; name its channels T2, ADC and DWI.")
    return channels


def _label_meaning(labels: dict[str, Any], path: Path) -> tuple[str, dict[str, Any]]:
    """Which of a case's masks the labels are. Decathlon maps values to names, and nnU-Net names to values."""
    if all(key.isdigit() for key in labels):
        labels = {str(name): int(value) for value, name in labels.items()}
    names = {name.lower().replace("_", " "): value for name, value in labels.items() if value != 0}
    pz, tz, lesions = (
        [value for name, value in names.items() if structure_named(name) in structures]
        for structures in (["pz"], ["tz", "inner"], ["lesion"])
    )
    if len(pz) == len(tz) == 1 and len(names) == 2:
        return "zones", {"zone_values": (pz[0], tz[0])}
    if lesions and len(lesions) == len(names):
        return "lesions", {}
    if len(names) == 1 and not pz + tz:
        return "gland", {}
    raise InputError(f"{path} has the labels {', '.join(names)}; name them PZ and TZ, or prostate, or lesion.")
