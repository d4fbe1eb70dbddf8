"""MONAI metrics for both papers' figures, their Ignite handler, and statistics."""

from zonehop.metrics.handlers import MetricHandler
from zonehop.metrics.masks import (
    AverageHausdorffMetric,
    DiceMetric,
    FalsePositivePatientMetric,
    Hausdorff95Metric,
    LesionCountMetric,
    LevelDiceMetric,
    SurfaceDiceMetric,
    SurfaceDistanceMetric,
    TolerantDiceMetric,
    VolumeErrorMetric,
    VolumeMetric,
)
from zonehop.metrics.overlap import tolerant_dice
from zonehop.metrics.probabilities import LesionAveragePrecisionMetric, PatientAUROCMetric
