# GRU on normalised hand, body and lip features.
model:
  class_path: slrzoo.models.Recurrent
  init_args:
    cell: gru
    units: [192]
data:
  batch_size: 64
  min_batches: 40
trainer:
  max_epochs: 30
