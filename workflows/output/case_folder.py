"""One case's folder: its result, and the corrections that people have made there."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import nibabel
import numpy as np
from filelock import FileLock
from pydantic import ValidationError

from zonehop.reports.measurements import millilitres
from zonehop.reports.report import Report
from zonehop.reports.result import FILE_NAMES, Result, result_files
from zonehop.studies.errors import InputError
from zonehop.studies.files import PARTIAL
from zonehop.studies.image_files import RESEARCH_USE, image_stem, image_suffix, read_image_file
from zonehop.studies.labels import MaskKind, Zone
from zonehop.studies.volume import Volume
from zonehop.workflows.fingerprints import UNREADABLE, digest_labels
from zonehop.workflows.output.guarded import LEDGER, GuardedFolder

REPORT = "report.json"
# Opened as a segmentation, zones.nii.gz is saved by 3D Slicer as zones.nii.gz.seg.nrrd or the like.
SAVED_AS = re.compile(rf"({'|'.join(MaskKind)})(\.nii)?(\.gz)?(\.seg|-label)?", re.IGNORECASE)


class CaseFolder(GuardedFolder):
    """`OUT/<case>/`. A mask in it that zonehop did not write is a correction, and is never moved or replaced."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        # Release 0.1.0 kept no ledger, and a copy can lose it. The report then stands in.
        self._stand_in = None if self.is_a_case else self.report()
        if self._stand_in:
            self.ledger = self.ledger.but(fingerprints=self._stand_in.fingerprints | {"job": ""})

    @property
    def is_a_case(self) -> bool:
        """Whether zonehop has given this folder to a case."""
        return "origin" in self.ledger.fingerprints

    @property
    def is_free(self) -> bool:
        """Whether a new case can move in, with nothing there that would pass for its result."""
        if not self.path.is_dir():
            return not self.path.exists()
        return not (
            self.is_a_case or any(self._masks()) or any((self.path / n).exists() for n in (REPORT, *FILE_NAMES))
        )

    def report(self) -> Report | None:
        """Its report, under the folder's present name; `None` if it has none, or one edited past reading."""
        try:
            report = Report.model_validate_json((self.path / REPORT).read_bytes().removeprefix(b"\xef\xbb\xbf"))
        except (OSError, ValidationError):
            return None
        return report.but(case=self.path.name) if report.fingerprints else None

    def corrections(self) -> dict[MaskKind, Path]:
        """The masks that a person has changed or added."""
        found: dict[MaskKind, Path] = {}
        for kind, path in self._edited_files():
            if (other := found.setdefault(kind, path)) != path:
                raise InputError(f"{other.name} and {path.name} both correct the {kind}; keep one in the folder.")
        return found

    @property
    def has_corrections(self) -> bool:
        """Whether `corrections` would find any."""
        return any(self._edited_files())

    def finished_report(self, fingerprints: Mapping[str, str]) -> Report | None:
        """The report, if the folder holds the whole result of this very input, these corrections and this job."""
        report = self.report()
        if not report or report.status == "failed":
            return None
        is_same = all(self.ledger.fingerprints.get(key) == fingerprints[key] for key in ("input", "job", "edits"))
        return report if is_same and all((self.path / name).is_file() for name in report.files) else None

    def save(self, result: Result, fingerprints: Mapping[str, str], rtstruct: bool, lock: FileLock) -> Report:
        """Replace the folder's result while holding `lock`, and return the report as it was written."""
        report, files = result_files(result, rtstruct)
        labels = {kind.value: digest_labels(mask) for kind in MaskKind if (mask := getattr(result, kind))}
        with lock:
            # Another run, or a person, may have written here since this folder was opened.
            return CaseFolder(self.path)._replace(report, files, labels, fingerprints)

    def save_failure(self, report: Report, fingerprints: Mapping[str, str]) -> Report:
        """Record a failure. An earlier result stays, unless it is known to be of another scan."""
        earlier = self.report()
        is_same_scan = fingerprints["t2"] in (UNREADABLE, self.ledger.fingerprints.get("t2"))
        if is_same_scan and any((self.path / name).exists() for name in FILE_NAMES) and not _has_failed(earlier):
            self.note(failure=report.warnings[0], labels=self._our_labels())
            return report
        return self._replace(report, {}, {}, fingerprints)

    def remove_if_failed(self) -> None:
        """Remove the folder, if all that it holds is zonehop's report of a failure."""
        names = {path.name for path in self.path.iterdir()}
        if names == {REPORT, LEDGER} and self.is_ours(REPORT) and _has_failed(self.report()):
            for name in (REPORT, LEDGER):
                (self.path / name).unlink()
            self.path.rmdir()

    def _replace(
        self, report: Report, files: Mapping[str, bytes | str], labels: dict[str, str], fingerprints: Mapping[str, str]
    ) -> Report:
        spared = {path.name: kind for kind, path in self._edited_files()}
        report = report.but(files=tuple(sorted(files)), fingerprints=dict(fingerprints))
        for partial in self.path.glob(f".*{PARTIAL}"):
            partial.unlink(missing_ok=True)
        # The report goes first and comes back last, so a folder that has one is complete.
        self.note(labels=self._our_labels(), fingerprints={**self.ledger.fingerprints, "job": ""})
        self.write({REPORT: None})
        self.write(
            {name: files.get(name) for name in FILE_NAMES if name not in spared}
            | {REPORT: report.model_dump_json(indent=2) + "\n"},
            fingerprints=dict(fingerprints),
            labels={kind: value for kind, value in labels.items() if f"{kind}.nii.gz" not in spared},
            failure=None,
        )
        return report

    def _masks(self) -> Iterator[tuple[MaskKind, Path]]:
        for path in sorted(self.path.glob("*")):
            if image_suffix(path) and (named := SAVED_AS.fullmatch(image_stem(path))):
                yield MaskKind(named[1].lower()), path

    def _edited_files(self) -> Iterator[tuple[MaskKind, Path]]:
        """Viewers save every open file, changed or not, so other bytes alone do not make a correction."""
        for kind, path in self._masks():
            if not self.is_ours(path.name):
                mask = _read(path) if path.name in FILE_NAMES else None
                if not (mask and digest_labels(mask) == self._our_labels().get(kind)):
                    yield kind, path

    def _our_labels(self) -> dict[str, str]:
        if self._stand_in:
            self.ledger, self._stand_in = self.ledger.but(labels=_untouched(self.path, self._stand_in)), None
        return self.ledger.labels


