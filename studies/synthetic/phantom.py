"""A synthetic male pelvis, for the demo and the tests. It is never a measure of accuracy."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from zonehop.studies.case import Case
from zonehop.studies.files import write_atomically
from zonehop.studies.image_files import nifti_bytes
from zonehop.studies.labels import Zone
from zonehop.studies.volume import Volume


class Tissue(NamedTuple):
    """How a tissue looks in each sequence."""

    t2: float
    adc: float  # 10⁻⁶ mm²/s
    dwi: float  # at a high b-value
    mottle: float  # relative texture


FAT = Tissue(520, 350, 6, 0.05)
MUSCLE = Tissue(85, 1150, 9, 0.20)
MARROW = Tissue(420, 300, 5, 0.06)
CORTEX = Tissue(40, 100, 3, 0.10)
URINE = Tissue(800, 2900, 4, 0.02)
WALL = Tissue(130, 1350, 14, 0.15)
STOOL = Tissue(120, 700, 8, 0.50)
PERIPHERAL = Tissue(540, 1750, 20, 0.12)
TRANSITION = Tissue(350, 1350, 24, 0.2)
TUMOUR = Tissue(200, 750, 52, 0.08)


@dataclass(frozen=True)
class Phantom:
    """A synthetic study, with its true masks."""

    t2: Volume
    adc: Volume
    dwi: Volume
    zones: Volume
    lesions: Volume

    def save(self, folder: Path, name: str) -> Case:
        """Write each volume as `<name>_<role>.nii.gz`, and return the case that they make."""
        paths: dict[str, Any] = {role: folder / f"{name}_{role}.nii.gz" for role in vars(self)}
        for role, volume in vars(self).items():
            write_atomically(paths[role], nifti_bytes(volume, "synthetic phantom; research use only"))
        return Case(name=name, **paths)


def make_phantom(
    seed: int = 0,
    shape: tuple[int, int, int] = (240, 240, 24),
    spacing_mm: tuple[float, float, float] = (0.75, 0.75, 3.0),
    lesions: int = 2,
) -> Phantom:
    """Each seed gives another size, place, texture and set of lesions."""
    canvas = _Canvas(shape, spacing_mm, np.random.default_rng(seed))
    _paint_pelvis(canvas)
    zones = _paint_gland(canvas)
    foci = _paint_lesions(canvas, zones, lesions)
    affine = np.diag([*spacing_mm, 1.0])
    affine[:3, 3] = -(np.array(shape) - 1) / 2 * spacing_mm
    return Phantom(*(Volume(array, affine) for array in (*canvas.acquire(), zones, foci)))


class _Canvas:
    """Tissues painted over one another, in RAS millimetres from the gland's centre."""

    def __init__(self, shape: tuple[int, ...], spacing_mm: tuple[float, ...], random: np.random.Generator) -> None:
        self.shape, self.spacing_mm, self.random = shape, np.array(spacing_mm), random
        scale, centre = random.uniform(0.92, 1.1), random.uniform(-3, 3, 3)
        axes = (np.indices(shape).T - (np.array(shape) - 1) / 2) * spacing_mm
        self.xyz = (((axes - centre) / scale).T + [0.8 * self.noise(7) for _ in range(3)]).astype(np.float32)
        self.tissues = np.tile(np.array(FAT, np.float32), (*shape, 1))

    def noise(self, grain_mm: float) -> np.ndarray:
        field = ndimage.gaussian_filter(self.random.normal(size=self.shape), grain_mm / self.spacing_mm, mode="wrap")
        return field / field.std()

    def ellipsoid(self, centre: Any, radii: Any, paired: bool = False) -> np.ndarray:
        """Distance from `centre` in radii. A `paired` one stands on both sides of the midline."""
        x, y, z = self.xyz
        axes = zip((np.abs(x) if paired else x, y, z), centre, radii, strict=True)
        return np.sqrt(sum(((axis - middle) / radius) ** 2 for axis, middle, radius in axes))

    def paint(self, where: np.ndarray, tissue: Tissue) -> None:
        self.tissues[where] = tissue

    def organ(self, distance: np.ndarray, wall: Tissue, content: Tissue, inner: float) -> None:
        self.paint(distance < 1, wall)
        self.paint(distance < inner, content)

    def acquire(self) -> list[np.ndarray]:
        """T2, ADC and DWI, with a bias field, blur and Rician noise."""
        t2, adc, dwi, mottle = np.moveaxis(self.tissues, -1, 0)
        texture = np.exp(mottle * (self.noise(0.7) + self.noise(1.8)) / 2**0.5)
        bias = np.exp(0.1 * self.noise(30))
        scans = []
        for signal, blur_mm, noise in (
            (t2 * texture * bias, 0.5, 14),
            (adc * texture**0.5, 1.2, 50),
            (dwi * bias, 1.2, 2.5),
        ):
            signal = ndimage.gaussian_filter(signal, blur_mm / self.spacing_mm)
            real, imaginary = self.random.normal(0, noise, (2, *self.shape))
            scans.append(np.hypot(signal + real, imaginary).astype(np.float32))
        return scans


