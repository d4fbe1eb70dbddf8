"""The sectors of PI-RADS v2.1, as far as masks of PZ and TZ tell them: side × level × six regions.

The masks show neither the urethra nor the anterior stroma, so the borders are fixed shares of each slice of the gland.
The central zones count as TZ. Arrays are upright: their axes run to the right, to the front and to the head.
"""

from __future__ import annotations

from collections import Counter

import numpy as np

from zonehop.reports.report import Sector
from zonehop.studies.labels import Zone
from zonehop.studies.volume import bounding_box

LEVELS = ("apex", "mid", "base")
MEDIAL = 0.4  # of the gland's half-width: PZpm and the anterior stroma lie this near to the midline
STROMA_DEPTH = 0.2  # of the TZ's depth, from its front
LEAST_SHARE = 0.05
# The words of which DICOM's CID 6304 builds its meanings.
LEVEL_WORDS = {"apex": "apical", "mid": "middle", "base": "basal"}
REGION_WORDS = {
    "PZa": "anterior {} peripheral zone",
    "PZpl": "posterolateral {} peripheral zone",
    "PZpm": "posteromedial {} peripheral zone",
    "TZa": "anterior {} transition zone",
    "TZp": "posterior {} transition zone",
    "AS": "{} anterior fibromuscular stroma",
}


class Landmarks:
    """An upright gland's midline and its thirds, by which any place gets a side, a level and a sector."""

    def __init__(self, gland: np.ndarray, zones: np.ndarray | None) -> None:
        self.gland, self.zones = gland, zones
        self.midline = float(np.average(np.arange(len(gland)), weights=gland.sum(axis=(1, 2))))
        self.heights = bounding_box(gland)[2]

    def side(self, x: float) -> str:
        """The patient's side at a column."""
        return "right" if x > self.midline else "left"

    def level(self, z: float) -> str:
        """The third of the gland's height that a slice is in, or nearest to."""
        height = (z + 0.5 - self.heights.start) / (self.heights.stop - self.heights.start)
        return LEVELS[int(np.clip(len(LEVELS) * height, 0, len(LEVELS) - 1))]

    def sectors(self, lesion_zones: np.ndarray) -> tuple[Sector, ...]:
        """The sectors that hold a part of a lesion, the largest first. Each of its voxels is given as its zone."""
        counts: Counter[tuple[str, str, str]] = Counter()
        for z in np.flatnonzero(lesion_zones.any(axis=(0, 1))).tolist():
            xs, ys = np.nonzero(lesion_zones[..., z])
            regions = self._regions(xs, ys, z, lesion_zones[xs, ys, z]).tolist()
            level = self.level(z)
            counts.update((self.side(x), level, region) for x, region in zip(xs.tolist(), regions, strict=True))
        shares = [(place, count / counts.total()) for place, count in counts.most_common()]
        return tuple(_sector(*place, share) for place, share in shares if share >= min(LEAST_SHARE, shares[0][1]))

    def _regions(self, xs: np.ndarray, ys: np.ndarray, z: int, zones: np.ndarray) -> np.ndarray:
        filled = np.flatnonzero(self.gland.any(axis=(0, 1)))
        nearest = filled[np.abs(filled - z).argmin()]
        gland = self.gland[..., nearest, None]
        tz = gland if self.zones is None else self.zones[..., nearest, None] == Zone.TZ
        across, depth, _ = bounding_box(gland)
        is_medial = np.abs(xs - self.midline) < MEDIAL * (across.stop - across.start) / 2
        in_gland, in_tz = (
            (side.stop - 0.5 - ys) / (side.stop - side.start)  # 0 at the front, 1 at the back
            for side in (depth, bounding_box(tz)[1] if tz.any() else depth)
        )
        return np.where(
            zones == Zone.PZ,
            np.select([in_gland < 0.5, is_medial], ["PZa", "PZpm"], "PZpl"),
            np.select([is_medial & (in_tz < STROMA_DEPTH), in_tz < 0.5], ["AS", "TZa"], "TZp"),
        )


def _sector(side: str, level: str, region: str, share: float) -> Sector:
    from pydicom.sr.codedict import codes  # slow to import, and only lesions need it

    words = f"{side} {REGION_WORDS[region].format(LEVEL_WORDS[level])} of prostate"
    code = getattr(codes.SCT, words.title().replace(" ", ""))
    return Sector(name=f"{side} {level} {region}", code=code.value, meaning=code.meaning, share=round(share, 2))
