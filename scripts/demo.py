"""`zonehop demo`: the whole pipeline on a phantom."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from zonehop.studies.synthetic.phantom import make_phantom
from zonehop.workflows.cohort import Cohort
from zonehop.workflows.segment import load_pipeline


def run_demo(output_dir: Path) -> list[dict[str, Any]]:
    """Write the phantom into `output_dir`, and segment it there."""
    print("This pelvis is synthetic: it shows the outputs, and says nothing about accuracy.")
    case = make_phantom().save(output_dir / "input", "synthetic-phantom")
    reports = Cohort([case.with_masks(())], load_pipeline(lesion_models="starter"), output_dir).run()
    print(f"The phantom is in {output_dir / 'input'}, and the results are in {output_dir / case.name}.")
    return reports
