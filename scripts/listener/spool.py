"""The received images, and what is still to be done with each study. All of it is on disk, and outlives a kill."""

from __future__ import annotations

import os
import shutil
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from zonehop.studies.dicom.privacy import code_for
from zonehop.studies.errors import InputError
from zonehop.studies.files import PARTIAL, write_atomically

MARK = ".zonehop-spool"  # holds the format version
FORMAT_VERSION = "1"
# In a study's folder:
WAITING = ".waiting"  # it has images that have not been segmented
INCOMPLETE = ".incomplete"  # some were refused
OUTBOX = ".outbox"  # the results still to send, a path to a line
SENT = ".sent"  # the UIDs of those that have been
MOST_IMAGES = 20_000


class RefusedError(Exception):
    """An image would take its study, or the spool, past a limit."""


@dataclass
class _Arrivals:
    size: int = 0
    count: int = 0
    latest: float = 0.0  # seconds since the epoch


class Spool:
    """A folder with a folder for each study. Names are digests, so that no UID becomes a path.

    Args:
        path: the folder. Only its owner may read it.
        most_bytes: once it holds this much, it takes no new study.
        most_study_bytes: no study grows past this.
    """

    def __init__(self, path: Path, most_bytes: float, most_study_bytes: float) -> None:
        self.path, self.most_bytes, self.most_study_bytes = path, most_bytes, most_study_bytes
        if not (path / MARK).exists() and any(path.glob("*")):
            raise InputError(f"{path} holds other files, and old studies get deleted there; choose another --spool.")
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path / MARK, FORMAT_VERSION)
        self._lock = threading.Lock()
        self._studies = {folder: _arrivals_in(folder) for folder in path.iterdir() if any(folder.glob("*.dcm"))}
        self._waiting = {folder for folder in self._studies if (folder / WAITING).exists()}
        self._sending = {folder for folder in self._studies if (folder / OUTBOX).exists()}
        for folder in self._waiting:  # its sender gets a whole quiet period to come back
            self._studies[folder].latest = time.time()

    def add(self, study: str, instance: str, content: bytes) -> None:
        """Keep an image, and return only when it is safely on disk. One that came before is replaced."""
        folder = self.path / code_for(study, length=16)
        file = folder / f"{code_for(instance, length=32)}.dcm"
        with self._lock:
            arrivals, before = self._studies.get(folder, _Arrivals()), file.stat().st_size if file.exists() else 0
            if not arrivals.count and self._is_full():
                raise RefusedError("the spool is full")
            if arrivals.size - before + len(content) > self.most_study_bytes or arrivals.count >= MOST_IMAGES:
                if arrivals.count:
                    write_atomically(folder / INCOMPLETE, "")
                raise RefusedError("the study is over its limit")
            if folder not in self._waiting:
                write_atomically(folder / WAITING, "", is_durable=True)
                _sync(self.path)
            write_atomically(file, content, is_durable=True)
            _sync(folder)
            self._studies[folder] = _Arrivals(
                arrivals.size - before + len(content), arrivals.count + (not before), time.time()
            )
            self._waiting.add(folder)

    def quiet_studies(self, seconds: float) -> dict[Path, float]:
        """The waiting studies that have had no image for so long, each with the time of its last."""
        with self._lock:
            latest = {folder: self._studies[folder].latest for folder in self._waiting}
        return {
            folder: latest[folder]
            for folder in sorted(latest, key=latest.__getitem__)
            if latest[folder] + seconds <= time.time()
        }

    def finish(self, folder: Path, latest: float, results: list[Path]) -> None:
        """Note that a study was segmented as it stood at `latest`, and which files are to be sent for it."""
        with self._lock:
            if results:
                write_atomically(folder / OUTBOX, "\n".join(map(str, results)), is_durable=True)
                self._sending.add(folder)
            if self._studies[folder].latest == latest:
                (folder / WAITING).unlink(missing_ok=True)
                self._waiting.discard(folder)

    def outboxes(self) -> dict[Path, list[Path]]:
        """The files to send, by study. A study that is about to be redone keeps its own back."""
        with self._lock:
            return {folder: list(map(Path, _lines(folder / OUTBOX))) for folder in self._sending - self._waiting}

    def sent_for(self, folder: Path) -> list[str]:
        """The UIDs of the study's results that the destination has."""
        return _lines(folder / SENT)

    def note_sent(self, folder: Path, uid: str) -> None:
        """Note that the destination has a result."""
        write_atomically(folder / SENT, "\n".join([*self.sent_for(folder), uid]))

    def close_outbox(self, folder: Path, written: float) -> None:
        """Note that all was sent that was in the study's outbox at the time `written`."""
        with self._lock:
            if (folder / OUTBOX).stat().st_mtime <= written:
                (folder / OUTBOX).unlink()
                self._sending.discard(folder)

    def expire(self, seconds: float) -> None:
        """Delete the studies that are older than this, and that have been segmented and sent."""
        with self._lock:
            for folder in self._studies.keys() - self._waiting - self._sending:
                if self._studies[folder].latest + seconds < time.time():
                    shutil.rmtree(folder, ignore_errors=True)
                    del self._studies[folder]

    def _is_full(self) -> bool:
        """A person may have made room by deleting studies."""
        return sum(one.size for folder, one in self._studies.items() if folder.exists()) >= self.most_bytes


def _arrivals_in(folder: Path) -> _Arrivals:
    for partial in folder.glob(f".*{PARTIAL}"):
        partial.unlink()
    files = [file.stat() for file in folder.glob("*.dcm")]
    return _Arrivals(sum(file.st_size for file in files), len(files), max(file.st_mtime for file in files))


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8").splitlines() if path.exists() else []


def _sync(folder: Path) -> None:
    """A new name is safe only once its folder is on disk too. Windows cannot open a folder, and has no need to."""
    if os.name == "posix":
        os.fsync(descriptor := os.open(folder, os.O_RDONLY))
        os.close(descriptor)
