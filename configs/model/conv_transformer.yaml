# Convolutions and self-attention on hand, body and lip features.
model:
  class_path: slrzoo.models.ConvTransformer
  init_args:
    lr: 0.002
    mixup: 0.4
data:
  batch_size: 64
  min_batches: 200
trainer:
  max_epochs: 40
