"""The masks that a user points `evaluate` at: which case each belongs to, and what it shows."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from zonehop.studies.case import Case
from zonehop.studies.case_tables import read_case_table, require_sound
from zonehop.studies.datasets import read_dataset
from zonehop.studies.errors import InputError
from zonehop.studies.file_names import PROBABILITY, UNNAMED_MASK, FileName
from zonehop.studies.files import require_file, visible_files
from zonehop.studies.image_files import image_stem, image_suffix, read_image_file
from zonehop.studies.labels import MaskKind, zone_values
from zonehop.studies.masks import has_fractions, named_kinds
from zonehop.studies.naming import with_distinct_names
from zonehop.studies.tables import TABLE_SUFFIXES
from zonehop.workflows.evaluation.training_cases import is_training_case
from zonehop.workflows.output.case_folder import REPORT, CaseFolder

SCAN_WORDS = r"t2w?|0000"
MASK_ROLES = (*MaskKind, PROBABILITY, UNNAMED_MASK)
SMALLEST_GLAND_ML = 10
MASKS_TO_SAMPLE = 12


@dataclass
class CaseMasks:
    """The mask files of one case, on one side of an evaluation."""

    name: str
    paths: dict[str, Path] = field(default_factory=dict)  # by `MaskKind`, `PROBABILITY` or `UNNAMED_MASK`
    zone_values: tuple[int, int] | None = None
    failed: bool = False  # `segment` gave up on it, which counts as predicting nothing
    is_training_case: bool = False  # of the anatomy model that made these masks
    biopsies: Path | None = None  # which of the drawn lesions are confirmed
    columns: Mapping[str, str] = field(default_factory=dict)  # its row of a case table

    @property
    def patient(self) -> str:
        """What its patient's other cases share with it."""
        return Case(name=self.name, columns=self.columns).patient

    @classmethod
    def of(cls, case: Case) -> CaseMasks:
        """The masks that a table or a data set gives a case."""
        paths = {str(role): path for role in (*MaskKind, PROBABILITY) if (path := getattr(case, role))}
        biopsies = case.biopsies if isinstance(case.biopsies, Path) else None
        return cls(case.name, paths, case.zone_values, biopsies=biopsies, columns=case.columns)


def find_masks(path: Path, zone_order: str | None = None) -> list[CaseMasks]:
    """From a mask file, a folder of them, the output of `segment`, a case table or a data set folder."""
    if (path / "dataset.json").is_file() and (path / "labelsTr").is_dir():
        found = [CaseMasks.of(case) for case in read_dataset(path)]
    elif path.suffix.lower() in TABLE_SUFFIXES and not path.is_dir():
        found = [CaseMasks.of(case) for case in with_distinct_names(require_sound(_with_files(path)))]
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


def _with_files(table: Path) -> list[Case]:
    return [case for case in read_case_table(table) if case.sources()]


def _masks_in_files(files: list[Path]) -> list[CaseMasks]:
    results = {file.parent: _masks_of_result(CaseFolder(file.parent)) for file in files if file.name == REPORT}
    cases = {masks.name: masks for masks in results.values()}
    for file in (file for file in files if file.parent not in results):
        case, role = FileName.of(file if image_suffix(file) else file.with_suffix(".nii"))
        if kinds := named_kinds(file):
            masks = cases.setdefault(name := case or file.parent.name, CaseMasks(name))
            masks.paths, masks.zone_values = dict.fromkeys(kinds, file) | masks.paths, (1, 2)
        elif not image_suffix(file):
            continue
        elif role in MASK_ROLES or not role or len(files) == 1:
            name, role = case or (file.parent.name if role else image_stem(file)), role if role in MASK_ROLES else ""
            if (
                earlier := cases.setdefault(name, CaseMasks(name)).paths.setdefault(role or UNNAMED_MASK, file)
            ) != file:
                raise InputError(f"{earlier} and {file} are both masks of {name}; give a folder with one of them.")
    if len({masks.name for masks in results.values()}) < len(results):
        raise InputError(f"{os.path.commonpath(list(results))} holds several output folders; give one.")
    return list(cases.values())


def _masks_of_result(folder: CaseFolder) -> CaseMasks:
    if not (report := folder.report()):
        raise InputError(f"{folder.path / REPORT} is not a report of `zonehop segment`; move it away.")
    paths = {role: path for role in (*MaskKind, PROBABILITY) if (path := folder.path / f"{role}.nii.gz").exists()}
    return CaseMasks(folder.path.name, paths, (1, 2), report.status == "failed", is_training_case(report))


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
