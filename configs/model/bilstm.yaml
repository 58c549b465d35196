# Bidirectional LSTM on normalised hand, body and lip features.
model:
  class_path: slrzoo.models.Recurrent
  init_args:
    cell: lstm
    units: [128]
    bidirectional: true
data:
  batch_size: 64
  min_batches: 40
trainer:
  max_epochs: 30
