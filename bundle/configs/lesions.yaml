# The lesion steps of inference.yaml. They take `t2`, `adc`, `dwi` and `zones`; training shares `preprocessing`.
imports:
  - $from zonehop.studies.members import members_of

models: null
ensemble: 4
fold: null  # one fold, in place of the mean of all
device: null  # CUDA when present, else the CPU
mirror: true
members: $members_of(@ensemble)
spacing_mm: $@network_def.spacing_mm

network_def:
  _target_: zonehop.networks.nnunet.Ensemble
  models: "@models"
  members: "@members"
  fold: "@fold"
preprocessing:
  _target_: monai.transforms.Compose
  transforms:
    - _target_: zonehop.transforms.LoadScand
      keys: [t2, adc, dwi, zones, label]
      allow_missing_keys: true
    - _target_: zonehop.transforms.AlignAroundGlandd
    - _target_: monai.transforms.Orientationd
      keys: [image, label]
      axcodes: RAS
      labels: null
      allow_missing_keys: true
    - _target_: zonehop.transforms.Resampled
      keys: [image, label]
      spacing_mm: $[@spacing_mm] * 3
      allow_missing_keys: true
inferer:
  _target_: zonehop.networks.nnunet.EnsembleInferer
  device: "@device"
  mirror: "@mirror"
restrict:
  _target_: zonehop.transforms.RestrictToZonesd
  keys: pred
  members: "@members"
postprocessing:
  _target_: monai.transforms.Compose
  transforms:
    - "@restrict"
    - _target_: zonehop.transforms.Disjunctiond
      keys: pred
    - _target_: zonehop.transforms.OnInputGridd
      keys: pred
      reference_key: t2
steps:
  _target_: zonehop.workflows.pipeline.Steps
  preprocessing: "@preprocessing"
  network: "@network_def"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
