# I3D, fine-tuned on colour frames. It wants a GPU.
model:
  class_path: slrzoo.models.I3D
  init_args:
    lr: 0.002
    weight_decay: 0.01
data:
  batch_size: 8
  min_batches: 40
trainer:
  max_epochs: 15
