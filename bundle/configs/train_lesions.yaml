imports:
  - $from zonehop.bundle import ROOT
  - $from zonehop.bundle import model_folder
  - $from zonehop.workflows.training.members import choose_preset
  - $from zonehop.workflows.training.members import open_start
  - $from zonehop.workflows.training.validation import validate
  - $from zonehop.studies.discovery import find_cases
  - $from zonehop.studies.members import members_of

bundle_root: $str(ROOT)
dataset_dir: null  # a case table, or the nnU-Net folder that picai_prep writes
output_dir: out/lesion-models
ensemble: 4  # only its members are trained; `all` trains all five
preset: null  # full on CUDA, else small
folds: null  # the preset's, unless given
epochs: null
margin_mm: null
init: null  # a model folder, or `starter`, to fine-tune
model: null  # an anatomy model, to take the zones from in place of the table
zone_models: null  # likewise an SM4TZPZS model folder
seed: 0
device: null
zone_order: null
workers: 1
scheduler: null  # a Dask scheduler's address

cases: $find_cases(@dataset_dir, @zone_order)
members: $members_of(@ensemble)
examples:
  _target_: zonehop.workflows.training.examples.LesionExamples
  cases: "@cases"
  model: $model_folder(@bundle_root, @model)
  zone_models: $model_folder(@bundle_root, @zone_models)
pool:
  _target_: zonehop.workflows.parallel.Workers
  count: "@workers"
  scheduler: "@scheduler"
trainer:
  _target_: zonehop.workflows.training.members.MemberTrainer
  examples: "@examples"
  members: "@members"
  preset: $choose_preset(@preset, @device, folds=@folds, epochs=@epochs, margin_mm=@margin_mm)
  start: $open_start(model_folder(@bundle_root, @init), @members)
  output_dir: "@output_dir"
  seed: "@seed"
  device: "@device"
  workers: "@pool"
run:
  - $print(*validate(@trainer, @trainer.run()), sep='\n')
