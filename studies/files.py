"""File handling that every reader and writer shares."""

from __future__ import annotations

import os
import uuid
import zipfile
from collections import deque
from pathlib import Path

from zonehop.studies.errors import InputError

PARTIAL = ".partial"
HIDDEN = (".", "__MACOSX")


def require_file(path: Path) -> None:
    """Raise `InputError` unless `path` is a regular file with something in it."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}; check the path.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty; copy or export it again.")


def require_checksums(path: Path) -> None:
    """Raise `InputError` if a torch file fails the checksums of its zip container, which torch never reads."""
    require_file(path)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise InputError(f"{path} is damaged: it fails its checksum; copy or train it again.")


def write_atomically(path: Path, content: bytes | str, is_durable: bool = False) -> None:
    """Write a file so that a reader sees the old one or the whole new one, even after a kill or a full disk.

    With `is_durable` it waits for the disk, so that the content outlives a power cut too.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        if is_durable:
            with partial.open("ab") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def keep_aside(path: Path) -> Path:
    """Move a file out of the way, as `summary.csv` to `summary.kept-1.csv`, and return its new path."""
    stem, dot, suffixes = path.name.partition(".")
    number = 1
    while os.path.lexists(kept := path.with_name(f"{stem}.kept-{number}{dot}{suffixes}")):
        number += 1
    return path.rename(kept)


def walk(root: Path) -> tuple[list[Path], list[OSError]]:
    """The files below a folder, and an error for each folder that could not be listed.

    Hidden files, pipes and devices are passed over. A folder is read once, however many links lead to it.
    """
    files: list[Path] = []
    errors: list[OSError] = []
    seen, waiting = set(root.resolve().parents), deque([root])
    while waiting:
        if (real := (folder := waiting.popleft()).resolve()) in seen:
            continue
        seen.add(real)
        try:
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.name, reverse=True):
                if entry.name.startswith(HIDDEN):
                    continue
                if os.path.isdir(entry):  # noqa: PTH112 (unlike the entry's own method, this survives a loop of links)
                    # Links wait until last, so that a folder goes by its own name.
                    (waiting.append if entry.is_symlink() else waiting.appendleft)(Path(entry))
                elif entry.is_file(follow_symlinks=False) or _is_file_or_broken_link(Path(entry)):
                    files.append(Path(entry))
        except OSError as error:
            errors.append(error)
    return sorted(files), errors


def _is_file_or_broken_link(path: Path) -> bool:
    return os.path.isfile(path) or not os.path.exists(path)  # noqa: PTH110, PTH113 (these never raise)


def visible_files(path: Path) -> list[Path]:
    """A file itself, or the files below a folder, as `walk` finds them. An unreadable folder is an error."""
    if not path.is_dir():
        return [path]
    files, errors = walk(path)
    if errors:
        raise errors[0]
    return files
