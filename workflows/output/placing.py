"""Which folder is whose. A case is known by its content and its source, so folders may be renamed or moved."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from zonehop.studies.case import Case
from zonehop.studies.naming import names_for
from zonehop.workflows.fingerprints import UNREADABLE, digest
from zonehop.workflows.output.case_folder import CaseFolder

Fingerprints = Mapping[str, str]
Clue = tuple[str | None, ...]


def case_folders(root: Path) -> list[CaseFolder]:
    """The folders in `root` that belong to a case."""
    folders = (CaseFolder(path) for path in sorted(root.glob("*")) if path.is_dir())
    return [folder for folder in folders if folder.is_a_case]


def earlier_folders(root: Path, cases: Sequence[Case], prints: Sequence[Fingerprints]) -> list[CaseFolder | None]:
    """The folder that each case already has, if any. Each clue is tried for all cases before the next weaker one."""
    index: dict[Clue, list[CaseFolder]] = defaultdict(list)
    for folder in case_folders(root):
        for clue in _clues(folder.path.name, folder.ledger.fingerprints, folder.ledger.fingerprints.get("place")):
            index[clue].append(folder)
    found: list[CaseFolder | None] = [None] * len(cases)
    taken: set[Path] = set()
    # Release 0.1.0 recorded no place, and named cases otherwise, so there the T2 alone must do.
    clues = (_clues(c.name, own, own["place"] if c.is_row else None) for c, own in zip(cases, prints, strict=True))
    for level in zip(*clues, strict=True):
        for position, clue in enumerate(level):
            fitting = (one for one in index.get(clue, ()) if one.path not in taken and _fits(one, prints[position]))
            if not found[position] and (match := next(fitting, None)):
                found[position] = match
                taken.add(match.path)
    return found


def _clues(name: str, prints: Fingerprints, place: str | None) -> Iterator[Clue]:
    """From the strongest sign of being the same case to the weakest."""
    origin, t2 = prints["origin"], prints.get("t2", UNREADABLE)
    t2 = origin if t2 == UNREADABLE else t2  # unreadable scans are not thereby alike
    yield "the same input", origin, t2
    yield "reached another way", prints.get("place"), t2
    yield "moved", name, t2
    yield "changed", origin
    yield "of an earlier release", place, t2


def _fits(folder: CaseFolder, prints: Fingerprints) -> bool:
    """Corrections belong to the scan that they were drawn on. If that was replaced, they keep their folder."""
    before = folder.ledger.fingerprints.get("t2")
    return UNREADABLE in (before, prints["t2"]) or before == prints["t2"] or not folder.has_corrections


def place_cases(root: Path, cases: Sequence[Case], prints: Sequence[Fingerprints]) -> list[CaseFolder]:
    """Each case's earlier folder, or else a free one. The caller holds the lock, and claims the new ones."""
    found = earlier_folders(root, cases, prints)
    _forget_failures(root, cases, {folder.path for folder in found if folder})
    taken = {folder.path.name.casefold() for folder in case_folders(root)}
    wanted = {case.name.casefold() for case in cases}
    folders = []
    for case, folder in zip(cases, found, strict=True):
        names = (name for name in names_for(case) if name == case.name or name.casefold() not in wanted)
        free = (CaseFolder(root / name) for name in names if name.casefold() not in taken)
        folders.append(folder or next(one for one in free if one.is_free))
        taken.add(folders[-1].path.name.casefold())
    return folders


def _forget_failures(root: Path, cases: Sequence[Case], in_use: set[Path]) -> None:
    """A place that once could not be read, and now holds a case, no longer has a failed row of its own."""
    places = {place for case in cases if case.location for place in (case.location, *case.location.parents)}
    digests = {digest(str(place)) for place in places}
    for folder in case_folders(root):
        if folder.path not in in_use and folder.ledger.fingerprints.get("place") in digests:
            folder.remove_if_failed()
