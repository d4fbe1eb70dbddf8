import numpy as np
import pytest
from pydicom.sr.codedict import Collection
from support import restored

from zonehop.reports.measurements import measure, measure_diameters, measure_lesions, measure_volumes
from zonehop.reports.report import Report
from zonehop.reports.summary import lesion_rows, summary_row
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


SPACING_MM = (0.5, 0.5, 3)
AFFINE = np.diag([*SPACING_MM, 1])
X, Y, Z = ((np.indices((120, 100, 15)).T - (59.5, 49.5, 7)) * SPACING_MM).T  # to the right, front and head
RADIUS = np.hypot(X, Y)
# A cylinder of 20 mm radius and 12 slices, whose TZ is one of 12 mm.
ZONES = np.where(Z < 15, np.select([RADIUS < 12, RADIUS < 20], [2, 1]), 0).astype(np.uint8)
ANGLE = np.degrees(np.arctan2(X, -Y))  # 0 at the back, 90 at the right


def measured(lesion, zones=ZONES):
    gland = Volume(ZONES, AFFINE)
    zones = None if zones is None else Volume(zones, AFFINE)
    return measure_lesions(Volume(lesion.astype(np.uint8), AFFINE), gland, zones, None, None)[0]


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (0, 0, 0)), ((2, 0, 1), (1, 0, 1))])
def test_an_ellipsoids_diameters_and_volume_ignore_a_lobe_off_the_midline(order, flips):
    ellipsoid = (X / 25) ** 2 + (Y / 18) ** 2 + (Z / 16.5) ** 2 < 1
    lobes = (np.abs(np.abs(X) - 10) < 2) & (np.abs(Y) < 2) & (Z > 0)
    gland = restored(Volume((ellipsoid | lobes).astype(np.uint8), AFFINE), order, flips)
    figures = measure(gland, None, None, None, None, None)
    assert dict(figures["ellipsoid_diameters_mm"]) == {"transverse": 50, "anteroposterior": 36, "craniocaudal": 33}
    assert figures["ellipsoid_volume_ml"] == pytest.approx(0.52 * 5 * 3.6 * 3.3)
    assert (figures["diameters_mm"].craniocaudal, figures["adc"]) == (39, None)


def test_adc_statistics_need_no_lesions_and_pass_over_what_the_map_lacks():
    adc = np.where(ZONES == 1, 0.0016, 0.001 + 0.0001 * (Z / 3 + 7)) * (X < 8)  # 1000 to 2100 in the TZ's slices
    zones = Volume(ZONES, AFFINE)
    figures = measure(zones, zones, None, None, Volume(adc.astype(np.float32), AFFINE), None)["adc"]
    assert dict(figures.pz) == {"median": 1600, "mean": 1600, "p10": 1600, "deviation": 0}
    assert dict(figures.tz) == {"median": 1550, "mean": 1550, "p10": 1100, "deviation": 345}
    assert 1550 < figures.gland.mean < 1600


@pytest.mark.parametrize("level", ["apex", "mid", "base"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_each_sector_has_its_name_and_dicom_code(side, level):
    places = {"PZa": (15, 6), "PZpl": (14, -8), "PZpm": (3, -16), "TZa": (7, 4), "TZp": (5, -5), "AS": (2, 9.5)}
    words = {"PZa": "anterior", "PZpl": "posterolateral", "PZpm": "posteromedial", "TZa": "anterior"}
    height, adjective = {"apex": (-18, "apical"), "mid": (-3, "middle"), "base": (9, "basal")}[level]
    concepts = {code.value: code.meaning.lower() for code in Collection("CID6304").concepts.values()}
    for region, (x, y) in places.items():
        [sector] = measured((np.hypot(X - (x if side == "right" else -x), Y - y) < 1.5) & (height == Z)).sectors
        assert (sector.name, sector.share) == (f"{side} {level} {region}", 1)
        word = "fibromuscular" if region == "AS" else words.get(region, "posterior")
        assert {side, adjective, word} <= set(concepts[sector.code].split())


def test_sectors_come_by_share_reach_past_the_gland_and_need_zones():
    lesion = (X > -2) & (X < 6) & (Y < -15) & (Y > -23) & (Z == 0)
    shares = [(sector.name, sector.share) for sector in measured(lesion).sectors]
    assert shares == [("right mid PZpm", 0.75), ("left mid PZpm", 0.25)]
    assert (measured(lesion, None).sectors, measured(lesion, None).place) == ((), "right mid")


@pytest.mark.parametrize("middle", [0, 22, 45, 90, 180, 270])
@pytest.mark.parametrize("outer_mm", [20, 23])
def test_capsule_contact_is_the_arc_that_a_lesion_touches_or_crosses(middle, outer_mm):
    wedge = (np.abs((ANGLE - middle + 180) % 360 - 180) < 30) & (RADIUS > 14) & (outer_mm > RADIUS) & (np.abs(Z) < 4)
    assert measured(wedge).capsule_contact_mm == pytest.approx(20 * np.pi / 3, abs=0.8)


def test_capsule_contact_of_none_of_two_stretches_and_of_the_whole_ring():
    ring = (RADIUS > 14) & (RADIUS < 20) & (Z == 0)
    inner = ring & (RADIUS < 18)
    assert measured(inner).capsule_contact_mm == 0
    two = inner | ring & ((np.abs(ANGLE) < 15) | (np.abs(ANGLE - 90) < 10))
    assert measured(two).capsule_contact_mm == pytest.approx(20 * np.pi / 6, abs=0.8)
    assert measured(ring).capsule_contact_mm == pytest.approx(40 * np.pi, rel=0.01)


@pytest.mark.parametrize(("length_mm", "is_marked"), [(14.5, False), (15, True)])
def test_the_mark_at_15_mm(length_mm, is_marked):
    lesion = measured((X > 0) & (length_mm > X) & (Y == 0.25) & (Z == 0))
    assert (lesion.axial_diameter_mm, lesion.model_dump()["at_least_15_mm"]) == (length_mm, is_marked)


def test_the_tables_hold_the_figures_and_every_row_has_the_same_columns():
    zones, lesions = Volume(ZONES, AFFINE), Volume(((np.hypot(X - 3, Y + 16) < 2) & (Z == 0)).astype(np.uint8), AFFINE)
    adc = Volume(np.where(lesions.array, 700, 1500).astype(np.float32), AFFINE)
    report = Report(case="a", **measure(zones, zones, lesions, None, adc, None))
    row, [lesion] = summary_row(report), lesion_rows(report)
    assert list(row) == list(summary_row(Report.of_failure("b", "Lost.")))
    assert (row["tz_adc_median"], row["ellipsoid_transverse_mm"]) == (1500, 40)
    assert [lesion[key] for key in ("adc_p10", "approximate_sectors", "sector_codes", "capsule_contact_mm")] == [
        *(700, "right mid PZpm", "SCT:716923005", 0)
    ]
