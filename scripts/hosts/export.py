"""`zonehop export`: a bundle that carries its own code, alone or with a host's app beside it."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

import zonehop
from zonehop import bundle
from zonehop.networks.pshop import Cascade
from zonehop.studies.errors import InputError

PACKAGES = ("metrics", "networks", "reports", "scripts", "studies", "transforms", "workflows")
WITHOUT_CACHES = shutil.ignore_patterns("__pycache__")


def export(
    host: str, folder: Path, model: Path | None, lesion_models: str | Path | None, ensemble: str, **options: Any
) -> list[Path]:
    """Returns what was written. Nothing is, unless all of it is. `options` are other keys of inference.yaml."""
    folder = folder.absolute()
    archive = folder.with_name(f"{folder.name}.zip")
    if (folder.exists() and any(folder.iterdir())) or (host == "bundle" and archive.exists()):
        raise InputError(f"{folder} or its zip exists already; choose a new folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch, folder.name)
        _write_bundle(draft, model, lesion_models, {"ensemble": ensemble, **options})
        _write_code(draft / "zonehop")
        _write_app(draft, host)
        if host == "bundle":
            Path(shutil.make_archive(str(draft), "zip", scratch, folder.name)).replace(archive)
        if folder.exists():
            folder.rmdir()
        draft.replace(folder)
    return [folder, archive] if host == "bundle" else [folder]


def _write_bundle(folder: Path, model: Path | None, lesion_models: str | Path | None, options: dict[str, Any]) -> None:
    for part in ("configs", "docs", "models"):
        shutil.copytree(bundle.ROOT / part, folder / part)
    # In a checkout, the build's own metadata stands beside the installed one, and has no licence.
    licences = (found.read_text("licenses/LICENSE") for found in metadata.distributions(name="zonehop"))
    (folder / "LICENSE").write_text(next(filter(None, licences), ""), "utf-8")
    if model:
        _use_anatomy_model(folder, Cascade.load(model))
    inference = folder / "configs" / "inference.yaml"
    if lesion_models:
        detector = bundle.load_steps("detector", lesion_models=lesion_models, **options)
        detector.steps.network.export(folder / "models" / "lesions")
        text = inference.read_text("utf-8")
        for key, value in {**options, "lesion_models": "$@bundle_root + '/models/lesions'"}.items():
            text = re.sub(rf"^{key}: \w+", f"{key}: {json.dumps(value)}", text, flags=re.M)
        inference.write_text(text, "utf-8")
    # `monai.bundle.load` reads JSON only.
    inference.with_suffix(".json").write_text(json.dumps(ConfigParser.load_config_file(inference), indent=2), "utf-8")


def _use_anatomy_model(folder: Path, network: Cascade) -> None:
    """The shipped model's card and figures must not pass for this one's."""
    network.save(folder / "models" / "model.pt")
    card = f"# Anatomy model\n\nFor research. Preset `{network.settings.preset}`, trained on {network.trained_on}.\n"
    (folder / "docs" / "README.md").write_text(card, "utf-8")
    description = json.loads((path := folder / "configs" / "metadata.json").read_bytes()) | {
        "data_source": network.trained_on
    }
    if not network.settings.zones:
        description["network_data_format"]["outputs"]["pred"] |= {
            "num_channels": 2,
            "channel_def": {"0": "background", "1": "gland"},
        }
    path.write_text(json.dumps(description, indent=4), "utf-8")


def _write_code(package: Path) -> None:
    for name in PACKAGES:
        shutil.copytree(import_module(f"zonehop.{name}").__path__[0], package / name, ignore=WITHOUT_CACHES)
    (package / "bundle").mkdir()
    shutil.copyfile(bundle.__file__, package / "bundle" / "__init__.py")
    shutil.copyfile(zonehop.__file__, package / "__init__.py")


def _write_app(folder: Path, host: str) -> None:
    requirements = [line for line in metadata.requires("zonehop") or () if "extra ==" not in line]
    if host != "bundle":
        shutil.copytree(Path(__file__).parent / "apps" / host, folder, ignore=WITHOUT_CACHES, dirs_exist_ok=True)
        requirements += (folder / "requirements.txt").read_text("utf-8").splitlines()
    if host == "label":  # highdicom needs pydicom 3, which Label cannot have
        requirements = [line for line in requirements if not line.startswith("highdicom")]
    (folder / "requirements.txt").write_text("\n".join(requirements) + "\n", "utf-8")
