"""Made-up lesions and their mimics, painted into real studies. They teach a look, not what cancer is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from zonehop.studies.diffusion import in_usual_adc_units
from zonehop.studies.labels import Zone
from zonehop.studies.morphology import label_lesions, voxels_of, zone_of
from zonehop.studies.volume import Grid, Volume

VOLUME_RANGE_ML = (0.15, 6.0)


@dataclass(frozen=True, eq=False)
class LesionPattern:
    """A focus's size, zone and place: its centre from the gland's, in the gland's deviations."""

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


class Look(NamedTuple):
    """The range of a tissue's level in each sequence."""

    t2: tuple[float, float]  # times the TZ's median
    adc: tuple[float, float]  # 10⁻⁶ mm²/s
    dwi: tuple[float, float]  # times the gland's median


class Mimic(NamedTuple):
    """A benign tissue that shares some of a lesion's look. `scatter` is in the gland's deviations."""

    look: Look
    pattern: LesionPattern
    scatter: float
    most: int  # in one study


# Nodules restrict diffusion too, so a TZ lesion must stand out further than one in the PZ.
LESIONS = {Zone.PZ: Look((0.5, 1.4), (500, 1000), (1.6, 2.6)), Zone.TZ: Look((0.5, 0.9), (450, 800), (1.9, 2.8))}
MIMICS = {
    "nodule": Mimic(Look((0.7, 1.3), (850, 1200), (1.2, 1.9)), LesionPattern(1.0, Zone.TZ, np.zeros(3)), 1.0, 4),
    "anterior stroma": Mimic(
        Look((0.3, 0.7), (450, 1100), (0.3, 1.1)), LesionPattern(1.5, Zone.TZ, np.array([0, 2.0, 0])), 0.3, 1
    ),
    "central zone": Mimic(
        Look((0.6, 1.0), (900, 1200), (1.0, 1.5)), LesionPattern(1.2, Zone.PZ, np.array([0.5, -1.2, 1.4])), 0.2, 2
    ),
    "prostatitis": Mimic(Look((0.6, 1.2), (850, 1300), (0.7, 1.35)), LesionPattern(0.7, Zone.PZ, np.zeros(3)), 1.5, 2),
}


def vary_host(
    scans: dict[str, Volume], zones: Volume, grid: Grid, random: np.random.Generator
) -> tuple[dict[str, Volume], Volume]:
    """The study on `grid` as another patient's might be: with another outline, other contrasts and other mottle."""

    def moved(volume: Volume, shift_mm: np.ndarray, nearest: bool = False) -> np.ndarray:
        affine = grid.affine.copy()
        affine[:3, 3] += shift_mm
        return volume.resampled(Grid(grid.shape, affine), nearest=nearest).array

    labels, distortion_mm = moved(zones, random.normal(0, 1, 3), nearest=True), random.normal(0, (0.5, 1.2, 0.5))
    pz = ndimage.gaussian_filter((labels == Zone.PZ).astype(np.float32), 1.5 / grid.spacing_mm)
    # Denser tissue is darker on T2 and ADC and brighter on DWI; a healthy PZ is the least dense.
    density = random.uniform(0, 0.08) * _mottle(grid, 2.5, random) - random.uniform(-0.1, 0.3) * pz
    varied = {}
    for name, response, shading in (("t2", -2.0, 0.12), ("adc", -0.8, 0.02), ("dwi", 0.8, 0.1)):
        gain = response * density + shading * _mottle(grid, 10, random) + 0.04 * _mottle(grid, 1.2, random)
        varied[name] = Volume(moved(scans[name], distortion_mm * (name != "t2")) * np.exp(gain), grid.affine)
    return varied, Volume(labels, grid.affine)


def paint_lesions(
    scans: dict[str, Volume], zones: Volume, patterns: list[LesionPattern], random: np.random.Generator
) -> tuple[dict[str, Volume], np.ndarray]:
    """Scans on the zones' grid with some mimics and a lesion for each pattern, and the lesions' mask."""
    gland, spacing_mm = zones.array > 0, zones.grid.spacing_mm
    arrays = {name: scans[name].array for name in Look._fields}
    arrays["adc"] = in_usual_adc_units(arrays["adc"], gland)
    units = {"t2": np.median(arrays["t2"][zones.array == Zone.TZ]), "adc": 1, "dwi": np.median(arrays["dwi"][gland])}
    # A focus keeps some of the tissue's own fine texture and noise.
    textures = {
        name: (scan / ndimage.gaussian_filter(scan, (3, 3, 0) / spacing_mm).clip(1e-3)).clip(0.5, 1.5) ** 0.7
        for name, scan in arrays.items()
    }

    def paint(focus: np.ndarray, look: Look) -> np.ndarray:
        for name, levels in look._asdict().items():
            blur_mm = (0.8, 0.8, 1) if name == "t2" else (1.3, 1.3, 1)
            weight = ndimage.gaussian_filter(focus.astype(np.float32), blur_mm / spacing_mm)
            arrays[name] = arrays[name] + weight * (
                units[name] * random.uniform(*levels) * textures[name] - arrays[name]
            )
        return focus

    for mimic in MIMICS.values():
        for _ in range(random.integers(mimic.most + 1)):
            paint(_shape(mimic.pattern, mimic.scatter, zones, random), mimic.look)
    truth = np.zeros_like(gland)
    for pattern in patterns:
        truth |= paint(_shape(pattern, 0.25, zones, random), LESIONS[pattern.zone])
    return {name: Volume(scan.astype(np.float32), zones.affine) for name, scan in arrays.items()}, truth


def _mottle(grid: Grid, grain_mm: float, random: np.random.Generator) -> np.ndarray:
    field = ndimage.gaussian_filter(random.standard_normal(grid.shape, np.float32), grain_mm / grid.spacing_mm)
    return field / field.std()


def _shape(pattern: LesionPattern, scatter: float, zones: Volume, random: np.random.Generator) -> np.ndarray:
    """The gland's voxels nearest the pattern's place, by a stretched, roughened distance that favours its zone."""
    gland = zones.array > 0
    points, in_zone = zones.grid.to_world(np.argwhere(gland)), zones.array[gland] == pattern.zone
    place = pattern.place * (random.choice((-1, 1)), 1, 1) + random.normal(0, scatter, 3)
    wanted = points.mean(axis=0) + place * points.std(axis=0)
    centre = points[in_zone][np.linalg.norm(points[in_zone] - wanted, axis=1).argmin()]
    distance = np.linalg.norm((points - centre) @ (np.eye(3) + random.normal(0, 0.18, (3, 3))), axis=1)
    distance *= np.exp(0.15 * _mottle(zones.grid, 3, random)[gland]) * np.where(in_zone, 1, 1.6)
    volume_ml = np.clip(pattern.volume_ml * random.uniform(0.3, 1.3), *VOLUME_RANGE_ML)
    lesion = np.zeros_like(gland)
    lesion[gland] = distance <= np.quantile(distance, min(volume_ml / zones.grid.voxel_ml / len(points), 0.12))
    return lesion
