"""zonehop as a MONAI Label app. Start it with start.py."""

import os
from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp

import zonehop
from zonehop.bundle import ROOT
from zonehop.scripts.hosts.label_tasks import Infer, LeastConfident, Refine
from zonehop.workflows.lesion_sources import LesionsByModel
from zonehop.workflows.segment import load_pipeline
from zonehop.workflows.training.refining import Refinery


class ZonehopApp(MONAILabelApp):
    """The app: zones, lesions if models were exported, refining, and active learning."""

    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        # The server has applied this by now, and Label's training process crashes on reading it.
        os.environ.pop("MONAI_LABEL_CORS_ORIGINS", None)
        self.refinery = Refinery(ROOT / "models" / "model.pt", Path(app_dir, "model"))
        description = "Prostate zones and suspected lesions. Research use only."
        super().__init__(app_dir, studies, conf, "zonehop", description, zonehop.__version__)

    def init_infers(self) -> dict[str, Any]:
        tasks = {"zones": Infer(self.refinery, False, "PZ and TZ, from an axial T2.")}
        if isinstance(lesions := load_pipeline(model=self.refinery.model).lesions, LesionsByModel):
            description = f"Suspected lesions, from T2, ADC and DWI in one 4D NIfTI. {lesions.model.caveat}"
            tasks["lesions"] = Infer(self.refinery, True, description)
        return tasks

    def init_trainers(self) -> dict[str, Any]:
        return {"zones": Refine(self.refinery)}

    def init_strategies(self) -> dict[str, Any]:
        return {LeastConfident.NAME: LeastConfident(self.refinery), **super().init_strategies()}
