"""From the series of a hospital's export to cases, one for each study."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zonehop.studies.case import Case
from zonehop.studies.dicom.choice import choose_series
from zonehop.studies.dicom.headers import Series
from zonehop.studies.dicom.privacy import code_for
from zonehop.studies.dicom.sequences import kind_of, plane_of
from zonehop.studies.listing import Listing


def cases_of_series(found: list[Series], listing: Listing, numbers: Mapping[str, int | None]) -> list[Case]:
    """A case for each study among `found`. `numbers` overrides the choice of series."""
    studies: dict[tuple[str, str], list[Series]] = defaultdict(list)
    for series in found:
        studies[series.study].append(series)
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
                study=tuple(study),
                reasons=choice.reasons,
                problem=None if "t2" in chosen else _no_t2(study),
                **chosen,
            )
        )
    return cases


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


def _no_t2(study: list[Series]) -> str:
    seen = "; ".join(f"{series.number}: {plane_of(series)} {kind_of(series)}" for series in study[:8])
    return f"The study has no axial T2 among its series ({seen}); export one, or choose it with --t2-series."
