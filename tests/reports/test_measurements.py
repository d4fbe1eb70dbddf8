import numpy as np
import pytest
from support import restored

from zonehop.reports.measurements import measure_diameters, measure_lesions, measure_volumes
from zonehop.studies.volume import Volume
from zonehop.workflows.lesion_sources import number_by_probability


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (0, 0, 0)), ((0, 1, 2), (1, 1, 0)), ((2, 0, 1), (1, 0, 1))])
def test_figures_of_a_block_in_any_axis_order(order, flips):
    zones, probability = np.zeros((100, 50, 14), np.uint8), np.zeros((100, 50, 14), np.float32)
    zones[10:90, 5:35, 1:13], zones[10:90, 5:15, 1:13] = 2, 1
    probability[70:87, 6:13, 2:4], probability[20:22, 20:22, 11] = 0.7, 0.9
    adc = np.where(probability == np.float32(0.7), 0.0008, 0.0014).astype(np.float32)
    zones, probability, adc = (
        restored(Volume(a, np.diag([0.5, 1, 3, 1])), order, flips) for a in (zones, probability, adc)
    )
    assert dict(measure_volumes(zones, zones)) == {"gland": 43.2, "pz": 14.4, "tz": 28.8}
    assert dict(measure_diameters(zones)) == {"transverse": 40, "anteroposterior": 30, "craniocaudal": 36}
    first, second = map(dict, measure_lesions(number_by_probability(probability), zones, zones, adc, probability))
    assert [first[key] for key in ("zone", "side", "level", "probability")] == ["TZ", "left", "base", 0.9]
    assert [second[key] for key in ("zone", "side", "level", "mean_adc", "volume_ml")] == [
        "PZ",
        "right",
        "apex",
        800,
        0.357,
    ]
    assert second["axial_diameter_mm"] == pytest.approx(10.75, abs=0.06)
