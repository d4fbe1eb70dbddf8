"""The masks that a user points `evaluate` at: which case each belongs to, and what it shows."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from zonehop.studies.case import Case, with_distinct_names
from zonehop.studies.datasets import read_dataset
from zonehop.studies.dicom.segmentations import find_segmentation, kinds_in
from zonehop.studies.errors import InputError
from zonehop.studies.files import require_file, visible_files
from zonehop.studies.image_files import image_stem, image_suffix, read_image_file
from zonehop.studies.labels import MaskKind, zone_values
from zonehop.studies.masks import has_fractions
from zonehop.studies.tables import TABLE_SUFFIXES, read_case_table

PROBABILITY = "lesion_probability"
UNNAMED = "unnamed"
SCAN_WORDS = r"t2w?|0000"
ENDING = re.compile(
    rf"(?P<case>.*?)(?:^|[_.-])(?:(?P<role>gland|zones|lesions|{PROBABILITY})"
    r"|(?P<scan>t2w?|adc|dwi|hbv|cor|sag|aligned|biopsies)|(?P<plain>mask|labels?|seg|segmentation|pred|gt))",
    re.IGNORECASE,
)
SMALLEST_GLAND_ML = 10
MASKS_TO_SAMPLE = 12


@dataclass
class CaseMasks:
    name: str
    paths: dict[str, Path] = field(default_factory=dict)  # by `MaskKind`, `PROBABILITY` or `UNNAMED`
    zone_values: tuple[int, int] | None = None
    failed: bool = False  # `segment` gave up on it, which counts as predicting nothing

    @classmethod
    def of(cls, case: Case) -> CaseMasks:
        paths = {kind.value: path for kind in MaskKind if (path := getattr(case, kind))}
        return cls(case.name, paths, case.zone_values)


def find_masks(path: Path, zone_order: str | None = None) -> list[CaseMasks]:
    """From a mask file, a folder of them, the output of `segment`, a case table or a data set folder."""
    if (path / "dataset.json").is_file() and (path / "labelsTr").is_dir():
        found = [CaseMasks.of(case) for case in read_dataset(path)]
    elif path.suffix.lower() in TABLE_SUFFIXES and not path.is_dir():
        found = [CaseMasks.of(case) for case in with_distinct_names(read_case_table(path))]
    elif path.is_file() and find_segmentation(path):
        found = [CaseMasks(path.stem, dict.fromkeys(kinds_in(path), path), (1, 2))]
    elif path.is_dir():
        found = _masks_in_files(visible_files(path.absolute()))
    else:
        require_file(path)
        found = _masks_in_files([path.absolute()])
    if not (found := [masks for masks in found if masks.paths or masks.failed]):
        raise InputError(f"{path} holds no mask; give NIfTI, NRRD or MHA masks.")
    for masks in found:
        masks.zone_values = zone_values(zone_order) or masks.zone_values
    return found


def _masks_in_files(files: list[Path]) -> list[CaseMasks]:
    cases: dict[str, CaseMasks] = {}
    for file in files:
        if file.name == "report.json":
            masks = cases.setdefault(file.parent.name, CaseMasks(file.parent.name))
            masks.failed, masks.zone_values = _has_failed(file), (1, 2)
        ending = ENDING.fullmatch(image_stem(file))
        if not image_suffix(file) or (ending and ending["scan"] and len(files) > 1):
            continue
        name = (ending["case"] or file.parent.name) if ending else image_stem(file)
        role = ((ending and ending["role"]) or UNNAMED).lower()
        if (earlier := cases.setdefault(name, CaseMasks(name)).paths.setdefault(role, file)) != file:
            raise InputError(f"{earlier} and {file} are both masks of {name}; give a folder with one of them.")
    return list(cases.values())


def _has_failed(report: Path) -> bool:
    try:
        return json.loads(report.read_bytes())["status"] == "failed"
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{report} is not a report of `zonehop segment`; move it away.") from error


def pair_by_name(predicted: list[CaseMasks], truth: list[CaseMasks]) -> list[tuple[CaseMasks, CaseMasks]]:
    """`segment` names a case after its scan, so "p1_t2" pairs with "p1" where no "p1_t2" exists."""
    by_name = {re.sub(rf"[_.-]({SCAN_WORDS})$", "", m.name, flags=re.IGNORECASE): m for m in predicted}
    by_name |= {masks.name: masks for masks in predicted}
    exact = {masks.name for masks in truth} & {masks.name for masks in predicted}
    pairs = [(by_name[masks.name], masks) for masks in truth if masks.name in by_name]
    return [(one, other) for one, other in pairs if one.name == other.name or one.name not in exact]


def guess_kind(paths: list[Path], anatomy: bool = False) -> tuple[MaskKind, str]:
    """What a set of masks shows, and why. With `anatomy`, they are known not to be lesions."""
    volumes_ml, value_sets = [], []
    for path in paths[:: -(-len(paths) // MASKS_TO_SAMPLE)]:
        try:
            mask = read_image_file(path)
        except InputError:
            continue  # it is reported with its case
        values = mask.array[mask.array > 0]
        if has_fractions(values):
            return MaskKind.LESIONS, "they hold probabilities"
        volumes_ml.append(len(values) * mask.grid.voxel_ml)
        value_sets.append(set(np.unique(values.round()).tolist()))
    if not anatomy and volumes_ml and np.median(volumes_ml) < SMALLEST_GLAND_ML:
        return MaskKind.LESIONS, f"most are empty or under {SMALLEST_GLAND_ML} ml"
    if {1, 2} in value_sets:
        return MaskKind.ZONES, "they hold the values 1 and 2"
    if not anatomy and any(len(values) > 1 for values in value_sets):
        return MaskKind.LESIONS, "they hold grades or numbers"
    return MaskKind.GLAND, "they hold one structure of a gland's size"
