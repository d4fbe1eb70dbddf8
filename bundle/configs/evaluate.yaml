imports:
  - $from zonehop.bundle import ROOT
  - $from zonehop.workflows.exits import exit_on_errors
  - $from zonehop.workflows.evaluation.pairing import pair_masks

bundle_root: $str(ROOT)
predicted: out  # a mask file, a folder of them, or the output of inference.yaml
truth: .  # the same, or a case table, or a data set folder
output_dir: out/evaluation
tolerance_mm: 5.0
surface_tolerance_mm: 2.0
kind: null  # gland, zones or lesions, for masks whose names do not say
zones: null  # zone masks, for lesion results by zone
zone_order: null  # pz-tz or tz-pz: what 1 and 2 mean in `truth` and `zones`
predicted_zone_order: null
by: []  # columns of the truth's table to give results by

# The channels are gland, pz, tz, lesions, lesions_pz and lesions_tz.
anatomy_channels: [0, 1, 2]
lesion_channels: [3, 4, 5]
case_metrics:
  dice:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.DiceMetric}
  tolerant_dice:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.TolerantDiceMetric, tolerance_mm: "@tolerance_mm"}
  hd95_mm:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.Hausdorff95Metric}
  average_hausdorff_mm:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.AverageHausdorffMetric}
  average_hausdorff_voxels:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.AverageHausdorffMetric, in_voxels: true}
  surface_dice:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.SurfaceDiceMetric, tolerance_mm: "@surface_tolerance_mm"}
  volume_error_ml:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.VolumeErrorMetric}
  absolute_volume_error_ml:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.VolumeErrorMetric, absolute: true}
  false_positive:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.FalsePositivePatientMetric}
  true_lesions:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.LesionCountMetric, count: "true", channels: "@lesion_channels"}
  predicted_lesions:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.LesionCountMetric, count: "predicted", channels: "@lesion_channels"}
  missed_lesions:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.LesionCountMetric, count: "missed", channels: "@lesion_channels"}
  spurious_lesions:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.LesionCountMetric, count: "spurious", channels: "@lesion_channels"}
  fragmented_lesions:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.LesionCountMetric, count: "fragmented", channels: "@lesion_channels"}
  assd_mm:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.SurfaceDistanceMetric}
  dice_apex:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.LevelDiceMetric, level: apex, channels: "@anatomy_channels"}
  dice_mid:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.LevelDiceMetric, level: mid, channels: "@anatomy_channels"}
  dice_base:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.LevelDiceMetric, level: base, channels: "@anatomy_channels"}
  true_volume_ml:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.VolumeMetric, of: "true"}
  predicted_volume_ml:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.VolumeMetric, of: "predicted"}
cohort_metrics:
  patient_auroc:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.PatientAUROCMetric}
    keys: [probability, lesion_label]
  lesion_average_precision:
    _target_: zonehop.metrics.MetricHandler
    metric: {_target_: zonehop.metrics.LesionAveragePrecisionMetric}
    keys: [probability, lesion_label]

pairing: $pair_masks(@predicted, @truth, @kind, @zones, @zone_order, @predicted_zone_order)
evaluator:
  _target_: zonehop.workflows.evaluation.evaluator.Evaluation
  pairing: "@pairing"
  case_metrics: "@case_metrics"
  cohort_metrics: "@cohort_metrics"
  output_dir: "@output_dir"
  by: "@by"
  settings: {tolerance_mm: "@tolerance_mm", surface_tolerance_mm: "@surface_tolerance_mm"}
run:
  - $exit_on_errors(@evaluator.run())
