"""From what a user points at to a list of cases."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from zonehop.studies.case import Case
from zonehop.studies.case_tables import read_case_table
from zonehop.studies.datasets import is_dataset, read_dataset
from zonehop.studies.dicom.exports import cases_of_series
from zonehop.studies.dicom.headers import scan_series
from zonehop.studies.dicom.privacy import code_for
from zonehop.studies.errors import InputError, one_sentence
from zonehop.studies.file_names import SEQUENCES
from zonehop.studies.image_cases import cases_of_image_files
from zonehop.studies.image_files import image_stem, image_suffix
from zonehop.studies.labels import zone_values
from zonehop.studies.leftovers import lost_places
from zonehop.studies.listing import Listing
from zonehop.studies.naming import with_distinct_names
from zonehop.studies.sources import InMemory, files_of
from zonehop.studies.tables import TABLE_SUFFIXES

Inputs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
SeriesNumbers = Mapping[str, int | None]


def find_cases(
    inputs: Inputs | InMemory | None, zone_order: str | None = None, series: SeriesNumbers | None = None
) -> list[Case]:
    """Every case in some image files, folders, zips, data set folders or case tables, each with a name of its own.

    What seems to be a patient but cannot be read is a case too, with its `problem` set.

    Args:
        inputs: a path, or several; or a T2 in memory.
        zone_order: `pz-tz` or `tz-pz`: what 1 and 2 mean in the cases' zone masks.
        series: picks a single DICOM study's "t2", "adc" or "dwi" by its series number.
    """
    if isinstance(inputs, InMemory):
        return [Case(name="image", t2=inputs, zone_values=zone_values(zone_order))]
    given = [inputs] if isinstance(inputs, str | os.PathLike) else inputs or ()
    paths = dict.fromkeys(Path(os.path.abspath(path)) for path in given)  # noqa: PTH100 (links keep their names)
    numbers = {role: number for role, number in (series or {}).items() if number is not None}
    cases: dict[object, Case] = {}
    for path in paths:
        for case in _cases_or_failure(path, numbers) if len(paths) > 1 else _cases_at(path, numbers):
            # Two inputs can lead to one scan, as a folder and a file in it do.
            same = len(cases) if case.is_row else (case.location, case.study and case.study[0].study)
            values = zone_values(zone_order) or case.zone_values
            cases.setdefault(same, replace(case, origin=f"{path} {case.origin}", zone_values=values))
    if numbers and [bool(case.study) for case in cases.values()] != [True]:
        raise InputError(
            f"--{next(iter(numbers))}-series is for one DICOM study; give one, or a table of series folders."
        )
    return with_distinct_names(cases.values())


def _cases_or_failure(path: Path, numbers: SeriesNumbers) -> list[Case]:
    """One bad input among several stops no other."""
    try:
        return _cases_at(path, numbers)
    except (InputError, OSError) as error:
        return [Case(name=code_for(str(path)), location=path, problem=one_sentence(error))]


def _cases_at(path: Path, numbers: SeriesNumbers) -> list[Case]:
    if not path.is_dir():
        if not path.is_file():
            raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}; check the path.")
        if image_suffix(path):
            return [Case(name=image_stem(path), t2=path, location=path)]
        if path.suffix.lower() in TABLE_SUFFIXES:
            return [_with_study(case, numbers) for case in read_case_table(path)]
    listing = Listing.of(path)
    cases = _cases_in(listing, numbers)
    if not cases:
        kinds = Counter(file.suffix.lower()[:8] or "no suffix" for file in listing.locations).most_common(5)
        there = (
            f"files of these kinds: {', '.join(f'{kind} ({count})' for kind, count in kinds)}" if kinds else "no files"
        )
        raise InputError(
            f"{path} holds no scan that can be read, but {there}; give NIfTI, NRRD, MHA or MR DICOM scans."
        )
    if [case.location for case in cases] == [path] and cases[0].problem and not cases[0].study:
        raise InputError(cases[0].problem)
    return [replace(case, scratch=listing.scratch) for case in cases]


def _cases_in(listing: Listing, numbers: SeriesNumbers) -> list[Case]:
    described = [file.parent for file in listing.locations if file.name == "dataset.json" and is_dataset(file.parent)]
    if listing.root in described or (len(described) == 1 and not listing.root.is_dir()):
        return [
            replace(case, location=listing.locations[files_of(case.t2)[0]] if case.t2 else listing.root / case.name)
            for case in read_dataset(min(described))
        ]
    files = _without_results(listing.locations)
    series = scan_series(file for file in files if not image_suffix(file))
    studies = cases_of_series(series, listing, numbers)
    others, used = cases_of_image_files(list(filter(image_suffix, files)), listing)
    used.update(frame.path for one in series for frame in one.frames)
    used.update(file for case in others for source in case.sources().values() for file in files_of(source))
    homes = {case.location: position for position, case in enumerate(studies)}
    for place, problem in lost_places(listing, studies + others, set(files) - used).items():
        if len(studies) == 1 and not others and (home := next((p for p in place.parents if p in homes), None)):
            doubt = problem.replace(str(place), "A part of the study")
            studies[homes[home]] = studies[homes[home]].doubting(doubt)
        else:
            origin = str(place.relative_to(listing.root))
            others.append(Case(name=place.name.removesuffix(".zip"), origin=origin, location=place, problem=problem))
    # Converters name their files after the patient, and leave them among the DICOM files.
    if any(case.is_private for case in studies):
        others = [replace(case, name=code_for(case.origin), is_private=True) for case in others]
    return others + studies


def _without_results(files: Iterable[Path]) -> list[Path]:
    """An output folder is often inside the input folder. Of what it holds, only the aligned scan looks like one."""
    return [file for file in files if not (file.name == "aligned.nii.gz" and file.with_name("report.json").exists())]


def _with_study(case: Case, numbers: SeriesNumbers) -> Case:
    """Fill a table row's sequences from its `study`. A study that cannot be used fails that row alone."""
    if case.problem or not case.location or case.location == case.t2:
        return case
    try:
        found, *others = _cases_at(case.location, numbers)
    except (InputError, OSError) as error:
        return replace(case, problem=one_sentence(error))
    if others:
        return replace(
            case, problem=f"The `study` of this row holds {1 + len(others)} studies; give the folder of one."
        )
    chosen: dict[str, Any] = {role: getattr(found, role) for role in SEQUENCES if not getattr(case, role)}
    return replace(
        case.doubting(*found.doubts),
        study=found.study,
        left_out=found.left_out,
        faults={role: fault for role, fault in found.faults.items() if role in chosen},
        reasons={role: reason for role, reason in found.reasons.items() if role in chosen},
        problem=None if case.t2 else found.problem and found.without_paths(found.problem),
        scratch=found.scratch,
        **chosen,
    )
