"""The files of one input, with those of its zips unpacked, and the places that could not be read."""

from __future__ import annotations

import shutil
import tempfile
import weakref
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from zonehop.studies.errors import InputError, one_sentence
from zonehop.studies.files import require_file, walk

MAX_UNPACKED_BYTES = 16 << 30  # a study is under 1 GB
MAX_ENTRIES = 200_000
MAX_NESTING = 3


class Scratch:
    """A private temporary folder, removed when nothing refers to it any more. A worker's copy does not own it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="zonehop-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass
class _Allowance:
    """What a zip may still unpack, shared with the zips inside it."""

    size: int
    entries: int


@dataclass
class Listing:
    """Every file at or below `root`. A *location* is a path as the user knows it, such as `export.zip/p1/t2.nii`."""

    root: Path
    locations: dict[Path, Path] = field(default_factory=dict)  # by the path at which each file can be read
    lost: dict[Path, str] = field(default_factory=dict)  # why each of these locations could not be read
    scratch: Scratch | None = None

    @classmethod
    def of(cls, root: Path) -> Listing:
        """List a folder, a zip or a single file."""
        listing = cls(root)
        listing._add(root, root, None, depth=0)
        return listing

    def _add(self, path: Path, location: Path, allowance: _Allowance | None, depth: int) -> None:
        files, errors = walk(path) if path.is_dir() else ([path], [])
        for error in errors:
            error.filename = location / Path(error.filename).relative_to(path)
            self.lost[error.filename] = one_sentence(error)
        for file in files:
            known_as = location / file.relative_to(path) if depth else file
            if file.suffix.lower() != ".zip":
                self.locations[file] = known_as
                continue
            shared = allowance or _Allowance(MAX_UNPACKED_BYTES, MAX_ENTRIES)
            try:
                self._add(self._unpack(file, shared, depth), known_as, shared, depth + 1)
            except (InputError, OSError) as error:
                self.lost[known_as] = one_sentence(error).replace(str(file), str(known_as))

    def _unpack(self, path: Path, allowance: _Allowance, depth: int) -> Path:
        """zipfile keeps every entry inside the folder, and stops each at its stated size."""
        require_file(path)
        remedy = "unpack it yourself and give the folder."
        if depth >= MAX_NESTING:
            raise InputError(f"{path} lies in zips more than {MAX_NESTING} deep; {remedy}")
        try:
            with zipfile.ZipFile(path) as archive:
                allowance.size -= sum(entry.file_size for entry in archive.infolist())
                allowance.entries -= len(archive.infolist())
                if min(allowance.size, allowance.entries) < 0:
                    limit = f"{MAX_UNPACKED_BYTES >> 30} GB or {MAX_ENTRIES:,} files"
                    raise InputError(f"{path} unpacks to more than the limit of {limit}; {remedy}")
                self.scratch = self.scratch or Scratch()
                archive.extractall(folder := tempfile.mkdtemp(dir=self.scratch.path))
        except (zipfile.BadZipFile, RuntimeError, EOFError, zlib.error) as error:
            raise InputError(f"{path} is damaged or has a password; {remedy}") from error
        return Path(folder)
