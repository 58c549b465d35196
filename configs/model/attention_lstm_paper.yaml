# The keypoint paper's skin mask, attention on raw columns, and LSTMs.
model:
  class_path: slrzoo.models.AttentionLSTM
  init_args:
    segmentation: skin
    occlusion: 0.4
    origin: track
    jitter: 0.0
    mirror: 0.0
    stem: 0
    residual: false
    units: [64, 64]
    pooling: last
    l2: 0.001
    lr: 0.001
    schedule: constant
    weight_decay: 0.0
    label_smoothing: 0.0
data:
  batch_size: 32
  min_batches: 0
trainer:
  max_epochs: 100
  callbacks:
    - class_path: pytorch_lightning.callbacks.EarlyStopping
      init_args: {monitor: val/loss, patience: 10, strict: false}
