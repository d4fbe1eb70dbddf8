"""Made-up lesions, painted into real studies. They teach what a lesion looks like, not what cancer is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from zonehop.studies.diffusion import in_usual_adc_units
from zonehop.studies.labels import Zone
from zonehop.studies.morphology import label_lesions, voxels_of, zone_of
from zonehop.studies.volume import Volume

VOLUME_RANGE_ML = (0.15, 6.0)


@dataclass(frozen=True, eq=False)
class LesionPattern:
    """A real lesion's size, zone and place: its centre from the gland's, in the gland's deviations."""

    volume_ml: float
    zone: Zone
    place: np.ndarray


def patterns_of(lesions: Volume, zones: Volume) -> list[LesionPattern]:
    """The pattern of each real lesion that lies in the zones. Both masks are on one grid."""
    gland = zones.grid.to_world(voxels_of(zones.array))
    numbers, count = label_lesions(lesions.array)
    patterns = []
    for lesion in (numbers == number for number in range(1, count + 1)):
        points = zones.grid.to_world(voxels_of(lesion))
        if zone := zone_of(lesion, zones.array):
            place = (points.mean(axis=0) - gland.mean(axis=0)) / gland.std(axis=0)
            patterns.append(LesionPattern(len(points) * zones.grid.voxel_ml, zone, place))
    return patterns


def paint_lesions(
    scans: dict[str, Volume], zones: Volume, patterns: list[LesionPattern], random: np.random.Generator
) -> tuple[dict[str, Volume], np.ndarray]:
    """Scans on the zones' grid with a lesion for each pattern, dark on T2 and ADC and bright on DWI."""
    gland, spacing_mm = zones.array > 0, zones.grid.spacing_mm
    t2, adc, dwi = scans["t2"].array, in_usual_adc_units(scans["adc"].array, gland), scans["dwi"].array
    usual_t2, usual_dwi = np.median(t2[zones.array == Zone.TZ]), np.median(dwi[gland])
    truth = np.zeros_like(gland)

    def painted(scan: np.ndarray, lesion: np.ndarray, level: float, blur_mm: float) -> np.ndarray:
        """The lesion keeps some of the tissue's own fine texture and noise."""
        weight = ndimage.gaussian_filter(lesion.astype(np.float32), (blur_mm, blur_mm, 1) / spacing_mm)
        texture = scan / ndimage.gaussian_filter(scan, (3, 3, 0) / spacing_mm).clip(1e-3)
        return scan + weight * (level * texture.clip(0.5, 1.5) ** 0.7 - scan)

    for pattern in patterns:
        lesion = _shape(pattern, zones, random)
        # Diffusion scans are distorted, so a lesion lies a little apart on them.
        moved = ndimage.shift(lesion, random.normal(0, (0.5, 0.9, 0)) / spacing_mm, order=0)
        t2 = painted(t2, lesion, usual_t2 * random.uniform(0.5, 0.95), 0.8)
        adc = painted(adc, moved, random.uniform(500, 900), 1.3)
        dwi = painted(dwi, moved, usual_dwi * random.uniform(1.3, 2.3), 1.3)
        truth |= lesion
    return {name: Volume(scan, zones.affine) for name, scan in {"t2": t2, "adc": adc, "dwi": dwi}.items()}, truth


def _shape(pattern: LesionPattern, zones: Volume, random: np.random.Generator) -> np.ndarray:
    """The gland's voxels nearest the pattern's place, by a stretched, roughened distance that favours its zone."""
    gland = zones.array > 0
    points, in_zone = zones.grid.to_world(np.argwhere(gland)), zones.array[gland] == pattern.zone
    place = pattern.place * (random.choice((-1, 1)), 1, 1) + random.normal(0, 0.25, 3)
    wanted = points.mean(axis=0) + place * points.std(axis=0)
    centre = points[in_zone][np.linalg.norm(points[in_zone] - wanted, axis=1).argmin()]
    roughness = ndimage.gaussian_filter(random.normal(size=gland.shape), 3 / zones.grid.spacing_mm)
    distance = np.linalg.norm((points - centre) @ (np.eye(3) + random.normal(0, 0.18, (3, 3))), axis=1)
    distance *= np.exp(0.15 * roughness[gland] / roughness.std()) * np.where(in_zone, 1, 1.6)
    volume_ml = np.clip(pattern.volume_ml * random.uniform(0.6, 1.2), *VOLUME_RANGE_ML)
    lesion = np.zeros_like(gland)
    lesion[gland] = distance <= np.quantile(distance, min(volume_ml / zones.grid.voxel_ml / len(points), 0.12))
    return lesion
