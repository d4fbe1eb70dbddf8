# The PSHop paper's 2D U-Net baseline. Give it after train.yaml, whose `settings` it replaces.
steps: 10000
coarsening: 1  # 2 halves the resolution, for a CPU
options: {spatial_dims: 2, features: [48, 96, 192, 384, 768, 48]}  # near the paper's 18 million weights
settings:
  _target_: zonehop.networks.pshop.settings.baseline_settings
  preset: unet2d
  architecture: BasicUNet
  options: "@options"
  steps: "@steps"
  coarsening: "@coarsening"
  batch: 16
  slab: 1
  learning_rate: 0.001
