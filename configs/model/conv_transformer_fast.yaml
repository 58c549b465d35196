# The same on a short schedule.
model:
  class_path: slrzoo.models.ConvTransformer
  init_args:
    kernel: 7
    muon: true
    frames: null
    fill_gaps: 3
    lead_right: true
    mirror: 0.05
    mirror_average: false
    frame_loss: true
    label_smoothing: 0.35
    drop_path: 0.1
    head_dropout: 0.2
data:
  batch_size: 48
  min_batches: 150
trainer:
  max_epochs: 8
