# Graph convolutions on the layout's bones.
model:
  class_path: slrzoo.models.STGCN
  init_args:
    frames: 16
    lr: 0.005
data:
  batch_size: 32
  min_batches: 100
trainer:
  max_epochs: 30
