# The same on a short schedule.
model:
  class_path: slrzoo.models.ConvTransformer
  init_args:
    frames: 16
    drop_path: 0.1
    head_dropout: 0.3
data:
  batch_size: 64
  min_batches: 120
trainer:
  max_epochs: 10
