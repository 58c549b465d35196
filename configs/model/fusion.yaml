# Landmarks and frozen I3D features of colour and flow, weighed by attention.
model:
  class_path: slrzoo.models.Fusion
  init_args:
    streams: [landmarks, i3d_rgb, i3d_flow]
    lr: 0.002
data:
  batch_size: 32
  min_batches: 30
trainer:
  max_epochs: 20
