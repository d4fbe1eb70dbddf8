# The PSHop paper's V-Net baseline. Give it after train.yaml, whose `settings` it replaces.
steps: 10000
coarsening: 1  # 2 halves the resolution, for a CPU
options: {spatial_dims: 3, width: 16}
settings:
  _target_: zonehop.networks.pshop.settings.baseline_settings
  preset: vnet
  architecture: VNet
  options: "@options"
  steps: "@steps"
  coarsening: "@coarsening"
  batch: 2
  slab: 32
  learning_rate: 0.001