def _paint_pelvis(canvas: _Canvas) -> None:
    canvas.paint((np.abs(canvas.noise(1.6)) < 0.28) & (canvas.ellipsoid((0, 0, 0), (32, 29, 45)) < 1), WALL)  # veins
    muscles = {
        "gluteus": ((70, -72, 0), (52, 24, 200)),
        "pectineus and adductors": ((52, 52, -25), (36, 22, 50)),
        "internal obturator": ((41, -2, -5), (14, 40, 55)),
        "levator ani": ((19, -8, -27), (7, 38, 22)),
    }
    for centre, radii in muscles.values():
        canvas.paint(canvas.ellipsoid(centre, radii, paired=True) < 1, MUSCLE)
    bones = {
        "ischium": ((66, -26, -5), (13, 20, 70)),
        "femoral head": ((82, 10, 14), (24, 24, 24)),
        "pubis": ((19, 32, -6), (19, 9, 30)),
    }
    for centre, radii in bones.values():
        canvas.organ(canvas.ellipsoid(centre, radii, paired=True), CORTEX, MARROW, 0.85)
    canvas.paint(canvas.ellipsoid((0, 33, -8), (5, 10, 30)) < 1, CORTEX)  # pubic symphysis
    canvas.organ(canvas.ellipsoid((0, -35, 0), (19, 16, 200)), WALL, STOOL, 0.7)  # rectum
    canvas.organ(canvas.ellipsoid((0, 14, 38), (36, 32, 24)), WALL, URINE, 0.85)  # bladder
    canvas.paint(canvas.ellipsoid((0, 6, -33), (13, 20, 15)) < 1, WALL)  # urethral sphincter


def _paint_gland(canvas: _Canvas) -> np.ndarray:
    gland, inner = canvas.ellipsoid((0, 2, -3), (25, 21, 24)), canvas.ellipsoid((0, 7, 1), (19, 16.5, 22))
    canvas.organ(gland / 1.06, WALL, PERIPHERAL, 1 / 1.06)
    canvas.organ(np.where(gland < 1, inner, 2), WALL._replace(t2=210), TRANSITION, 0.92)
    canvas.paint((gland < 1) & (canvas.ellipsoid((0, 23, 0), (10, 5, 20)) < 1), WALL)  # anterior stroma
    return np.select([gland >= 1, inner < 1], [Zone.OUTSIDE, Zone.TZ], Zone.PZ).astype(np.uint8)


def _paint_lesions(canvas: _Canvas, zones: np.ndarray, count: int) -> np.ndarray:
    """Lesions alternate between PZ and TZ, and between the two sides."""
    lesions = np.zeros_like(zones)
    side = canvas.random.choice((-1, 1))
    for number in range(1, count + 1):
        side, place = -side, (11, -12, -5) if number % 2 else (8, 9, 3)
        centre = np.multiply(place, (side, 1, 1)) + canvas.random.uniform(-1, 1, 3) * (2, 1, 4)
        lesions[(canvas.ellipsoid(centre, canvas.random.uniform(5, 7, 3)) < 1) & (zones > 0)] = number
    canvas.paint(lesions > 0, TUMOUR)
    return lesions
