"""The options that Python callers can give, and the checks on them. Each is a key of inference.yaml."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from zonehop.reports.report import Value
from zonehop.studies.errors import InputError
from zonehop.studies.labels import ZoneOrder

File = Annotated[Path, AfterValidator(Path.absolute)]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: names.split(",") if isinstance(names, str) else names)]


class PipelineOptions(Value):
    """Which models run, and how."""

    model: File | None = None
    zone_models: File | None = None
    lesion_models: Annotated[Literal["starter", "picai"] | File | None, Field(union_mode="left_to_right")] = None
    ensemble: Annotated[Literal["1", "2", "3", "4", "baseline"], BeforeValidator(str)] = "4"
    lesion_channels: Names | None = None
    threshold: float | None = None
    min_lesion_ml: float | None = None
    device: Annotated[str, BeforeValidator(str), Field(pattern=r"^(cpu|cuda(:\d+)?)$")] | None = None
    save_aligned: bool = False
    registers: bool = Field(True, alias="register")  # a model class has a `register` of its own


class _InputOptions(Value):
    zone_order: ZoneOrder | None = None
    series: dict[Literal["t2", "adc", "dwi"], int | None] | None = None
    clinical: File | None = None


class CaseOptions(_InputOptions):
    """What belongs to one case. The sequences and masks are paths or images, and `psa` is in ng/ml."""

    adc: Any = None
    dwi: Any = None
    gland: Any = None
    zones: Any = None
    lesions: Any = None
    lesion_probability: Any = None
    psa: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None


class CohortOptions(_InputOptions):
    """What concerns a batch and its output folder."""

    dataset_dir: File | tuple[File, ...]
    output_dir: File
    table_zones: bool = False
    table_lesions: bool = False
    rtstruct: bool = False
    columns: Names = ()
    key: File | None = None
    workers: Annotated[int, Field(ge=1)] = 1
    scheduler: Annotated[str, Field(pattern=r"^\w")] | None = None


def checked(options: Mapping[str, Any], *kinds: type[Value]) -> list[dict[str, Any]]:
    """The options that were given, sorted into `kinds` and converted to their types. Any wrong one is an error."""
    known = [field.alias or name for kind in kinds for name, field in kind.model_fields.items()]
    if strays := [name for name in options if name not in known]:
        raise InputError(f"There is no option `{strays[0]}`; choose from {', '.join(known)}.")
    plain = {
        name: one.item() if isinstance(one, np.generic) else one for name, one in options.items() if one is not None
    }
    try:
        values = [kind.model_validate(plain) for kind in kinds]
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"`{fault['loc'][0]}` is {options.get(str(fault['loc'][0]))!r}: {fault['msg']}.") from None
    return [{type(one).model_fields[n].alias or n: getattr(one, n) for n in one.model_fields_set} for one in values]
