"""A folder in which zonehop replaces only what it can prove that it wrote."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError
from tqdm import tqdm

from zonehop.reports.report import Value
from zonehop.studies.errors import InputError
from zonehop.studies.files import keep_aside, write_atomically
from zonehop.workflows.fingerprints import digest_bytes

LEDGER = ".zonehop.json"
PAGE_MARKS = ('<p class="notice">research use only',)


class Ledger(Value):
    """What zonehop knows of one folder. It is hidden, since people do edit report.json."""

    format_version: Literal[1] = 1
    checksums: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # two while a file is being replaced
    # Of a case's folder:
    fingerprints: dict[str, str] = Field(default_factory=dict)
    labels: dict[str, str] = Field(default_factory=dict)  # a digest of what each of our masks marks
    failure: str | None = None  # why the last run failed, if the result is an earlier run's
    # Of a cohort's:
    copied_columns: tuple[str, ...] = ()


class GuardedFolder:
    """A folder with a ledger of checksums. A file that is not in it is someone's own, and is kept."""

    def __init__(self, path: Path) -> None:
        self.path, self.ledger = path, Ledger()
        with contextlib.suppress(OSError, ValidationError):
            self.ledger = Ledger.model_validate_json((path / LEDGER).read_bytes())

    def is_ours(self, name: str | Path) -> bool:
        """Whether the file is there, just as zonehop wrote it."""
        path = self.path / name
        return path.is_file() and digest_bytes(path.read_bytes()) in self.ledger.checksums.get(_key(name), ())

    def require_free(self, marks: Mapping[Any, Sequence[str]]) -> None:
        """Refuse to start if one of these files is someone's own, and not a version of ours with all of its marks."""
        for name, words in marks.items():
            if (path := self.path / name).exists():
                content = path.read_bytes().replace(b"\0", b"") if path.is_file() else b""  # zeros pad UTF-16
                if not all(word.encode() in content for word in words):
                    raise InputError(f"{path} is not zonehop's, and would be replaced; move it, or write elsewhere.")

    def write(self, files: Mapping[Any, bytes | str | None], **notes: Any) -> None:
        """Write the files in order, and then `notes` into the ledger. `None` removes a file.

        A file in the way that is not ours moves to `<name>.kept-1.<suffix>`. A kill at any point loses nothing.
        """
        contents = {name: one.encode() if isinstance(one, str) else one for name, one in files.items()}
        new = {_key(name): (digest_bytes(one),) for name, one in contents.items() if one is not None}
        old = self.ledger.checksums
        self.note(checksums=old | {key: (*old.get(key, ()), *checksum) for key, checksum in new.items()})
        for name, content in contents.items():
            if os.path.lexists(path := self.path / name) and not self.is_ours(name):
                tqdm.write(f"{path} was not as zonehop wrote it, and is kept as {keep_aside(path).name}.", sys.stderr)
            if content is None:
                path.unlink(missing_ok=True)
            else:
                write_atomically(path, content)
        untouched = {key: old[key] for key in old.keys() - set(map(_key, contents))}
        self.note(checksums=untouched | new, **notes)

    def note(self, **notes: Any) -> None:
        """Change fields of the ledger."""
        self.ledger = self.ledger.but(**notes)
        write_atomically(self.path / LEDGER, self.ledger.model_dump_json(indent=1))


def _key(name: str | Path) -> str:
    """A file elsewhere, such as the key, is recorded without its path."""
    return name if isinstance(name, str) else digest_bytes(os.fsencode(name))
