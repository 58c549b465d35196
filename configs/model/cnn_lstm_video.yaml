# A frozen timm backbone on hand crops, then an LSTM.
model:
  class_path: slrzoo.models.VideoLSTM
  init_args:
    lr: 0.002
data:
  batch_size: 32
  min_batches: 30
trainer:
  max_epochs: 10
