# The whole pipeline, in one file so that one parser holds it and any key can be overridden.
# Training takes its preprocessing from here too.
imports:
  - $from zonehop.bundle import ROOT
  - $from zonehop.bundle import model_folder
  - $from zonehop.networks.layouts import layout_of
  - $from zonehop.networks.pshop import Cascade
  - $from zonehop.studies.discovery import find_cases
  - $from zonehop.studies.members import LESION_MARGIN_MM
  - $from zonehop.studies.members import SM4TZPZS
  - $from zonehop.studies.members import members_of
  - $from zonehop.studies.options import with_options
  - $from zonehop.workflows.exits import end_cleanly_on_sigterm
  - $from zonehop.workflows.exits import exit_on_failures

bundle_root: $str(ROOT)
dataset_dir: null  # anything that `zonehop segment` takes, or a list of such inputs
output_dir: out
model: $@bundle_root + '/models/model.pt'
lesion_models: null  # `picai`, `starter`, or a model folder
lesion_channels: null  # what your own nnU-Net takes, as in t2,adc,dwi
ensemble: 4
threshold: null  # the score that a lesion must pass: 0.1 for picai, else 0.5
min_lesion_ml: null  # 0.03
zone_models: null  # SM4TZPZS models or any nnU-Net, to use in place of `model`
device: null  # for the deep networks: CUDA when present, else the CPU
register: true  # move ADC and DWI to fit the T2
save_aligned: false
rtstruct: false
table_zones: false  # use a case table's `zones` in place of the model's
table_lesions: false  # likewise its `lesions`
zone_order: null
clinical: null  # a sheet to join by patient ID or accession number
columns: null  # those of your own tables that summary.csv is to hold
key: null  # a file for each case's source and patient
workers: 1
scheduler: null  # a Dask scheduler's address
# For a single case:
adc: null
dwi: null
gland: null
zones: null
lesions: null
lesion_probability: null
psa: null
series: {t2: null, adc: null, dwi: null}  # DICOM series numbers, in place of the automatic choice

# Gland and zones. The network loads its own trees, so that no host can build it without them.
network_def: $Cascade.load(@model)
settings: $@network_def.settings
# A model's file names one of these, so none may change: a new one goes beside them, under a new name.
preprocessings:
  default:
    spatial:
      - {_target_: zonehop.transforms.TrimPaddingd, keys: [image, label], allow_missing_keys: true}
      - "@to_ras"
      - _target_: zonehop.transforms.Resampled
        keys: [image, label]
        spacing_mm: $@settings.spacing_mm
        coarsen_only: true
        allow_missing_keys: true
      - {_target_: zonehop.transforms.TrimAird, keys: [image, label], allow_missing_keys: true}
    intensity:
      - {_target_: zonehop.transforms.FlattenBiasd, keys: image, sigma_mm: $@settings.bias_sigma_mm}
      - {_target_: zonehop.transforms.StandardiseContrastd, keys: image, sigma_mm: $@settings.contrast_sigma_mm}
  paper:  # PSHop section 4.1
    spatial:
      - "@to_ras"
      - {_target_: zonehop.transforms.Resampled, keys: image, spacing_mm: $@settings.spacing_mm, kernel: lanczos}
      - {_target_: zonehop.transforms.Resampled, keys: label, spacing_mm: $@settings.spacing_mm, allow_missing_keys: true}
    intensity:
      - {_target_: zonehop.transforms.CLAHEd, keys: image, clip_limit: $@settings.clahe_limit}
to_ras: {_target_: monai.transforms.Orientationd, keys: [image, label], axcodes: RAS, labels: null, allow_missing_keys: true}
loader: {_target_: zonehop.transforms.LoadScand, keys: image}
spatial: $@preprocessings[@settings.preprocessing]['spatial']
intensity: $@preprocessings[@settings.preprocessing]['intensity']
preprocessing:
  _target_: monai.transforms.Compose
  transforms: $[@loader, *@spatial, *@intensity]
inferer:
  _target_: zonehop.networks.pshop.CascadeInferer
postprocessing:
  _target_: monai.transforms.Compose
  transforms:
    - {_target_: zonehop.transforms.ZonesOnInputGridd, keys: pred}
anatomy:
  _target_: zonehop.workflows.steps.Steps
  preprocessing: "@preprocessing"
  network: "@network_def"
  inferer: "@inferer"
  postprocessing: "@postprocessing"

