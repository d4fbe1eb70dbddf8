"""The header of an anatomy model's file, and how earlier formats become today's."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from pydantic import TypeAdapter, ValidationError

from zonehop.networks.pshop.settings import Settings
from zonehop.studies.errors import InputError

FORMAT_VERSION = 3


def header_of(settings: Settings, trained_on: str, training_t2s: list[str]) -> bytes:
    """A model's header, as JSON."""
    origin = {"trained_on": trained_on, "training_t2s": training_t2s}
    return json.dumps({"format_version": FORMAT_VERSION, "settings": asdict(settings), **origin}).encode()


def read_header(content: bytes) -> tuple[Settings, str, list[str]]:
    """A model's settings, what it was trained on, and those T2s' fingerprints."""
    header = json.loads(content)
    if (version := header["format_version"]) not in (2, FORMAT_VERSION):
        remedy = "upgrade zonehop" if version > FORMAT_VERSION else "train it again"
        raise InputError(
            f"The model has format version {version}, and this release reads 2 to {FORMAT_VERSION}; {remedy}."
        )
    try:
        settings = _from_version_2(header["settings"]) if version == 2 else header["settings"]
        return TypeAdapter(Settings).validate_python(settings), header["trained_on"], header.get("training_t2s", [])
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(
            f"The model has the {fault['loc'][-1]} {fault['input']!r}, which is unknown here; upgrade zonehop."
        ) from None


def _from_version_2(settings: dict[str, Any]) -> dict[str, Any]:
    """Version 2 named neither a stage's kind and features nor the preprocessing. Each had only one choice."""
    stages = {name: stage for name in ("locate", "gland", "zones") if (stage := settings[name])}
    for stage in stages.values():
        if "architecture" in stage:
            stage["kind"] = "network"
        elif "strides_mm" in stage:
            stage |= {"kind": "surface", "features": "profiles-1"}
        else:
            stage |= {"kind": "voxels", "features": "voxels-1"}
    if stages["gland"]["kind"] == "network":
        return settings | {"preprocessing": "paper"}
    if settings["preset"] not in ("default", "paper"):
        raise InputError(
            f"The model has the unknown preset {settings['preset']!r}, so its preprocessing is unknown too."
        )
    return settings | {"preprocessing": settings["preset"]}
