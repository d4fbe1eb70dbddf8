"""The figures that a report gives. Directions follow the scan's own axes, as a radiologist's callipers do."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from scipy.spatial.distance import pdist

from zonehop.reports.report import Diameters, Lesion, Volumes
from zonehop.studies.labels import Zone
from zonehop.studies.morphology import nearest_zones, zone_of
from zonehop.studies.study import in_usual_adc_units
from zonehop.studies.volume import Grid, Volume, bounding_box

LEVELS = ("apex", "mid", "base")


def _upright_around(mask: np.ndarray, grid: Grid) -> Grid:
    return grid.crop(bounding_box(mask)).upright()


def millilitres(mask: np.ndarray, grid: Grid) -> float:
    """The volume of a mask's non-zero voxels."""
    return round(np.count_nonzero(mask) * grid.voxel_ml, 3)


def measure(
    gland: Volume,
    zones: Volume | None,
    lesions: Volume | None,
    probability: Volume | None,
    adc: Volume | None,
    psa: float | None,
) -> dict[str, Any]:
    """Every measured field of a `Report`. The masks are on one grid, and `psa` is in ng/ml."""
    volumes_ml = measure_volumes(gland, zones)
    return {
        "volumes_ml": volumes_ml,
        "diameters_mm": measure_diameters(gland),
        "psa": psa,
        "psa_density": None if psa is None else round(psa / (volumes_ml.gland or 1e-3), 4),
        "lesions": measure_lesions(lesions, gland, zones, adc, probability) if lesions else None,
    }


def measure_volumes(gland: Volume, zones: Volume | None) -> Volumes:
    """The volumes of the gland and, where there are zones, of each."""
    pz, tz = (millilitres(zones.array == zone, zones.grid) if zones else None for zone in (Zone.PZ, Zone.TZ))
    return Volumes(gland=millilitres(gland.array, gland.grid), pz=pz, tz=tz)


def measure_diameters(gland: Volume) -> Diameters:
    """The sides of the box around the gland."""
    across, front_to_back, head_to_foot = _upright_around(gland.array, gland.grid).size_mm.round(1).tolist()
    return Diameters(transverse=across, anteroposterior=front_to_back, craniocaudal=head_to_foot)


def measure_lesions(
    lesions: Volume, gland: Volume, zones: Volume | None, adc: Volume | None, probability: Volume | None
) -> tuple[Lesion, ...]:
    """The figures of each numbered lesion. A person's may reach past the gland, and need no ADC or probability."""
    grid = _upright_around(np.logical_or(gland.array, lesions.array), gland.grid)
    numbers, inside = (volume.resampled(grid, nearest=True).array for volume in (lesions, gland))
    zones, probability = (volume and volume.resampled(grid, nearest=True) for volume in (zones, probability))
    diffusivity = in_usual_adc_units(adc.resampled(grid).array, inside > 0) if adc else np.zeros(grid.shape)
    midline, heights = np.argwhere(inside)[:, 0].mean(), bounding_box(inside)[2]

    def measure_one(number: int) -> Lesion:
        lesion = numbers == number
        centre = np.argwhere(lesion).mean(axis=0)
        height = (centre[2] + 0.5 - heights.start) / (heights.stop - heights.start)
        zone = zones and (zone_of(lesion, zones.array) or zone_of(lesion, nearest_zones(zones, lesion)))
        return Lesion(
            number=number,
            volume_ml=millilitres(lesion, grid),
            axial_diameter_mm=axial_diameter_mm(lesion, grid.spacing_mm),
            zone=zone and zone.name,  # type: ignore[arg-type]
            side="right" if centre[0] > midline else "left",
            level=LEVELS[int(np.clip(len(LEVELS) * height, 0, len(LEVELS) - 1))],
            mean_adc=round(float(diffusivity[lesion].mean())) if diffusivity[lesion].any() else None,
            probability=round(float(probability.array[lesion].max()), 3) if probability else None,
            centre_ras_mm=grid.to_world(centre).round(1).tolist(),
        )

    return tuple(measure_one(number) for number in np.unique(numbers[numbers > 0]).tolist())


def axial_diameter_mm(mask: np.ndarray, spacing_mm: np.ndarray) -> float:
    """The longest line within any slice: between the two farthest pixel centres, and half a pixel beyond each."""
    planes = np.moveaxis(mask[bounding_box(mask)], 2, 0)
    hulls = (cv2.convexHull(np.argwhere(plane).astype(np.int32)).reshape(-1, 2) for plane in planes if plane.any())
    longest_mm = max((pdist(hull * spacing_mm[:2]).max(initial=0) for hull in hulls), default=0)
    return round(float(longest_mm + spacing_mm[:2].mean()), 1)
