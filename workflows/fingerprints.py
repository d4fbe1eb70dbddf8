"""Short digests that tell whether a file, a case or a model is the one that was seen before."""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from zonehop.studies.case import Case
from zonehop.studies.sources import InMemory, Source, files_of
from zonehop.studies.volume import Volume, bounding_box

UNREADABLE = "unreadable"


def digest(value: Any) -> str:
    """Of anything that JSON can hold; other values count as their text."""
    return digest_bytes(json.dumps(value, sort_keys=True, default=str).encode())


def digest_bytes(content: bytes) -> str:
    """Of a file's content."""
    return hashlib.sha256(content).hexdigest()[:16]


def digest_source(source: Source) -> str:
    """Of a scan's or a mask's content, so that copying or touching its files changes nothing."""
    if isinstance(source, InMemory):
        return digest_bytes(source.affine.tobytes() + source.array.tobytes())
    total = hashlib.sha256()
    for path in files_of(source):
        if not path.is_file():  # opening a pipe would wait for ever
            raise FileNotFoundError(path)
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:16]


def digest_labels(mask: Volume) -> str:
    """Of what a mask marks and where, whichever program saved it, in whichever type, crop and axis order."""
    marked = mask.crop(bounding_box(mask.array))
    if not marked.array.size:
        return digest(None)
    marked = marked.resampled(marked.grid.upright(), nearest=True)
    corners = (marked.grid.corners_mm() * 10).round().astype(int).tolist()
    return digest([corners, digest_bytes(marked.array.astype(np.float32).tobytes())])


def digest_case(case: Case) -> str:
    """Of all that training reads of a case."""
    files = {role: digest_source(source) for role, source in case.sources().items()}
    return digest([case.name, files, case.zone_values, case.psa])


def fingerprints_of(case: Case) -> dict[str, str]:
    """Where a case came from (`origin`, `place`), what its `t2` holds, and what all of its `input` holds."""
    contents = dict.fromkeys(case.sources(), UNREADABLE)
    for role, source in case.sources().items():
        with contextlib.suppress(OSError):  # reading the case will say what is wrong
            contents[role] = digest_source(source)
    t2, study = contents.get("t2", UNREADABLE), case.study[0].study[1] if case.study else ""
    return {
        "origin": digest(case.origin or t2),
        "place": digest(f"{case.location}{study}{case.name * case.is_row}"),
        "t2": t2,
        "input": digest([contents, case.zone_values, case.psa, case.site, case.doubts, case.problem]),
    }


def settings_of(part: Any) -> Any:
    """All that decides what a part of the pipeline does: its type, its public attributes and its weights."""
    if isinstance(part, torch.nn.Module):
        return digest([digest_bytes(tensor.cpu().numpy().tobytes()) for tensor in part.state_dict().values()])
    if isinstance(part, Mapping):
        return {str(name): settings_of(value) for name, value in part.items()}
    if isinstance(part, list | tuple | np.ndarray):
        return [settings_of(one) for one in part]
    if isinstance(part, str | int | float | None):
        return part
    public = {name: value for name, value in getattr(part, "__dict__", {}).items() if not name.startswith("_")}
    return [type(part).__name__, settings_of(public)]