# The deep networks. Each is disabled unless a folder has its layout, and then nnU-Net is never imported.
models: $model_folder(@bundle_root, @lesion_models)
lesion_layout: $layout_of(@models)
zone_layout: $layout_of(@zone_models)
fold: null  # one fold, in place of the mean of all
mirror: true  # average over mirror images
bfloat16: true  # on a CPU that has it
nnunet_inferer:
  _target_: zonehop.networks.nnunet.EnsembleInferer
  _disabled_: $not (@zone_network or @lesion_network)
  device: "@device"
  mirror: "@mirror"
  bfloat16: "@bfloat16"
own_inferer:
  _target_: zonehop.networks.nnunet.OwnInferer
  _disabled_: $not (@own_zone_network or @own_lesion_network)
  device: "@device"
  mirror: "@mirror"
  bfloat16: "@bfloat16"
load_study: {_target_: zonehop.transforms.LoadScand, keys: [t2, adc, dwi, gland, zones], allow_missing_keys: true}
near_gland: {_target_: zonehop.transforms.NearGlandd, keys: pred, margin_mm: $LESION_MARGIN_MM}

# Zones from the second paper's two nnU-Nets.
zone_network:
  _target_: zonehop.networks.nnunet.Ensemble
  _disabled_: $@zone_layout not in ('members', 'picai')
  models: "@zone_models"
  members: $SM4TZPZS
  fold: "@fold"
zone_spacing_mm: $@zone_network and @zone_network.spacing_mm
zone_preprocessing:
  _target_: monai.transforms.Compose
  transforms:
    - {_target_: zonehop.transforms.LoadScand, keys: [image, label], allow_missing_keys: true}
    - "@to_ras"
    - _target_: zonehop.transforms.Resampled
      keys: [image, label]
      spacing_mm: $[@zone_spacing_mm] * 3
      allow_missing_keys: true
zone_postprocessing:
  _target_: monai.transforms.Compose
  transforms:
    - {_target_: zonehop.transforms.OnInputGridd, keys: pred, reference_key: image}
    - {_target_: zonehop.transforms.MergeZonesd, keys: pred}
    - {_target_: zonehop.transforms.RefineZonesd, keys: pred}
zone_steps:
  _target_: zonehop.workflows.steps.Steps
  _disabled_: $not @zone_network
  preprocessing: "@zone_preprocessing"
  network: "@zone_network"
  inferer: "@nnunet_inferer"
  postprocessing: "@zone_postprocessing"

# The anatomy from anyone's own nnU-Net.
own_zone_network:
  _target_: zonehop.networks.nnunet.OwnNetwork
  _disabled_: $@zone_layout != 'nnunet'
  models: "@zone_models"
  finds: anatomy
  fold: "@fold"
own_zone_steps:
  _target_: zonehop.workflows.steps.Steps
  _disabled_: $not @own_zone_network
  preprocessing:
    _target_: monai.transforms.Compose
    transforms:
      - {_target_: zonehop.transforms.LoadScand, keys: [image, adc, dwi], allow_missing_keys: true}
      - {_target_: zonehop.transforms.StackOnT2d, channels: $@own_zone_network and @own_zone_network.inputs, t2_key: image}
      - _target_: monai.transforms.Orientationd
        _disabled_: $not (@own_zone_network and @own_zone_network.is_upright)
        keys: image
        axcodes: RAS
        labels: null
  network: "@own_zone_network"
  inferer: "@own_inferer"
  postprocessing: "@postprocessing"

# Lesions from a zonal ensemble, which takes `t2`, `adc`, `dwi` and `zones`.
members: $members_of(@ensemble)
lesion_network:
  _target_: zonehop.networks.nnunet.Ensemble
  _disabled_: $@lesion_layout != 'members'
  models: "@models"
  members: "@members"
  fold: "@fold"
spacing_mm: $@lesion_network and @lesion_network.spacing_mm
margin_mm: $@lesion_network and @lesion_network.margin_mm or 0
lesion_preprocessing:
  _target_: monai.transforms.Compose
  transforms:
    - {_target_: zonehop.transforms.LoadScand, keys: [t2, adc, dwi, zones, label], allow_missing_keys: true}
    - {_target_: zonehop.transforms.GrowZonesd, keys: zones, margin_mm: "@margin_mm"}
    - {_target_: zonehop.transforms.AlignAroundGlandd}
    - "@to_ras"
    - _target_: zonehop.transforms.Resampled
      keys: [image, label]
      spacing_mm: $[@spacing_mm] * 3
      allow_missing_keys: true