def _has_failed(report: Report | None) -> bool:
    return report is not None and report.status == "failed"


def _read(path: Path) -> Volume | None:
    with contextlib.suppress(InputError, OSError):
        return mask if (mask := read_image_file(path)).array.ndim == 3 else None
    return None


def _untouched(folder: Path, report: Report) -> dict[str, str]:
    """Without a ledger, a mask counts as untouched if it has our header and the volumes that its report gives.

    That is no proof, so such a mask is still kept aside before it is replaced.
    """
    volumes_ml: dict[MaskKind, dict[int, float | None]] = {
        MaskKind.GLAND: {1: report.volumes_ml.gland},
        MaskKind.ZONES: {Zone.PZ: report.volumes_ml.pz, Zone.TZ: report.volumes_ml.tz},
        MaskKind.LESIONS: {lesion.number: lesion.volume_ml for lesion in report.lesions or ()},
    }
    masks: dict[MaskKind, Volume] = {}
    for kind, expected in volumes_ml.items():
        path = folder / f"{kind}.nii.gz"
        if path.name in report.files and kind not in report.edited and (mask := _read(path)):
            measured = {n: millilitres(mask.array == n, mask.grid) for n in np.unique(mask.array[mask.array > 0])}
            errors_ml = (abs(measured.get(n, 0) - (expected.get(n) or 0)) for n in {*measured, *expected})
            if RESEARCH_USE.encode() in nibabel.load(path).header["descrip"].item() and sum(errors_ml) < 0.0015:  # type: ignore[index]
                masks[kind] = mask
    # An edit that keeps every volume still parts the gland from its zones.
    gland, zones = masks.get(MaskKind.GLAND), masks.get(MaskKind.ZONES)
    if gland and zones and not np.array_equal(gland.array > 0, zones.array > 0):
        del masks[max(MaskKind.ZONES, MaskKind.GLAND, key=lambda kind: (folder / f"{kind}.nii.gz").stat().st_mtime)]
    return {kind.value: digest_labels(mask) for kind, mask in masks.items()}
