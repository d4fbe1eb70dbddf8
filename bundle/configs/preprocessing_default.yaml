# Preprocessing of the `default` preset, for training and inference alike. `settings` are the model's own.
settings: null
spatial:
  - _target_: zonehop.transforms.TrimPaddingd
    keys: [image, label]
    allow_missing_keys: true
  - _target_: monai.transforms.Orientationd
    keys: [image, label]
    axcodes: RAS
    labels: null
    allow_missing_keys: true
  - _target_: zonehop.transforms.Resampled
    keys: [image, label]
    spacing_mm: $@settings.spacing_mm
    coarsen_only: true
    allow_missing_keys: true
  - _target_: zonehop.transforms.TrimAird
    keys: [image, label]
    allow_missing_keys: true
intensity:
  - _target_: zonehop.transforms.FlattenBiasd
    keys: image
    sigma_mm: $@settings.bias_sigma_mm
  - _target_: zonehop.transforms.StandardiseContrastd
    keys: image
    sigma_mm: $@settings.contrast_sigma_mm
