"""`zonehop models`: fetching PI-CAI's detector, and checking it before anything may use it."""

from __future__ import annotations

import shutil
from pathlib import Path

import numpy as np
import pooch
import requests
from filelock import FileLock

from zonehop import bundle
from zonehop.metrics.overlap import dice
from zonehop.networks.picai import files
from zonehop.studies.errors import InputError
from zonehop.studies.image_files import read_image_file
from zonehop.transforms.metatensors import to_volumes
from zonehop.workflows.lesion_sources import Candidates

SCORE_TOLERANCE, LEAST_DICE = 0.05, 0.2


def get_picai(address: str | None = None, device: str | None = None) -> str:
    """Download the detector into the cache, unless it is there and whole. Returns a sentence on how that went.

    The files come under their own name only when every hash is right and the self-check has passed.

    Args:
        address: a mirror of the publisher's repository, in place of GitHub.
        device: where the self-check runs.
    """
    folder = files.cached_folder()
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = folder.with_name(f".{folder.name}.partial")
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if all(files.is_published(folder, name) for name in files.SHA256):
            return f"The models are in {folder} already."
        try:
            for name in reversed(files.SHA256):  # the small files first, so that a wrong address fails early
                _download(f"{(address or files.ADDRESS).rstrip('/')}/{name}", draft / name, files.SHA256[name])
            verdict = self_check(draft, device)
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return f"{verdict} The models are in {folder}."


def _download(address: str, path: Path, sha256: str) -> None:
    try:
        pooch.retrieve(address, sha256, path.name, path.parent, downloader=pooch.HTTPDownloader(progressbar=True))
    except requests.RequestException as error:
        cause = "the connection failed or broke off" if error.response is None else f"HTTP {error.response.status_code}"
        raise InputError(
            f"{address} could not be downloaded: {cause}, so nothing was kept; "
            f"try again, or clone {files.REPOSITORY} with Git LFS and give that as --lesion-models."
        ) from error
    except ValueError as error:
        raise InputError(
            f"{address} is cut short or is not the published file: its SHA-256 differs, so nothing was kept; try again."
        ) from error


def self_check(models: Path, device: str | None = None) -> str:
    """Run the publisher's test study, and raise `InputError` unless their lesion is found with nearly their score.

    No gland is given, so this is the publisher's recipe alone.
    """
    steps = bundle.load_steps("picai_steps", models=models, device=device)
    [probability] = to_volumes(steps({role: models / name for role, name in files.TEST_STUDY.items()})["pred"])
    theirs = read_image_file(models / files.TEST_RESULT).resampled(probability.grid, nearest=True).array
    ours = Candidates(dynamic=True, threshold=0, min_volume_ml=0).detections(probability)
    lesion = theirs == theirs.max()
    score = max((one for one in np.unique(ours[lesion]) if dice(ours == one, lesion) >= LEAST_DICE), default=0)
    finding = f"has the score {score:.3f}, and theirs is {theirs.max():.3f}" if score else "was not found"
    if not score or abs(score - theirs.max()) > SCORE_TOLERANCE:
        raise InputError(
            f"The self-check failed: the lesion of the publisher's test study {finding}, so nothing was kept; "
            "try --device cpu, and report this with your PyTorch version."
        )
    return f"The self-check passed: the lesion of the publisher's test study {finding}."
