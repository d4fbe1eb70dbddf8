"""From the series of a hospital's export to cases, one for each study."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zonehop.studies.case import Case
from zonehop.studies.dicom.choice import choose_series
from zonehop.studies.dicom.privacy import code_for
from zonehop.studies.dicom.sequences import Kind, kind_of, plane_of
from zonehop.studies.dicom.series import Series
from zonehop.studies.listing import Listing


def cases_of_series(found: list[Series], listing: Listing, numbers: Mapping[str, int | None]) -> list[Case]:
    """A case for each study among `found`. `numbers` overrides the choice of series."""
    studies = _studies(found)
    folders = {key: _folder_of(study, listing) for key, study in studies.items()}
    names = _names(studies, folders, listing.root)
    cases = []
    for key, study in studies.items():
        choice = choose_series(study, numbers)
        chosen: dict[str, Any] = choice.chosen
        cases.append(
            Case(
                name=names[key],
                origin=key[1],
                location=folders[key],
                is_private=not study[0].identity.is_removed,
                study=tuple(sorted(study, key=lambda series: series.study != key)),
                reasons=choice.reasons,
                problem=None if "t2" in chosen else no_t2_among(study),
                left_out=tuple(dict.fromkeys(choice.left_out)),
                faults=choice.faults,
                **chosen,
            )
        )
    return cases


def _studies(found: list[Series]) -> dict[tuple[str, str], list[Series]]:
    """Some exports give diffusion scans study UIDs of their own. Those rejoin the T2 of their frame of reference."""
    with_t2 = [series for series in found if kind_of(series) == Kind.T2]
    whole = {series.study for series in with_t2}

    def visit(series: Series) -> tuple[str, ...]:
        return series.study[0], series.identity.study_date, series.frame_of_reference or series.study[1]

    homes, studies = {visit(series): series.study for series in with_t2}, defaultdict(list)
    for series in found:
        studies[series.study if series.study in whole else homes.get(visit(series), series.study)].append(series)
    return studies


def _folder_of(study: list[Series], listing: Listing) -> Path:
    folders = {listing.locations[frame.path].parent for series in study for frame in series.frames}
    return max(Path(os.path.commonpath(folders)), listing.root, key=lambda path: len(path.parts))


def _names(studies: Mapping[Any, list[Series]], folders: Mapping[Any, Path], root: Path) -> dict[Any, str]:
    """An identified study goes by a code. A de-identified one goes by its folder, or by its patient's pseudonym."""
    sharing, visits, names = Counter(folders.values()), Counter(patient for patient, _ in studies), {}
    for key, (series, *_) in studies.items():
        identity, folder = series.identity, folders[key]
        trail = (root.name, *folder.relative_to(root).parts)
        if not identity.is_removed:
            names[key] = code_for(key[1])
        elif identity.patient_id in trail or sharing[folder] > 1:
            visit = (identity.study_date or code_for(key[1])) * (visits[key[0]] > 1)
            names[key] = "_".join(filter(None, (identity.patient_id, visit))) or code_for(key[1])
        else:
            names[key] = (folder.name if len(studies) > 1 else root.name).removesuffix(".zip").removesuffix(".dcm")
    return names


def no_t2_among(study: list[Series]) -> str:
    """The problem of a study without a usable T2, with what it has in its place."""
    seen = dict.fromkeys(
        f"{one.number}: {kind_of(one)} that {one.fault}"
        if one.fault
        else f"{one.number}: {plane_of(one)} {kind_of(one)}, {one.slices} slices"
        for one in study
    )
    return f"The study has no axial T2 among its series ({'; '.join(list(seen)[:8])}); export one, or use --t2-series."
