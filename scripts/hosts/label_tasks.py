"""MONAI Label's tasks. Only Label's own environment can import this."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from fastapi import HTTPException
from monailabel.interfaces.datastore import Datastore, DefaultLabelTag
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType
from monailabel.interfaces.tasks.strategy import Strategy
from monailabel.interfaces.tasks.train import TrainTask

from zonehop.reports.result import Result
from zonehop.studies.case import Case
from zonehop.studies.errors import InputError
from zonehop.studies.image_files import image_stem, nifti_bytes
from zonehop.studies.labels import MaskKind, Zone
from zonehop.studies.masks import read_anatomy, read_mask_on
from zonehop.studies.segments import Segment, assemble, kinds_among
from zonehop.studies.sources import InMemory, read_scan
from zonehop.studies.volume import Volume
from zonehop.workflows.segment import load_pipeline, users_call
from zonehop.workflows.training.refining import Refinery


def run_pipeline(refinery: Refinery, image: str, lesions: bool) -> Result:
    """The bundle's own pipeline, with whichever anatomy model is best by now."""
    with users_call():
        pipeline = load_pipeline(model=refinery.model)
        return (pipeline if lesions else replace(pipeline, lesions=None))(
            Case(name=image_stem(Path(image)), t2=Path(image))
        )


class Infer(InferTask):
    """Label's inference task, for the zones or for the lesions."""

    def __init__(self, refinery: Refinery, lesions: bool, description: str) -> None:
        labels = {"lesion": 1} if lesions else {zone.name: zone.value for zone in (Zone.PZ, Zone.TZ)}
        super().__init__(InferType.SEGMENTATION, labels, 3, description)
        self.refinery, self.lesions = refinery, lesions

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        try:
            result = run_pipeline(self.refinery, request["image"], self.lesions)
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        mask = result.lesions if self.lesions else result.zones
        assert mask
        dtype = np.uint16 if request.get("result_dtype") == "uint16" else np.uint8  # OHIF reads 16 bits, unpacked
        mask = Volume(np.minimum(mask.array, len(self.labels)).astype(dtype), mask.affine)
        suffix = ".nrrd" if request.get("result_extension") == ".nrrd" else ".nii.gz"  # 3D Slicer asks for NRRD
        with tempfile.NamedTemporaryFile(suffix=suffix, delete=False) as file:  # Label deletes it once it is sent
            file.write(nifti_bytes(mask, result.findings.label) if suffix == ".nii.gz" else b"")
        if suffix == ".nrrd":
            sitk.WriteImage(mask.to_sitk(), file.name, useCompression=request.get("result_compress") is not False)
        return file.name, {"label_names": self.labels, "report": result.report}


class Refine(TrainTask):
    """Label's training task, which refines the anatomy model on the submitted labels."""

    def __init__(self, refinery: Refinery) -> None:
        super().__init__("Refine the model on the submitted zones; the old model stays if validation gets worse.")
        self.refinery = refinery

    def stats(self) -> dict[str, Any]:
        return self.refinery.last_round()

    def __call__(self, request: dict[str, Any], datastore: Datastore) -> dict[str, Any]:
        cases, skipped = [], {}
        for name in sorted(datastore.get_labeled_images()):
            try:
                cases.append(_corrected_case(name, datastore))
            except InputError as error:
                skipped[name] = str(error)
                print(f"{name} is not used: {error}")
        try:
            return self.refinery.refine(cases) | {"skipped": skipped}
        except InputError as error:
            raise HTTPException(400, str(error)) from None


def _corrected_case(name: str, datastore: Datastore) -> Case:
    """Viewers number segments as they please and say so in `label_info`, so the names decide where given."""
    label = Path(datastore.get_label_uri(name, DefaultLabelTag.FINAL))
    image = Path(datastore.get_image_uri(name))
    grid, truth = read_scan(image).grid, dict[str, Any](zones=label)
    if listed := datastore.get_label_info(name, DefaultLabelTag.FINAL).get("label_info"):
        values = read_mask_on(label, grid, MaskKind.ZONES).array
        # 3D Slicer submits a segment for every label of every model, drawn or not.
        drawn = {Segment(one["name"]): mask for one in listed if (mask := values == one["idx"]).any()}
        if not (kinds := [kind for kind in kinds_among(list(drawn)) if kind != MaskKind.LESIONS]):
            raise InputError(f"{label} has no segments named PZ and TZ, or prostate; only those are learned here.")
        mask = assemble(kinds[-1], list(drawn), [Volume(one, grid.affine) for one in drawn.values()], label)
        truth = {kinds[-1]: InMemory(mask.array, mask.affine, str(label)), "zone_values": (Zone.PZ, Zone.TZ)}
    read_anatomy(case := Case(name=name, t2=image, **truth), grid)
    return case


class LeastConfident(Strategy):
    """Each scan is scored once for each model. One that was offered and passed over goes to the back."""

    NAME = "least_confident"

    def __init__(self, refinery: Refinery) -> None:
        super().__init__("The scan whose outline the model is least sure of.")
        self.refinery = refinery

    def __call__(self, request: dict[str, Any], datastore: Datastore) -> dict[str, Any] | None:
        model = str(self.refinery.model.stat().st_mtime_ns)

        def urgency(name: str) -> tuple[int, float]:
            info = datastore.get_image_info(name)
            if info.get("scored_by") != model:
                info |= {"scored_by": model, "confidence": self._confidence(datastore.get_image_uri(name))}
                datastore.update_image_info(name, info)
            return info.get("strategy", {}).get(self.NAME, {}).get("ts", 0), info["confidence"]

        names = datastore.get_unlabeled_images()
        return {"id": min(names, key=urgency)} if names else None

    def _confidence(self, image: str) -> float:
        try:
            return run_pipeline(self.refinery, image, lesions=False).findings.confidence or 0.0
        except InputError:
            return 0.0
