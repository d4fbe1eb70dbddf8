"""The MONAI bundle. Every interface builds its pipeline from these configs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from zonehop.networks.picai import files as picai
from zonehop.studies.errors import InputError

# An exported bundle keeps this package inside it, and its configs at its top.
ROOT = next(folder for folder in Path(__file__).parents if (folder / "configs" / "inference.yaml").exists())
STARTER = "starter"


def parse(*names: str, root: str | Path = ROOT, **overrides: Any) -> ConfigParser:
    """The named configs, merged, with some of their top-level values replaced."""
    parser = ConfigParser({})
    for name in names:
        parser.update(ConfigParser.load_config_file(Path(root, "configs", f"{name}.yaml")))
    parser.update({key: _literal(value) for key, value in overrides.items()})
    return parser


def _literal(value: Any) -> Any:
    """MONAI would evaluate a string that starts with $, @ or %, and look inside a list. It leaves tuples."""
    if isinstance(value, str) and value.startswith(("$", "@", "%")):
        raise ValueError(f"Pass {value!r} as a Path, so that it is not taken for an expression.")
    return tuple(value) if isinstance(value, list) else value


def preset_transforms(root: str | Path, settings: Any) -> dict[str, list[Any]]:
    """The `spatial` and `intensity` transforms that inference.yaml gives a model with these settings."""
    parser = parse("inference", root=root, settings=settings)
    return {part: parser.get_parsed_content(part) for part in ("spatial", "intensity")}


def load_steps(name: str, **overrides: Any) -> Any:
    """One part of inference.yaml, such as `anatomy` or `lesion_steps`, with some top-level values replaced."""
    return parse("inference", **overrides).get_parsed_content(name)


def model_folder(root: str | Path, name: str | Path | None) -> Path | None:
    """The folder that a user named. `starter` is the bundle's own, and `picai` is in the user's cache."""
    if name != picai.NAME:
        return Path(root, "models", STARTER) if name == STARTER else Path(name) if name else None
    if not (folder := picai.cached_folder()).is_dir():
        raise InputError("PI-CAI's detector is not on this machine yet; run `zonehop models get picai` once.")
    return folder