restrict: {_target_: zonehop.transforms.RestrictToZonesd, keys: pred, members: "@members"}
lesion_postprocessing:
  _target_: monai.transforms.Compose
  transforms:
    - "@restrict"
    - {_target_: zonehop.transforms.Disjunctiond, keys: pred}
    - {_target_: zonehop.transforms.OnInputGridd, keys: pred, reference_key: t2}
lesion_steps:
  _target_: zonehop.workflows.steps.Steps
  _disabled_: $not @lesion_network
  preprocessing: "@lesion_preprocessing"
  network: "@lesion_network"
  inferer: "@nnunet_inferer"
  postprocessing: "@lesion_postprocessing"

# Lesions from PI-CAI's detector.
picai_network:
  _target_: zonehop.networks.picai.PicaiEnsemble
  _disabled_: $@lesion_layout != 'picai'
  models: "@models"
  fold: "@fold"
picai_steps:
  _target_: zonehop.workflows.steps.Steps
  _disabled_: $not @picai_network
  preprocessing:
    _target_: monai.transforms.Compose
    transforms:
      - "@load_study"
      - {_target_: monai.transforms.Orientationd, keys: [t2, adc, dwi], axcodes: LPS, labels: null}
      - {_target_: zonehop.transforms.PicaiInputd}
  network: "@picai_network"
  inferer: {_target_: zonehop.networks.picai.PicaiInferer, device: "@device", mirror: "@mirror", bfloat16: "@bfloat16"}
  postprocessing:
    _target_: monai.transforms.Compose
    transforms:
      - {_target_: zonehop.transforms.PicaiOutputd, keys: pred}
      - {_target_: zonehop.transforms.OnInputGridd, keys: pred, reference_key: t2}
      - "@near_gland"

# Lesions from anyone's own nnU-Net.
own_lesion_network:
  _target_: zonehop.networks.nnunet.OwnNetwork
  _disabled_: $@lesion_layout != 'nnunet'
  models: "@models"
  finds: lesions
  channels: "@lesion_channels"
  fold: "@fold"
own_lesion_steps:
  _target_: zonehop.workflows.steps.Steps
  _disabled_: $not @own_lesion_network
  preprocessing:
    _target_: monai.transforms.Compose
    transforms:
      - "@load_study"
      - _target_: zonehop.transforms.StackOnT2d
        channels: $@own_lesion_network and @own_lesion_network.inputs
        usual_adc: $@own_lesion_network and @own_lesion_network.usual_adc
      - _target_: monai.transforms.Orientationd
        _disabled_: $not (@own_lesion_network and @own_lesion_network.is_upright)
        keys: image
        axcodes: RAS
        labels: null
  network: "@own_lesion_network"
  inferer: "@own_inferer"
  postprocessing: "@near_gland"

candidates:
  _target_: zonehop.workflows.lesion_sources.Candidates
  dynamic: $@lesion_layout == 'picai'
  threshold: "@threshold"
  min_volume_ml: "@min_lesion_ml"
detector:
  _target_: zonehop.workflows.lesion_sources.LesionsByModel
  _disabled_: $not @models
  steps: $@lesion_steps or @picai_steps or @own_lesion_steps
  candidates: "@candidates"
pipeline:
  _target_: zonehop.workflows.pipeline.Pipeline
  anatomy:
    _target_: zonehop.workflows.anatomy_sources.AnatomyByModel
    steps: $@zone_steps or @own_zone_steps or @anatomy
  lesions: "@detector"
  candidates: "@candidates"
  save_aligned: "@save_aligned"
  register: "@register"

found: $find_cases(@dataset_dir, @zone_order, @series)
cases: >-
  $with_options(@found, ['zones'] * @table_zones + ['lesions'] * @table_lesions, @clinical,
  adc=@adc, dwi=@dwi, gland=@gland, zones=@zones, lesions=@lesions, lesion_probability=@lesion_probability, psa=@psa)
dataset:
  _target_: monai.data.Dataset
  data: "@cases"
pool:
  _target_: zonehop.workflows.parallel.Workers
  count: "@workers"
  scheduler: "@scheduler"
evaluator:
  _target_: zonehop.workflows.cohort.Cohort
  cases: "@dataset"
  pipeline: "@pipeline"
  output_dir: "@output_dir"
  rtstruct: "@rtstruct"
  workers: "@pool"
  columns: "@columns"
  key: "@key"
# There is no `initialize`: MONAI would run it before it puts an export's own code on the path.
run:
  - $end_cleanly_on_sigterm()
  - $exit_on_failures(@evaluator.run())
