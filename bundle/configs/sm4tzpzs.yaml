# Zones from two nnU-Nets, in place of PSHop. Training shares `preprocessing`.
imports:
  - $from zonehop.studies.members import SM4TZPZS

models: null
device: null
spacing_mm: $@network_def.spacing_mm

network_def:
  _target_: zonehop.networks.nnunet.Ensemble
  models: "@models"
  members: $SM4TZPZS
preprocessing:
  _target_: monai.transforms.Compose
  transforms:
    - _target_: zonehop.transforms.LoadScand
      keys: [image, label]
      allow_missing_keys: true
    - _target_: monai.transforms.Orientationd
      keys: [image, label]
      axcodes: RAS
      labels: null
      allow_missing_keys: true
    - _target_: zonehop.transforms.Resampled
      keys: [image, label]
      spacing_mm: $[@spacing_mm] * 3
      allow_missing_keys: true
steps:
  _target_: zonehop.workflows.pipeline.Steps
  preprocessing: "@preprocessing"
  network: "@network_def"
  inferer:
    _target_: zonehop.networks.nnunet.EnsembleInferer
    device: "@device"
  postprocessing:
    _target_: monai.transforms.Compose
    transforms:
      - _target_: zonehop.transforms.OnInputGridd
        keys: pred
        reference_key: image
      - _target_: zonehop.transforms.MergeZonesd
        keys: pred
      - _target_: zonehop.transforms.RefineZonesd
        keys: pred
