# Convolutions over short blocks of frames, then an LSTM, on normalised features.
model:
  class_path: slrzoo.models.Recurrent
  init_args:
    cell: lstm
    convolutions: [128]
    block: 4
    units: [192]
data:
  batch_size: 64
  min_batches: 40
trainer:
  max_epochs: 30
