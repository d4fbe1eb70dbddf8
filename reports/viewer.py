"""Pictures of a result: slices around the gland, as a radiologist sees them, with outlines."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from zonehop.reports.outlines import outlines
from zonehop.reports.pages import data_url
from zonehop.studies.file_names import SEQUENCES
from zonehop.studies.image_files import RESEARCH_USE
from zonehop.studies.labels import Zone
from zonehop.studies.volume import Grid, Volume, bounding_box

PIXELS = 256
LEAST_FIELD_MM = 110.0
MARGIN_MM = 9
BRIGHTEST = 3.0  # times the gland's median
COLOURS = {"pz": "#4cc9f0", "tz": "#ffd166", "gland": "#80ed99", "lesions": "#ff4d6d"}


def rgb(structure: str) -> list[int]:
    """A structure's colour, from 0 to 255."""
    return list(bytes.fromhex(COLOURS[structure][1:]))


@dataclass(frozen=True)
class Viewer:
    """Arrays are (column, row, slice): the patient's right is on the left, the front on top, the apex first."""

    grid: Grid
    scans: dict[str, np.ndarray]
    masks: dict[str, np.ndarray]

    @classmethod
    def of(cls, scans: Mapping[str, Volume], gland: Volume, zones: Volume | None, lesions: Volume | None) -> Viewer:
        """The view of a result."""
        grid = _view_of(Volume(np.logical_or(gland.array, lesions.array), gland.affine) if lesions else gland)
        labels = (zones or gland).resampled(grid, nearest=True).array
        masks = {zone.name.lower(): labels == zone for zone in (Zone.PZ, Zone.TZ)} if zones else {"gland": labels > 0}
        if lesions:
            masks["lesions"] = lesions.resampled(grid, nearest=True).array
        return cls(
            grid,
            {name: _windowed(scans[name].resampled(grid).array, labels > 0) for name in SEQUENCES if name in scans},
            masks,
        )

    @property
    def key_slice(self) -> int:
        """That of the first lesion, or else the gland's widest."""
        lesions = self.masks.get("lesions", np.zeros(0))
        if lesions.any():
            return self.slice_of(lesions[lesions > 0].min())
        return _widest(np.any(list(self.masks.values()), axis=0))

    def slice_of(self, lesion: int) -> int:
        """The slice on which a lesion is widest."""
        return _widest(self.masks["lesions"] == lesion)

    def slices(self) -> list[dict[str, Any]]:
        """For the page: each slice's pictures as data URLs, and its outlines as SVG paths."""
        return [
            {
                "pictures": {name: data_url(_jpeg(scan[..., z].T), "image/jpeg") for name, scan in self.scans.items()},
                "paths": {name: "".join(map(_svg_path, outlines(mask[..., z]))) for name, mask in self.masks.items()},
            }
            for z in range(self.grid.shape[2])
        ]

    def thumbnail(self, label: str = RESEARCH_USE) -> bytes:
        """The key slice as a JPEG, with `label` under it."""
        z = self.key_slice
        picture = cv2.cvtColor(np.ascontiguousarray(self.scans["t2"][..., z].T), cv2.COLOR_GRAY2BGR)
        for name, mask in self.masks.items():
            lines = [(2 * line).round().astype(np.int32) for line in outlines(mask[..., z])]
            cv2.polylines(picture, lines, True, rgb(name)[::-1], 1, cv2.LINE_AA, shift=1)
        picture = np.pad(picture, ((0, 4 + 14 * len(lines_of_text := label.split("; "))), (0, 0), (0, 0)))
        for row, text in enumerate(lines_of_text, start=1):
            cv2.putText(
                picture, text, (3, PIXELS + 14 * row - 2), cv2.FONT_HERSHEY_SIMPLEX, 0.35, (255,) * 3, 1, cv2.LINE_AA
            )
        return _jpeg(picture)


def _view_of(gland: Volume) -> Grid:
    """A square around the gland, on the scan's own slices."""
    near = gland.grid.crop(bounding_box(gland.array, np.ceil(MARGIN_MM / gland.grid.spacing_mm))).upright()
    field_mm = max(LEAST_FIELD_MM, *(near.size_mm + 2 * MARGIN_MM)[:2])
    steps = np.array([*(-field_mm / PIXELS / near.spacing_mm[:2]), 1])
    shape = np.array([PIXELS, PIXELS, near.shape[2]])
    to_near = np.diag([*steps, 1])
    to_near[:3, 3] = (np.array(near.shape) - 1) / 2 - steps * (shape - 1) / 2
    return Grid(tuple(shape.tolist()), near.affine @ to_near)


def _widest(mask: np.ndarray) -> int:
    return int(mask.sum(axis=(0, 1)).argmax())


def _windowed(scan: np.ndarray, gland: np.ndarray) -> np.ndarray:
    low, high = np.percentile(scan[::3, ::3], (0.5, 99.7))
    # Beside an endorectal coil, the brightest tissue would leave the gland black.
    high = min(high, low + BRIGHTEST * (np.median(scan[gland]) - low)) if gland.any() else high
    return ((scan - low) / ((high - low) or 1) * 255).clip(0, 255).astype(np.uint8)


def _jpeg(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _svg_path(line: np.ndarray) -> str:
    corners = cv2.approxPolyDP((line + 0.5).astype(np.float32), 0.4, True).ravel()
    return f"M{' '.join(f'{value:g}' for value in corners.tolist())}Z"
