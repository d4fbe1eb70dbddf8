imports:
  - $from zonehop.bundle import ROOT
  - $from zonehop.bundle import preset_transforms
  - $from zonehop.networks.pshop.settings import preset_named
  - $from zonehop.networks.pshop import Cascade
  - $from zonehop.workflows.training.anatomy import training_items
  - $from zonehop.studies.discovery import find_cases

bundle_root: $str(ROOT)
dataset_dir: null  # a case table, or an nnU-Net or Decathlon folder
output_dir: out
model: $f"{@output_dir}/model.pt"
preset: default
init: null  # a model to refine, unchecked, in place of starting afresh
seed: 0
zone_order: null  # pz-tz or tz-pz: what 1 and 2 mean in the zone masks
device: cpu  # this and `inferer` affect nothing, but MONAI's check of a bundle asks for them

settings: $preset_named(@preset)
network_def: $Cascade.load(@init) if @init else Cascade(@settings)
preset_transforms: $preset_transforms(@bundle_root, @network_def.settings)
loaders:
  - _target_: zonehop.transforms.LoadScand
    keys: image
  - _target_: zonehop.transforms.LoadAnatomyd
    keys: label
cases: $find_cases(@dataset_dir, @zone_order)

train:
  preprocessing:
    _target_: monai.transforms.Compose
    transforms: $[*@loaders, *@preset_transforms['spatial']]
  dataset:
    _target_: monai.data.Dataset
    data: $training_items(@cases)
    transform: "@train::preprocessing"
  inferer:
    _target_: zonehop.networks.pshop.CascadeInferer
  trainer:
    _target_: zonehop.workflows.training.anatomy.AnatomyTrainer
    network: "@network_def"
    dataset: "@train::dataset"
    augmentation:
      _target_: zonehop.transforms.RandAcquisitiond
    intensity:
      _target_: monai.transforms.Compose
      transforms: $@preset_transforms['intensity']
    model_file: "@model"
    seed: "@seed"
    max_epochs: 1
run:
  - $@train::trainer.run()
