"""A viewer's volumes, packed small enough for a page. templates/volumes.js unpacks them."""

from __future__ import annotations

import base64
import math
from typing import Any

import numpy as np
from isal import igzip

from zonehop.reports.viewer import COLOURS, Viewer
from zonehop.studies.volume import Grid, Volume, bounding_box

SCAN_BYTES = 2_000_000  # for all sequences; as text they take a third more
MOST_CODES, CODES_FOR_FRACTIONS = 2**15 - 1, 2**12 - 1
KEPT_RANGE = 16  # windows; one wild voxel must not cost the others their precision


def packed(viewer: Viewer) -> dict[str, Any]:
    """All that the page's script draws from, as JSON's types."""
    scans: dict[str, Any] = {}
    bytes_left = SCAN_BYTES
    # Diffusion is small, and leaves the T2 what it does not need.
    for name, scan in sorted(viewer.scans.items(), key=lambda named: named[1].array.size):
        share = bytes_left // (len(viewer.scans) - len(scans))
        scans[name], size = _pack_scan(scan, viewer.windows[name], viewer.grid, share)
        bytes_left -= size
    masks = {}
    for name, mask in viewer.masks.items():
        near = Volume(mask, viewer.grid.affine).crop(bounding_box(mask))
        masks[name] = _layer(near, viewer.grid, _compressed(near.array)) | {"colour": COLOURS[name]}
    return {
        "shape": viewer.grid.shape,
        "spacing": viewer.grid.spacing_mm.tolist(),
        "sliceNames": viewer.slice_names,
        "scans": scans,
        "masks": masks,
    }


def _pack_scan(scan: Volume, window: tuple[float, float], grid: Grid, most_bytes: int) -> tuple[dict[str, Any], int]:
    """Whole numbers stay exact, unless the scan only fits with coarser steps between its values."""
    black, white = window
    reach = KEPT_RANGE * (white - black)
    values = scan.array.clip(math.floor(black - reach), math.ceil(white + reach))
    offset = float(values.min())
    span = float(values.max()) - offset
    is_whole = span <= MOST_CODES and np.array_equal(values, values.round())
    step = 1.0 if is_whole or not span else span / CODES_FOR_FRACTIONS
    while len(content := _compressed(np.rint((values - offset) / step))) > most_bytes:
        step *= 2 ** math.ceil(8 * (len(content) - most_bytes) / values.size)  # doubling saves a bit a voxel
    return _layer(scan, grid, content) | {"offset": offset, "step": step, "window": window}, len(content)


def _layer(volume: Volume, grid: Grid, content: bytes) -> dict[str, Any]:
    return {
        "shape": volume.grid.shape,
        "fromView": (np.linalg.inv(volume.affine) @ grid.affine)[:3].round(6).tolist(),
        "content": base64.b64encode(content).decode(),
    }


def _compressed(codes: np.ndarray) -> bytes:
    """Each code's difference from the last, x fastest, with its sign in the lowest bit; all low bytes come first."""
    differences = np.diff(codes.astype(np.int16).ravel("F"), prepend=np.int16(0))
    folded = ((differences << 1) ^ (differences >> 15)).view(np.uint16)
    return igzip.compress(folded.astype(np.uint8).tobytes() + (folded >> 8).astype(np.uint8).tobytes(), 1, mtime=0)
