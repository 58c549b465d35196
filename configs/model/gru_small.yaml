# A small GRU, for phones and browsers.
model:
  class_path: slrzoo.models.Recurrent
  init_args:
    cell: gru
    units: [96]
    stem: 64
    frames: 16
data:
  batch_size: 64
  min_batches: 40
trainer:
  max_epochs: 30
