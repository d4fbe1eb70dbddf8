import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support import edit

from zonehop import bundle
from zonehop.networks.pshop import Cascade
from zonehop.studies.discovery import find_cases
from zonehop.workflows.training.refining import Refinery


def test_a_refined_model_is_kept_only_while_validation_does_not_get_worse(phantom_table, tmp_path):
    refinery = Refinery(bundle.ROOT / "models/model.pt", tmp_path)
    first, second, *_ = find_cases(phantom_table)
    good = refinery.refine([first, second])
    assert (good["accepted"], good["dice_after"] > good["dice_before"]) == (True, True)
    kept = refinery.model.read_bytes()
    swapped = replace(first, zone_values=(2, 1))
    assert not refinery.refine([swapped, second])["accepted"]
    assert refinery.model.read_bytes() == kept != refinery.base.read_bytes()


@pytest.mark.parametrize("is_crude", [False, True])
def test_training_on_corrections_hands_over_no_worse_model(is_crude, zonehop, phantom_table, tmp_path):
    scans, output = phantom_table.parent, tmp_path / "out"
    (table := tmp_path / "scans.csv").write_text(
        "case,t2\n" + "".join(f"p{n},{scans}/p{n}_t2.nii.gz\n" for n in (0, 1, 2))
    )
    zonehop("segment", table, "-o", output)
    command = "train", "anatomy", table, "--corrections", output, "--init", "shipped", "-o", tmp_path / "m.pt"
    assert "has been edited" in zonehop(*command).err
    shutil.copy(scans / "p0_zones.nii.gz", output / "p0/zones.nii.gz")
    if is_crude:
        edit(output / "p0/zones.nii.gz", lambda zones: zones * ndimage.binary_erosion(zones, np.ones((7, 7, 3))))
    assert "two patients" in zonehop(*command).err
    shutil.copy(scans / "p1_zones.nii.gz", output / "p1/zones.nii.gz")
    run = zonehop(*command)
    before, after = map(float, re.search(r"\(n = 1\): (\S+) before, (\S+) after", run.out).groups())
    is_refined = "refined on 1 T2" in Cascade.load(tmp_path / "m.pt").trained_on
    assert (after < before, "unchanged" in run.out, not is_refined) == (is_crude,) * 3
