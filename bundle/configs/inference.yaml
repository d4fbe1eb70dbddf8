imports:
  - $from zonehop.bundle import ROOT
  - $from zonehop.bundle import nnunet_steps
  - $from zonehop.bundle import preset_transforms
  - $from zonehop.networks.pshop import Cascade
  - $from zonehop.workflows.exits import exit_on_failures
  - $from zonehop.studies.discovery import find_cases
  - $from zonehop.studies.discovery import with_options

bundle_root: $str(ROOT)
dataset_dir: null  # anything that `zonehop segment` takes, or a list of such inputs
output_dir: out
model: $@bundle_root + '/models/model.pt'
lesion_models: null  # a model folder, or `starter`
ensemble: 4
zone_models: null  # an SM4TZPZS model folder, to use in place of PSHop
device: null  # for the nnU-Nets: CUDA when present, else the CPU
save_aligned: false
rtstruct: false
table_zones: false  # use a case table's `zones` in place of the model's
zone_order: null
workers: 1
scheduler: null  # a Dask scheduler's address
# For a single case:
adc: null
dwi: null
zones: null
psa: null
series: {t2: null, adc: null, dwi: null}  # DICOM series numbers, in place of the automatic choice

# The network loads its own trees, so that no host can build it without them.
network_def: $Cascade.load(@model)
preset_transforms: $preset_transforms(@bundle_root, @network_def.settings)
loader:
  _target_: zonehop.transforms.LoadScand
  keys: image
preprocessing:
  _target_: monai.transforms.Compose
  transforms: $[@loader, *@preset_transforms['spatial'], *@preset_transforms['intensity']]
inferer:
  _target_: zonehop.networks.pshop.CascadeInferer
postprocessing:
  _target_: monai.transforms.Compose
  transforms:
    - _target_: zonehop.transforms.ZonesOnInputGridd
      keys: pred

anatomy:
  _target_: zonehop.workflows.pipeline.Steps
  preprocessing: "@preprocessing"
  network: "@network_def"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
pipeline:
  _target_: zonehop.workflows.pipeline.Pipeline
  anatomy: $nnunet_steps(@bundle_root, 'sm4tzpzs', @zone_models, device=@device) or @anatomy
  lesions: $nnunet_steps(@bundle_root, 'lesions', @lesion_models, ensemble=@ensemble, device=@device)
  save_aligned: "@save_aligned"

cases: $with_options(find_cases(@dataset_dir, @zone_order, @series), adc=@adc, dwi=@dwi, zones=@zones, psa=@psa)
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
  use_given_zones: $bool(@zones or @table_zones)
run:
  - $exit_on_failures(@evaluator.run())
