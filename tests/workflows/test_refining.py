from dataclasses import replace

from zonehop import bundle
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
