"""The bundle's inference config, from Python."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from zonehop import bundle
from zonehop.reports.result import Result
from zonehop.studies.case import Case
from zonehop.studies.discovery import Inputs, find_cases
from zonehop.studies.errors import InputError, one_sentence, users_mistake
from zonehop.studies.in_memory import as_source
from zonehop.studies.options import with_options
from zonehop.workflows.cohort import Job
from zonehop.workflows.fingerprints import fingerprints_of
from zonehop.workflows.options import CaseOptions, CohortOptions, PipelineOptions, checked
from zonehop.workflows.output.folder import OutputFolder
from zonehop.workflows.pipeline import Pipeline

# One call uses every core, and the libraries below it swap process-wide state such as warning filters.
_one_at_a_time = threading.RLock()


@dataclass(frozen=True, kw_only=True)
class Segmentation(Result):
    """What `segment` returns: a `Result` that can be saved."""

    case: Case = field(repr=False)
    fingerprints: Mapping[str, str] = field(repr=False)
    pipeline: Pipeline = field(repr=False)

    def save(self, output_dir: str | os.PathLike[str], rtstruct: bool = False) -> Path:
        """Write the files to `output_dir/<case>/`, add the case to the summary, and return its folder.

        They replace an earlier result for the same input. Masks that a person has corrected there are kept, and
        the files then show those. With `rtstruct`, DICOM input gets an RT Structure Set too.
        """
        with users_call():
            job = Job(self.pipeline, OutputFolder(Path(output_dir).absolute()), rtstruct)
            [placed] = job.place([self.case], [self.fingerprints])
            report = job.save(*placed, uncorrected=self)
            with suppress(InputError):  # the folder has a summary or an index of the user's own
                job.output.require_free(has_lesions=report.lesions is not None, key=None)
                job.output.summarise([])
            return Path(output_dir, report.case)


def segment(study: Any, **options: Any) -> Segmentation:
    """Outline one study's gland and zones and, with `lesion_models`, its suspected lesions.

    Args:
        study: a path to anything that holds one case; or a T2 as a SimpleITK image, a nibabel image or a MetaTensor.
        options: those of `zonehop segment` that concern one case, with `_` for `-`: see `CaseOptions` and
            `PipelineOptions`. Where an option takes an image's path, it takes the image too.

    Raises:
        InputError: if the study or an option cannot be used.

    Example:
        >>> result = segment("study/", psa=7.7)
        >>> result.report["volumes_ml"]["gland"], result.zones.to_sitk()
    """
    own, models = checked(options, CaseOptions, PipelineOptions)
    with users_call():
        t2, zone_order, series = as_source(study, "T2"), own.pop("zone_order", None), own.pop("series", None)
        cases = find_cases(t2, zone_order, series)
        if len(cases) != 1:
            raise InputError(f"{study} holds {len(cases)} cases; give one, or use `segment_many`.")
        own |= {role: as_source(own[role], role) for role in own.keys() - {"psa", "clinical"}}
        [case] = with_options(cases, **own)
        pipeline, fingerprints = load_pipeline(**models), fingerprints_of(case)
        return Segmentation(**vars(pipeline(case)), case=case, fingerprints=fingerprints, pipeline=pipeline)


def segment_many(inputs: Inputs, output_dir: str | os.PathLike[str], **options: Any) -> list[dict[str, Any]]:
    """Do what `zonehop segment` does, and return each case's row of summary.csv. A failed case is a row, not an error.

    Args:
        inputs: one or several image files, folders, zips, data set folders or case tables.
        output_dir: the output folder. It may hold earlier results and corrections.
        options: those of `zonehop segment`, with `_` for `-`: see `CohortOptions` and `PipelineOptions`.

    Example:
        >>> pandas.DataFrame(segment_many("cases.csv", "out", columns=["age"]))
    """
    own, models = checked({**options, "dataset_dir": inputs, "output_dir": output_dir}, CohortOptions, PipelineOptions)
    with users_call():
        config = bundle.parse("inference", **own, pipeline=load_pipeline(**models))
        return config.get_parsed_content("evaluator").run()


def load_pipeline(**overrides: Any) -> Pipeline:
    """The pipeline of inference.yaml, with some keys replaced. It stays loaded until a model's files change."""
    given = {key: value for key, value in overrides.items() if value is not None}
    models = [path for path in given.values() if isinstance(path, Path)]
    patterns = ["*/" * depth + name for depth in range(3) for name in ("*.json", "fold_*/*.pth", "weights/*.pt")]
    files = (file for path in models for pattern in patterns for file in path.glob(pattern))
    return _build_pipeline(tuple(file.stat().st_mtime_ns for file in (*models, *files) if file.exists()), **given)


@lru_cache(maxsize=2)
def _build_pipeline(_stamps: tuple[int, ...], **overrides: Any) -> Pipeline:
    return bundle.parse("inference", **overrides).get_parsed_content("pipeline")


@contextmanager
def users_call() -> Iterator[None]:
    """One call into zonehop at a time, with the user's mistakes as plain `InputError`s, which MONAI would wrap."""
    try:
        with _one_at_a_time:
            yield
    except RuntimeError as error:
        mistake = users_mistake(error)
        raise (InputError(one_sentence(mistake)) if mistake else error) from None
