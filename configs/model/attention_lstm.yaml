# Attention and LSTMs on keypoint motion and hand silhouettes.
model:
  class_path: slrzoo.models.AttentionLSTM
data:
  batch_size: 32
  min_batches: 30
trainer:
  max_epochs: 20
