"""nnU-Net's raw and preprocessed folders for one run, and its planning, with nothing for the user to set."""

from __future__ import annotations

import contextlib
import io
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from nnunetv2.experiment_planning.dataset_fingerprint.fingerprint_extractor import DatasetFingerprintExtractor
from nnunetv2.experiment_planning.experiment_planners.default_experiment_planner import ExperimentPlanner
from nnunetv2.imageio.simpleitk_reader_writer import SimpleITKIO
from nnunetv2.preprocessing.preprocessors.default_preprocessor import DefaultPreprocessor
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager
from tqdm import tqdm

from zonehop.networks.nnunet.folders import CONFIGURATION, MemberFolder
from zonehop.networks.nnunet.presets import Preset
from zonehop.studies.files import write_atomically
from zonehop.studies.image_files import nifti_bytes
from zonehop.studies.members import Member
from zonehop.studies.volume import Volume

INTENSITY_SAMPLES = 1000  # from each case; z-scoring does not use them


@dataclass(frozen=True)
class Workspace:
    """Models go to `root`, which serves as `nnUNet_results`. Scans stay in `root/work`."""

    root: Path

    def raw(self, member: Member) -> Path:
        """The member's folder in `nnUNet_raw`."""
        return self.root / "work" / "raw" / member.dataset

    def preprocessed(self, member: Member) -> Path:
        """The member's folder in `nnUNet_preprocessed`."""
        return self.root / "work" / "preprocessed" / member.dataset

    @contextlib.contextmanager
    def active(self, **variables: str) -> Iterator[None]:
        """nnU-Net takes its folders from the environment, and talks on standard output."""
        folders = {"nnUNet_raw": "work/raw", "nnUNet_preprocessed": "work/preprocessed", "nnUNet_results": "."}
        variables |= {name: str((self.root / folder).resolve()) for name, folder in folders.items()}
        before = {name: os.environ[name] for name in variables if name in os.environ}
        os.environ.update(variables)
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                yield
        finally:
            for name in variables:
                del os.environ[name]
            os.environ.update(before)

    def add_case(self, member: Member, name: str, channels: list[Volume], label: Volume) -> None:
        """Write one training case, already masked and resampled."""
        for index, channel in enumerate(channels):
            write_atomically(self.raw(member) / "imagesTr" / f"{name}_{index:04d}.nii.gz", nifti_bytes(channel))
        write_atomically(self.raw(member) / "labelsTr" / f"{name}.nii.gz", nifti_bytes(label))

    def case_names(self, member: Member) -> list[str]:
        """The cases that were added for a member."""
        return sorted(path.name.removesuffix(".nii.gz") for path in (self.raw(member) / "labelsTr").glob("*.nii.gz"))

    def is_prepared(self, member: Member) -> bool:
        """Whether `prepare` has finished for a member."""
        return (self.preprocessed(member) / "splits_final.json").exists()

    def prepare(
        self, member: Member, dataset: dict[str, Any], folds: dict[str, int], preset: Preset, start: MemberFolder | None
    ) -> None:
        """Fingerprint, plan and preprocess the cases added so far. With `start`, keep that model's network."""
        raw, preprocessed = self.raw(member), self.preprocessed(member)
        shutil.rmtree(preprocessed, ignore_errors=True)
        _write_json(raw / "dataset.json", dataset)
        files: dict[str, Any] = {
            name: {
                "images": [str(raw / f"imagesTr/{name}_{index:04d}.nii.gz") for index in range(len(member.channels))],
                "label": str(raw / f"labelsTr/{name}.nii.gz"),
            }
            for name in self.case_names(member)
        }
        with self.active(nnUNet_n_proc_DA="1"):
            _write_json(preprocessed / "dataset_fingerprint.json", _fingerprint(files, preset, len(member.channels)))
            plans = _plan(member, preset, dataset["zonehop"]["spacing_mm"], start)
        _write_json(preprocessed / "nnUNetPlans.json", plans)
        manager = PlansManager(plans)
        configuration = manager.get_configuration(CONFIGURATION)
        (folder := preprocessed / configuration.data_identifier).mkdir()
        for name, case in tqdm(files.items(), desc=f"Preprocessing {member.name}", unit="case", leave=False):
            DefaultPreprocessor(verbose=False).run_case_save(
                str(folder / name), case["images"], case["label"], manager, configuration, dataset
            )
        splits = [
            {
                "train": [name for name in files if folds[name] != fold],
                "val": [name for name in files if folds[name] == fold],
            }
            for fold in range(preset.folds)
        ]
        _write_json(preprocessed / "splits_final.json", splits)  # last, so that it marks the work as done


def _write_json(path: Path, content: Any) -> None:
    write_atomically(path, json.dumps(content, indent=1, default=lambda array: array.tolist()))


def _fingerprint(files: dict[str, Any], preset: Preset, channels: int) -> dict[str, Any]:
    """nnU-Net's analysis of each case, without the pool of processes that its own driver starts."""
    analyses = [
        DatasetFingerprintExtractor.analyze_case(case["images"], case["label"], SimpleITKIO, INTENSITY_SAMPLES)
        for case in files.values()
    ]
    return {
        "spacings": [analysis[1] for analysis in analyses],
        # The planner starts its patch from the median of these shapes.
        "shapes_after_crop": [np.minimum(analysis[0], preset.max_patch or analysis[0]) for analysis in analyses],
        "median_relative_size_after_cropping": np.median([analysis[4] for analysis in analyses]),
        "foreground_intensity_properties_per_channel": {str(index): {} for index in range(channels)},
    }


def _plan(member: Member, preset: Preset, spacing_mm: float, start: MemberFolder | None) -> dict[str, Any]:
    planner = ExperimentPlanner(member.dataset, overwrite_target_spacing=[spacing_mm] * 3, suppress_transpose=True)
    planner.UNet_base_num_features, planner.UNet_max_features_3d = preset.first_features, preset.max_features
    plans = planner.plan_experiment()
    configuration = plans["configurations"][CONFIGURATION]
    plans["configurations"] = {CONFIGURATION: configuration}
    configuration["batch_size"] = preset.batch
    # Input cut to the gland's box would hide from the planner that it is masked.
    configuration["use_mask_for_norm"] = [bool(member.zones) and name != "zones" for name in member.channels]
    # Pooled over the batch, Dice stays informative for patches without a lesion.
    configuration["batch_dice"] |= preset.max_patch is not None
    if start:
        configuration |= {
            key: start.plans["configurations"][CONFIGURATION][key] for key in ("architecture", "patch_size")
        }
    return plans
