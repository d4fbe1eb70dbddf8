"""The names that cases go by: plain folder names, each made of what tells its case from the others."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from zonehop.studies.case import Case

MAX_NAME_BYTES = 120
# Names that Windows refuses, and the cohort's own files.
RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|(summary|lesions)\.csv|index\.html|faults\.log", re.I)


def folder_name(name: str) -> str:
    """`name` as one plain folder name on any system, so that it cannot steer an output path."""
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", name).encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore")
    name = name.strip(". ") or "case"
    return f"_{name}" if RESERVED.fullmatch(name) else name


def names_for(case: Case) -> Iterator[str]:
    """The case's name, then those to fall back on: with its folder's name in front, then `name-2` and so on."""
    yield case.name
    if _is_named_by_path(case) and case.location and (parent := case.location.parent.name) not in case.name:
        yield folder_name(f"{parent}_{case.name}")
    yield from (f"{case.name}-{repeat}" for repeat in itertools.count(2))


def with_distinct_names(cases: Iterable[Case]) -> list[Case]:
    """Give each case a folder name of its own, also where the file system ignores letter case."""
    cases = [replace(case, name=folder_name(case.name)) for case in _told_apart(list(cases))]
    wanted, taken = {case.name.casefold() for case in cases}, set[str]()
    for position, case in enumerate(cases):
        reserved = taken | wanted if case.name.casefold() in taken else taken
        name = next(name for name in names_for(case) if name.casefold() not in reserved)
        taken.add(name.casefold())
        cases[position] = replace(case, name=name)
    return cases


def _is_named_by_path(case: Case) -> bool:
    return bool(case.location) and not (case.is_row or case.is_private)


def _told_apart(cases: list[Case]) -> list[Case]:
    """Namesakes take the parts of their paths that differ: `pat1/a.nii` and `pat2/a.nii` become `pat1` and `pat2`."""
    namesakes: dict[str, dict[int, tuple[str, ...]]] = defaultdict(dict)
    for position, case in enumerate(cases):
        if case.location and _is_named_by_path(case):
            namesakes[case.name.casefold()][position] = case.location.parts
    for group in (group for group in namesakes.values() if len(group) > 1):
        start = _shared_parts(group.values())
        end = _shared_parts(parts[start:][::-1] for parts in group.values())
        for position, parts in group.items():
            own = [part.removesuffix(".zip") for part in parts[start : len(parts) - end]]
            # Among other names, the shared one still says something.
            if not own or (len(namesakes) > 1 and cases[position].name not in own):
                own.append(cases[position].name)
            cases[position] = replace(cases[position], name="_".join(own))
    return cases


def _shared_parts(paths: Iterable[tuple[str, ...]]) -> int:
    return len(list(itertools.takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))
