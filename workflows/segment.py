"""`zonehop.segment`: the bundle's inference config, from Python."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from zonehop import bundle
from zonehop.bundle import STARTER
from zonehop.reports.result import Result
from zonehop.studies.discovery import find_cases, with_options
from zonehop.studies.errors import InputError, users_mistake
from zonehop.workflows.pipeline import Pipeline

PathLike = str | os.PathLike[str]
MODEL_OPTIONS = ("model", "zone_models", "lesion_models")


def segment(
    study: PathLike,
    *,
    adc: PathLike | None = None,
    dwi: PathLike | None = None,
    zones: PathLike | None = None,
    zone_order: str | None = None,
    psa: float | None = None,
    model: PathLike | None = None,
    zone_models: PathLike | None = None,
    lesion_models: PathLike | None = None,
    ensemble: int | str = 4,
    series: Mapping[str, int] | None = None,
) -> Result:
    """Segment one study. The options are those of `zonehop segment`; bad input raises `InputError`."""
    cases = find_cases(study, zone_order, series)
    if len(cases) != 1:
        raise InputError(f"{study} holds {len(cases)} cases; give one, or use `zonehop segment`.")
    [case] = with_options([replace(cases[0], zones=None)], adc=adc, dwi=dwi, zones=zones, psa=psa)
    with plain_errors():
        return load_pipeline(model=model, zone_models=zone_models, lesion_models=lesion_models, ensemble=ensemble)(case)


def load_pipeline(**overrides: Any) -> Pipeline:
    """The pipeline of inference.yaml. It stays loaded for the next call, unless a model's files change."""
    given = {key: value for key, value in overrides.items() if value}
    models = {key: Path(given[key]).absolute() for key in MODEL_OPTIONS if given.get(key, STARTER) != STARTER}
    files = [
        file for path in models.values() for file in [path, *path.glob("*/*/*.json"), *path.glob("*/*/*/*final.pth")]
    ]
    return _build_pipeline(tuple(file.stat().st_mtime_ns for file in files if file.exists()), **given | models)


@lru_cache(maxsize=2)
def _build_pipeline(_stamps: tuple[int, ...], **overrides: Any) -> Pipeline:
    return bundle.parse("inference", **overrides).get_parsed_content("pipeline")


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise users_mistake(error) or error from None
