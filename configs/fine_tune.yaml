# The schedule of `fit --init`.
model:
  init_args:
    lr: 0.001
data:
  batch_size: 32
  min_batches: 30
trainer:
  max_epochs: 10
