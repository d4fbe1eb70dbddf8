"""Pictures with their outlines and words burned in: the thumbnail, and the key images for a PACS."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from zonehop.reports.outlines import outlines
from zonehop.reports.report import Lesion, Report
from zonehop.reports.viewer import Viewer, rgb

THUMBNAIL_PIXELS, KEY_PIXELS = 256, 384
MOST_KEY_LESIONS = 12
KEY_IMAGE_NAMES = tuple(f"key-{number:02}.dcm" for number in range(MOST_KEY_LESIONS + 1))
SCALE_BAR_MM = 10
FRACTION_BITS = 3  # of OpenCV's coordinates
WHITE = (255, 255, 255)


def thumbnail(viewer: Viewer, report: Report) -> bytes:
    """A JPEG of the T2 through the first lesion, or else the gland's middle, with the notice under it."""
    z = viewer.key_voxel(report.lesions[0].number if report.lesions else None)[2]
    picture = _captioned(Panel(viewer, z, THUMBNAIL_PIXELS).picture("t2"), report.label.split("; "), 0.35)
    return cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def key_images(viewer: Viewer, report: Report) -> Iterator[tuple[str, np.ndarray]]:
    """The title and the (rows, columns, RGB) pixels of a picture of the gland, and then of each lesion."""
    notice = [*report.label.split("; "), *["CHECK: see the report's warnings"] * bool(report.warnings)]
    for lesion in (None, *(report.lesions or ())[:MOST_KEY_LESIONS]):
        number = lesion.number if lesion else None
        z = viewer.key_voxel(number)[2]
        panel, lines = Panel(viewer, z, KEY_PIXELS, number), _about_lesion(lesion) if lesion else _about_gland(report)
        pictures = [panel.labelled(name) for name in viewer.scans]
        yield lines[0], _captioned(np.hstack(pictures), [*lines, *notice], 0.5)


def _about_gland(report: Report) -> list[str]:
    lines = [f"Prostate: {report.volumes_ml.gland:.1f} ml"]
    if report.psa_density is not None:
        lines.append(f"PSA density {report.psa_density:.3f} ng/ml/ml")
    count = "not assessed" if report.lesions is None else len(report.lesions)
    has_more = len(report.lesions or ()) > MOST_KEY_LESIONS
    return [*lines, f"Lesions: {count}" + f"; the first {MOST_KEY_LESIONS} have key images" * has_more]


def _about_lesion(lesion: Lesion) -> list[str]:
    figures = [f"{lesion.axial_diameter_mm:.1f} mm", f"{lesion.volume_ml:.3g} ml"]
    if lesion.adc:
        figures.append(f"median ADC {lesion.adc.median}")
    return [f"Lesion {lesion.number}: {lesion.place} (approximate)", ", ".join(figures)]


class Panel:
    """A square picture of an axial slice, `pixels` wide, in which the `chosen` lesion stands out."""

    def __init__(self, viewer: Viewer, z: int, pixels: int, chosen: int | None = None) -> None:
        self.viewer, self.z, self.pixels, self.chosen = viewer, z, pixels, chosen
        self.pixels_per_mm = pixels / viewer.grid.size_mm[:2].max()
        self.scale = viewer.grid.spacing_mm[:2] * self.pixels_per_mm
        self.origin = ((pixels - 1) - self.scale * np.subtract(viewer.grid.shape[:2], 1)) / 2
        numbers = viewer.masks["lesions"][..., z] if "lesions" in viewer.masks else np.zeros(0)
        self.lesions = {number: self._rings(numbers == number) for number in np.unique(numbers[numbers > 0]).tolist()}

    def picture(self, sequence: str) -> np.ndarray:
        """A sequence in RGB, with numbered lesions. The anatomy is outlined on the T2 alone."""
        grid, masks, (black, white) = self.viewer.grid, self.viewer.masks, self.viewer.windows[sequence]
        plane = grid.crop((*(slice(0, n) for n in grid.shape[:2]), slice(self.z, self.z + 1)))
        values = self.viewer.scans[sequence].resampled(plane).array[..., 0].T
        grey = ((values - black) * (255 / (white - black))).clip(0, 255).astype(np.uint8)
        grey = cv2.warpAffine(grey, np.c_[np.diag(self.scale), self.origin], (self.pixels,) * 2, flags=cv2.INTER_CUBIC)
        picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        if sequence == "t2":
            for name in ("pz", "tz") if "pz" in masks else ("gland",):
                _outline(picture, self._rings(masks[name][..., self.z]), rgb(name))
        self._draw_lesions(picture)
        return picture

    def labelled(self, sequence: str) -> np.ndarray:
        """The picture with its name, the patient's sides and a scale bar."""
        picture, end = self.picture(sequence), self.pixels - 8
        place = f", {self.viewer.slice_names[self.z].lower()}" * (sequence == "t2")
        _write(picture, sequence.upper() + place, (8, 20))
        _write(picture, "R", (8, self.pixels // 2))
        _write(picture, "L", (end - 8, self.pixels // 2))
        _write(picture, f"{SCALE_BAR_MM} mm", (end - 48, end - 8))
        cv2.rectangle(picture, (end - round(SCALE_BAR_MM * self.pixels_per_mm) + 1, end - 1), (end, end), WHITE)
        return picture

    def _draw_lesions(self, picture: np.ndarray) -> None:
        for number, rings in self.lesions.items():
            is_dim = self.chosen not in (None, number)
            colour = [round(part * (0.7 if is_dim else 1)) for part in rgb("lesions")]
            _outline(picture, rings, colour, 2 if number == self.chosen else 1)
            points = np.concatenate(rings)
            x, y = points[points.sum(axis=1).argmax()].round().astype(int).tolist()
            _write(picture, str(number), (x + 4, y + 12), 0.45 if is_dim else 0.6, colour if is_dim else WHITE)

    def _rings(self, mask: np.ndarray) -> list[np.ndarray]:
        return [ring * self.scale + self.origin for ring in outlines(mask)]


def _outline(picture: np.ndarray, rings: list[np.ndarray], colour: list[int], width: int = 1) -> None:
    fixed = [np.rint(ring * 2**FRACTION_BITS).astype(np.int32) for ring in rings]
    cv2.polylines(picture, fixed, True, colour, width, cv2.LINE_AA, FRACTION_BITS)


def _captioned(picture: np.ndarray, lines: Sequence[str], size: float) -> np.ndarray:
    top, line_height = len(picture), round(40 * size)
    picture = np.pad(picture, ((0, 6 + line_height * len(lines)), (0, 0), (0, 0)))
    for row, text in enumerate(lines, start=1):
        _write(picture, text, (4, top + line_height * row - 2), size)
    return picture


def _write(
    picture: np.ndarray, text: str, at: tuple[int, int], size: float = 0.5, colour: Sequence[int] = WHITE
) -> None:
    for shift, ink in ((1, (0, 0, 0)), (0, colour)):  # a shadow, for bright tissue
        cv2.putText(picture, text, (at[0] + shift, at[1] + shift), cv2.FONT_HERSHEY_SIMPLEX, size, ink, 1, cv2.LINE_AA)
