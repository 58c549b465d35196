# The same on a short schedule.
model:
  class_path: slrzoo.models.ConvTransformer
  init_args:
    kernel: 7
    muon: true
    fill_gaps: 3
    frames: 16
    drop_path: 0.1
    head_dropout: 0.2
data:
  batch_size: 48
  min_batches: 150
trainer:
  max_epochs: 8
