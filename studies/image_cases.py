"""From a folder's image files to cases, one for each study."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from zonehop.studies.case import Case
from zonehop.studies.dicom.choice import choose_series
from zonehop.studies.dicom.exports import no_t2_among
from zonehop.studies.dicom.series import Series
from zonehop.studies.file_names import SEQUENCES, FileName
from zonehop.studies.image_files import image_stem
from zonehop.studies.listing import Listing
from zonehop.studies.sidecars import converted_series

CHANNEL = re.compile(r"(.+)_(\d{4})")
ONE_OR_MANY = (
    "Files numbered _0000, _0001 and so on were taken as one study's T2, ADC and DWI; "
    "add a dataset.json or a case table to say what they are."
)


def cases_of_image_files(files: list[Path], listing: Listing) -> tuple[list[Case], set[Path]]:
    """The cases, and the files that belong to one, used or not. Sidecars say what a file is, or else its name does."""
    scans = [file for file in files if FileName.of(file).role in ("", "aligned", *SEQUENCES)]
    converted = {file: series for file in scans if (series := converted_series(file))}
    cases = [*_by_sidecars(converted, listing), *_by_names([file for file in scans if file not in converted], listing)]
    placed = {*converted, *(source for case in cases for source in case.sources().values())}
    return sorted(cases, key=lambda case: str(case.location).split("/")), {
        one for one in placed if isinstance(one, Path)
    }


def _case(t2: Path, listing: Listing, **more: Any) -> Case:
    location, name = listing.locations[t2], FileName.of(t2)
    is_own_folder = not name.case and (name.role or location.parent != listing.root)
    return Case(
        name=location.parent.name.removesuffix(".zip") if is_own_folder else image_stem(t2),
        origin=str(location.relative_to(listing.root)),
        location=location,
        t2=t2,
        **more,
    )


def _by_sidecars(converted: dict[Path, Series], listing: Listing) -> Iterator[Case]:
    studies: dict[object, list[Series]] = defaultdict(list)
    for series in converted.values():
        studies[series.study].append(series)
    for study in studies.values():
        choice = choose_series(study, {})
        paths = {role: series.frames[0].path for role, series in choice.chosen.items()}
        case = _case(paths.pop("t2", study[0].frames[0].path), listing, reasons=choice.reasons, **paths)
        yield case if "t2" in choice.chosen else replace(case, problem=no_t2_among(study))


def _by_names(files: list[Path], listing: Listing) -> Iterator[Case]:
    channels = _channels(files)
    for group in channels:
        # Alone, they could as well be two or three patients.
        more: dict[str, Any] = dict(zip(SEQUENCES[1:], group[1:], strict=False))
        case = _case(group[0], listing, doubts=(ONE_OR_MANY,) * (len(channels) == 1), **more)
        yield replace(case, name=case.name.removesuffix("_0000"))
    grouped = {file for group in channels for file in group}
    names = {file: FileName.of(file) for file in files if file not in grouped}
    siblings = {(file.parent, name.case.casefold(), name.role): file for file, name in names.items()}
    for file, name in names.items():
        if name.role not in ("adc", "dwi"):
            more = {role: siblings.get((file.parent, name.case.casefold(), role)) for role in ("adc", "dwi")}
            yield _case(file, listing, **more)


def _channels(files: list[Path]) -> list[list[Path]]:
    """nnU-Net's input: `x_0000` and `x_0001`, perhaps `x_0002`, and no other number."""
    numbered: dict[object, dict[int, Path]] = defaultdict(dict)
    for file in files:
        if match := CHANNEL.fullmatch(image_stem(file)):
            numbered[file.parent, match[1]][int(match[2])] = file
    return [[group[n] for n in sorted(group)] for group in numbered.values() if set(group) in ({0, 1}, {0, 1, 2})]
