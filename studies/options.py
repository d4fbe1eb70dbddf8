"""What a user adds to the cases that were found: one patient's other files, and which masks to use."""

from __future__ import annotations

import math
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from zonehop.studies.case import Case
from zonehop.studies.clinical import join_sheet
from zonehop.studies.errors import InputError


def with_options(
    cases: list[Case], table_masks: Collection[str] = (), clinical: str | Path | None = None, **options: Any
) -> list[Case]:
    """The cases as `segment` takes them.

    Args:
        cases: as they were found.
        table_masks: which of their own masks to use. These are usually the truth, so by default none is.
        clinical: a sheet to join to them. What finds no partner is printed.
        options: describe a single case: its `psa` in ng/ml, or the source of a sequence or a mask.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if given and len(cases) > 1:
        raise InputError(f"--{next(iter(given))} describes one case, and there are {len(cases)}; use a case table.")
    if not (isinstance(psa := given.get("psa", 0), int | float) and 0 <= psa < math.inf):
        raise InputError(f"--psa is {psa!r}; give a number of ng/ml, zero or more.")
    given |= {name: Path(value).absolute() for name, value in given.items() if isinstance(value, str | os.PathLike)}
    if clinical:
        joined = join_sheet(cases, Path(clinical))
        cases = joined.cases
        for note in joined.notes:
            print(note)
    return [
        replace(
            case.with_masks(table_masks),
            reasons={r: w for r, w in case.reasons.items() if r not in given},
            faults={role: fault for role, fault in case.faults.items() if role not in given},
            **given,
        )
        for case in cases
    ]
