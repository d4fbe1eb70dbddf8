"""The figures that a report gives. Directions follow the scan's own axes, as a radiologist's callipers do."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from zonehop.reports.lengths import axial_diameter_mm, capsule_contact_mm, longest_chord
from zonehop.reports.report import AdcStatistics, AnatomyAdc, Diameters, Lesion, Volumes
from zonehop.reports.sectors import Landmarks
from zonehop.studies.diffusion import in_usual_adc_units
from zonehop.studies.labels import Zone
from zonehop.studies.morphology import nearest_zones, voxels_of, zone_of
from zonehop.studies.volume import Grid, Volume, bounding_box

ELLIPSOID_FACTOR = 0.52  # π/6, as PI-RADS rounds it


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
    volumes_ml, ellipsoid = measure_volumes(gland, zones), measure_ellipsoid(gland)
    return {
        "volumes_ml": volumes_ml,
        "diameters_mm": measure_diameters(gland),
        "ellipsoid_volume_ml": round(ELLIPSOID_FACTOR * math.prod(mm for _, mm in ellipsoid) / 1000, 3),
        "ellipsoid_diameters_mm": ellipsoid,
        "adc": measure_adc(adc, gland, zones) if adc else None,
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
    return _diameters(_upright_around(gland.array, gland.grid).size_mm)


def measure_ellipsoid(gland: Volume) -> Diameters:
    """PI-RADS's diameters: the longest lines across the gland, and along both axes of its mid-sagittal plane."""
    grid = _upright_around(gland.array, gland.grid)
    inside = gland.resampled(grid, nearest=True).array > 0
    columns = np.flatnonzero(inside.any(axis=(1, 2)))
    sagittal = inside[columns[np.abs(columns - Landmarks(inside, None).midline).argmin()]]
    return _diameters(grid.spacing_mm * [longest_chord(inside, 0), *(longest_chord(sagittal, n) for n in (0, 1))])


def measure_adc(adc: Volume, gland: Volume, zones: Volume | None) -> AnatomyAdc:
    """The ADC in the gland and, where there are zones, in each."""
    box = bounding_box(gland.array)
    values = _diffusivity(adc, gland.crop(box))
    pz, tz = (_statistics(values[zones.array[box] == zone]) if zones else None for zone in (Zone.PZ, Zone.TZ))
    return AnatomyAdc(gland=_statistics(values[gland.array[box] > 0]), pz=pz, tz=tz)


def measure_lesions(
    lesions: Volume, gland: Volume, zones: Volume | None, adc: Volume | None, probability: Volume | None
) -> tuple[Lesion, ...]:
    """The figures of each numbered lesion. A person's may reach past the gland, and need no ADC or probability."""
    grid = _upright_around(np.logical_or(gland.array, lesions.array), gland.grid)
    numbers, gland = lesions.resampled(grid, nearest=True).array, gland.resampled(grid, nearest=True)
    zones, probability = (volume and volume.resampled(grid, nearest=True) for volume in (zones, probability))
    diffusivity = _diffusivity(adc, gland) if adc else np.zeros(grid.shape)
    landmarks = Landmarks(gland.array > 0, zones.array if zones else None)
    lesion_zones = nearest_zones(zones, numbers > 0) if zones and numbers.any() else np.zeros_like(numbers)

    def measure_one(number: int) -> Lesion:
        lesion = numbers == number
        centre, statistics = voxels_of(lesion).mean(axis=0), _statistics(diffusivity[lesion])
        zone = zones and (zone_of(lesion, zones.array) or zone_of(lesion, lesion_zones))
        return Lesion(
            number=number,
            volume_ml=millilitres(lesion, grid),
            axial_diameter_mm=axial_diameter_mm(lesion, grid.spacing_mm),
            zone=zone.name if zone else None,  # type: ignore[arg-type]
            side=landmarks.side(centre[0]),  # type: ignore[arg-type]
            level=landmarks.level(centre[2]),
            mean_adc=statistics.mean if statistics else None,
            probability=round(float(probability.array[lesion].max()), 3) if probability else None,
            centre_ras_mm=grid.to_world(centre).round(1).tolist(),
            adc=statistics,
            sectors=landmarks.sectors(lesion_zones * lesion),
            capsule_contact_mm=capsule_contact_mm(lesion, landmarks.gland, grid.spacing_mm),
        )

    return tuple(measure_one(number) for number in np.unique(numbers[numbers > 0]).tolist())


def _diameters(lengths_mm: np.ndarray) -> Diameters:
    across, front_to_back, head_to_foot = lengths_mm.round(1).tolist()
    return Diameters(transverse=across, anteroposterior=front_to_back, craniocaudal=head_to_foot)


def _diffusivity(adc: Volume, gland: Volume) -> np.ndarray:
    return in_usual_adc_units(adc.resampled(gland.grid).array, gland.array > 0)


def _statistics(adc: np.ndarray) -> AdcStatistics | None:
    """Zero is no measurement: it is where the map ends, or where the scanner found only noise."""
    if not (adc := adc[adc > 0]).size:
        return None
    median, p10 = np.percentile(adc, (50, 10))
    return AdcStatistics(median=round(median), mean=round(adc.mean()), p10=round(p10), deviation=round(adc.std()))
